"""What no one analysis can say: all that was found of one prescriber, one patient or one drug.

`joining` makes a whole run's own tables, and `report` its report. `findings` looks things up in a result,
for the accounts in `prescriber`, `patient` and `drug`.
"""
