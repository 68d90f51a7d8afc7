"""Adherence to each class. `analysis.py` runs the steps in order: `windows`, then `pdc` and `cma`."""
