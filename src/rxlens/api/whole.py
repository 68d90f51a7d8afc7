"""A whole run: load once, then run every analysis that the files allow."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from rxlens import progress
from rxlens.analyses.overview.settings import RunSettings
from rxlens.analyses.screening.settings import ScreenSettings
from rxlens.api.catalog import ANALYSES, SHARED, as_options_of_a_run
from rxlens.api.joined.joining import joined_result
from rxlens.api.sorting import Pile, sort_inputs
from rxlens.claims.dataset import Dataset
from rxlens.claims.dataset.opening import as_dataset, check_claims, recognise
from rxlens.claims.schemas import CLAIMS, ENROLLMENT, PATIENTS, TOTALS
from rxlens.engine import Engine
from rxlens.errors import InputError
from rxlens.reading import Inputs
from rxlens.reading.layouts import key
from rxlens.results import Result
from rxlens.settings import EngineSettings, Settings

LEFT_OUT = "Left out by --only or --skip."
NO_PRICES = "There are no price files. Add hospitals' standard charges, or payers' in-network rates."
NO_CLAIMS = (
    "There are no claims. Add a table with a row for each fill: patient_id, fill_date, drug, days_supply."
)
NO_TOTALS = "There are no claims, and no totals with prescriber_id, drug and claims."


def analyse(inputs: Inputs, settings: RunSettings, engine: Engine, work: Path) -> Result:
    pharmacy, prices = sort_inputs(inputs, settings)
    # A slip in any analysis's settings should not have to wait for the others.
    every = {name: _settings_of(name, settings, prices if name == "rates" else pharmacy) for name in ANALYSES}
    chosen = {name: every[name] for name in settings.wanted}
    prepared = {name: ANALYSES[name].prepare(own) for name, own in chosen.items()}
    dataset, totals = _load(pharmacy, chosen, settings, engine, work)

    results: dict[str, Result] = {}
    skipped = {name: LEFT_OUT for name in ANALYSES if name not in chosen}
    for name, own in chosen.items():
        given, lack = _inputs_of(name, dataset, totals, prices.inputs)
        try:
            if not given:
                raise InputError(lack)
            progress.note(f"Running {name}.")
            (own_work := work / name).mkdir()
            results[name] = prepared[name](given, own, engine, own_work)
        except InputError as fault:
            skipped[name] = as_options_of_a_run(name, str(fault))
            # Sound claims may not suit an analysis. Files that only it reads are at fault themselves.
            if settings.insists_on(name) or (given and given is not dataset):
                raise InputError(f"{name}: {skipped[name]}") from None
    unused = _unused_headers(pharmacy, chosen)
    if not results:
        reasons = (f"{name}: {why}" for name, why in skipped.items() if why != LEFT_OUT)
        raise InputError("\n".join(["No analysis could be run.", *reasons, *unused]))
    return joined_result(results, skipped, unused, dataset, settings, engine, work)


def _settings_of(name: str, run: RunSettings, pile: Pile) -> EngineSettings:
    declared = ANALYSES[name].settings
    shared = {each.name: getattr(run, each.name) for each in declared.declarations() if each.name in SHARED}
    own = {setting.replace("-", "_"): value for setting, value in getattr(run, name).items()}
    if of_all := {"column", "decimal", "date_format", "keep", "spark"}.intersection(own):
        raise InputError(f"{name}: {min(of_all)} is a setting of the whole run.")
    try:
        return declared.gather(**shared | {"column": pile.columns(run.column)} | own)
    except InputError as fault:
        raise InputError(f"{name}: {as_options_of_a_run(name, str(fault))}") from None


def _load(
    pile: Pile, chosen: Mapping[str, EngineSettings], run: RunSettings, engine: Engine, work: Path
) -> tuple[Dataset | None, Inputs]:
    """The claims and the totals, as far as there are any."""
    if not pile.inputs or set(chosen) <= {"rates"}:
        return None, None
    reading = replace(run, column=pile.columns(run.column), keep=_kept(run, chosen))
    stored, tables = recognise(pile.inputs, CLAIMS, reading, wide=True)
    schemas = {table.layout.schema.name for table in tables} | {
        t.schema for d in stored for t in d.side_tables
    }
    has_claims = CLAIMS.name in schemas or any(dataset.contents["columns"] for dataset in stored)
    if TOTALS.name in schemas and not has_claims:
        return None, pile.inputs
    check_claims(stored, tables, ())
    dataset = as_dataset(stored, tables, reading, engine, work, names_claims="episodes" in chosen)
    dataset.account_for({})
    return dataset, dataset.without_claims() if TOTALS.name in schemas else None


def _kept(run: Settings, chosen: Mapping[str, EngineSettings]) -> tuple[str, ...]:
    from rxlens.analyses.screening.analysis import columns_to_keep

    screen = chosen.get("screen")
    return (*run.keep, *(columns_to_keep(screen) if isinstance(screen, ScreenSettings) else ()))


def _inputs_of(name: str, dataset: Dataset | None, totals: Inputs, prices: list[Any]) -> tuple[Inputs, str]:
    """And what to say if there are none."""
    if name == "rates":
        return prices, NO_PRICES
    return (totals or dataset, NO_TOTALS) if name == "prescribers" else (dataset, NO_CLAIMS)


def _unused_headers(pile: Pile, chosen: Mapping[str, EngineSettings]) -> list[str]:
    """One of them may be the very column that an analysis lacks. A publisher's layout has many, all known."""
    screen = chosen.get("screen")
    kept = set(map(key, screen.matrix)) if isinstance(screen, ScreenSettings) else set()
    found = {column for header in pile.headers.values() for column in header.positions}
    has_sex_and_age = "sex" in found and not found.isdisjoint(("age", "birth_date", "birth_year"))
    lines: dict[str, str] = {}
    for name, header in pile.headers.items():
        schema = header.layout.schema
        # A table of people keeps its other columns as covariates, but a sex or an age is needed as such.
        is_of_people = schema in (PATIENTS, ENROLLMENT) and not has_sex_and_age
        if header.layout.is_own and (schema == CLAIMS or is_of_people):
            known = {
                p for column, places in header.positions.items() for p in places if column in schema.columns
            }
            others = (text.strip() for place, text in enumerate(header.names) if place not in known)
            if unused := ", ".join(text for text in others if key(text) and key(text) not in kept):
                lines.setdefault(
                    unused, f"{name}: headers not known: {unused}. --column NAME=HEADER takes one in."
                )
    return list(lines.values())
