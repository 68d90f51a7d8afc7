"""What an analysis hands back: tables, figures, a report and a record of the run."""

from rxlens.results.figures import Figure
from rxlens.results.report import Listing, Mention, Report, Section
from rxlens.results.result import Result, result_folder, stored_tables

__all__ = ["Figure", "Listing", "Mention", "Report", "Result", "Section", "result_folder", "stored_tables"]
