"""Audit leads among prescribers. `analysis.py` runs the steps in order.

Published method: `documents`, `groups`, `concentration`, `measures`, `time_weights`, `frontiers`.
Default ranking: `prices`, `criteria`, `peers`, `assessment`, `evidence`, `ranking`, `stability`.
"""
