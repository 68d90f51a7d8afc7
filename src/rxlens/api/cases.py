"""A lead's case file: one page that needs nothing else, to print or to file."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from rxlens.api.opening import open_result
from rxlens.api.running import PathLike
from rxlens.errors import InputError
from rxlens.results import Result
from rxlens.results.exports import new_private_file

if TYPE_CHECKING:
    from rxlens.api.joined.findings import Findings

CAUTION = "Confidential case file: it may name patients, and shows small counts"
MOST_DRUGS = 20


def export_case(result: Result | PathLike, prescriber_id: str, to: PathLike) -> Path:
    """Write all that a run, a ranking or a screening found of one prescriber to a new .html file."""
    from rxlens.api.joined.findings import Findings

    findings = Findings(result if isinstance(result, Result) else open_result(result))
    if Path(to).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{to}: name a file that ends in .html. A browser prints it, or saves it as PDF.")
    if not len(findings.prescribers):
        raise InputError("This result has no prescribers. It takes one of run, prescribers or screen.")
    if (key := findings.key_of("prescriber", str(prescriber_id).strip())) is None:
        raise InputError("No prescriber has that id. Give it as the report does, leading zeros included.")
    page = case_file(findings, key)
    with new_private_file(to) as path:
        path.write_text(page, encoding="utf-8")
    return Path(to)


def case_file(findings: "Findings", key: int) -> str:
    from rxlens.api.joined.prescriber import account_of, profile_as_run

    who = findings.prescribers.row(key, named=True)
    profile = profile_as_run(findings, who["prescriber_id"])
    account = account_of(findings, who, profile and replace(profile, most_drugs=MOST_DRUGS))
    return replace(account, title=f"Case file: {account.title}", caution=CAUTION).html()
