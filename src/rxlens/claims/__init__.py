"""Pharmacy tables: their schemas and layouts, drug types, and loading them."""

from rxlens.claims.intake import Intake
from rxlens.claims.loading import Selection, load_totals
from rxlens.claims.totals import Totals

__all__ = ["Intake", "Selection", "Totals", "load_totals"]
