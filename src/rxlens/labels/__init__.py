"""Reviewers' verdicts: kept in one SQLite file (`store`), and compared with one another (`agreement`)."""

from rxlens.labels.store import NO, SKIP, YES, Decision, LabelStore, is_label_store

__all__ = ["NO", "SKIP", "YES", "Decision", "LabelStore", "is_label_store"]
