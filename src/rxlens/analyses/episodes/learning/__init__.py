"""Learning from an expert which pairs combine.

`sampling` gathers pairs, `selection` picks the next to review, and `examples` joins them to the verdicts.
`fitting` makes a `model` of two trees, which `assessment` judges and `wording` puts into words. `training`
is the command, and `workshop` is the same work with the expert at hand.
"""
