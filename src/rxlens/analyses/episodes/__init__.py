"""Fills into treatments and episodes, after Jones (2001). `analysis.py` runs the steps in order.

For each bucket: `features` and `context` describe the pairs, a rule from `rules` judges them, and then
come `windows`, `treatments`, `events` and `episodes`. `tables` spells the rows, and `summaries` counts them.
"""
