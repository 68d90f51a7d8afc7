"""Which products are opioids, antibiotics and so on: the user's word first, then the built-in list."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.resources import files

import polars as pl

from rxlens.claims.schemas import TYPE_FLAGS
from rxlens.claims.spelling import folded
from rxlens.errors import InputError

MOST_TYPES = 20


def drug_types(
    products: pl.DataFrame,
    drugs: Sequence[pl.DataFrame],
    ingredients: Mapping[str, str],
    *,
    count_addiction_treatment: bool,
) -> tuple[pl.DataFrame, pl.Series]:
    """For each of `products` (drug, brand, bnf_code): a flag for each type, and whether it is spared.

    Treatment of opioid use disorder is spared: it counts as no opioid, and is never held against anyone.

    `drugs` are the user's tables of flags or lists. `ingredients` names further types by their
    ingredients, separated by commas.
    """
    names = products.select(
        folded("drug"),
        folded("brand"),
        "bnf_code",
        text=pl.concat_str(folded("drug"), folded("brand"), separator=" ", ignore_nulls=True),
    )
    types = names.select(**{name: _built_in(name) for name in TYPE_FLAGS})
    types = types.with_columns(pl.col("long_acting_opioid") & pl.col("opioid"))

    flags = _given_flags(drugs)
    if len({*TYPE_FLAGS, *flags["type"], *map(_slug, ingredients)}) > MOST_TYPES:
        raise InputError(f"There are over {MOST_TYPES} drug types, the limit. Keep fewer.")
    for (name,), given in flags.sort("type").group_by("type", maintain_order=True):
        # A list is the whole of its type. Flags speak only for the drugs that they name.
        otherwise = False if given["is_list"].any() or name not in types else types[name]
        types = types.with_columns(_looked_up(names, given).fill_null(otherwise).alias(name))
    for name, listed in ingredients.items():
        words = [word.strip().lower() for word in listed.split(",") if word.strip()]
        types = types.with_columns(names.select(_has(words).alias(_slug(name))))
        if not types[_slug(name)].any():
            raise InputError(
                f"--drug-type {name}: none of those ingredients is in the data. Check the spelling."
            )

    spared = names.select(_built_in("addiction_treatment")).to_series() & (not count_addiction_treatment)
    return types.with_columns(pl.col("opioid", "long_acting_opioid") & ~spared), spared


@cache
def _rules() -> dict[str, list[dict[str, list[str]]]]:
    return tomllib.loads((files(__package__) / "drug_types.toml").read_text(encoding="utf-8"))


def _built_in(name: str) -> pl.Expr:
    verdicts = []
    for rule in _rules()[name]:
        verdict = _has(rule["words"])
        if "with" in rule:
            verdict &= _has(rule["with"])
        if "unless" in rule:
            verdict &= ~_has(rule["unless"])
        if "bnf" in rule:
            verdict = pl.col("bnf_code").str.contains(f"^({'|'.join(rule['bnf'])})").fill_null(verdict)
        verdicts.append(verdict)
    return pl.any_horizontal(verdicts)


def _has(words: Sequence[str]) -> pl.Expr:
    """Whole words only: apomorphine is not morphine, and tiotropium is not opium."""
    forms = [pl.escape_regex(word.rstrip("*")) + (r"\pL*" * word.endswith("*")) for word in words]
    return pl.col("text").str.contains(rf"(^|\PL)({'|'.join(forms)})(\PL|$)") & bool(words)


def _slug(name: str) -> str:
    slug = re.sub(r"[\W_]+", "_", name.lower()).strip("_") or "listed"
    return slug.removesuffix("s") if slug.removesuffix("s") in TYPE_FLAGS else slug


def _given_flags(drugs: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """One row for each statement that a drug is or is not of a type."""
    schema = {"drug": str, "brand": str, "type": str, "flag": bool, "is_list": bool}
    statements = [pl.DataFrame(schema=schema)]
    for table in (table for table in drugs if "drug" in table):
        brand = folded("brand") if "brand" in table else pl.lit(None, pl.String)
        for name in set(TYPE_FLAGS) & set(table.columns):
            statements.append(
                table.select(folded("drug"), brand=brand, type=pl.lit(name), flag=name, is_list=False)
            )
        if "drug_type" in table:
            slugs = {name: _slug(name) for name in table["drug_type"].drop_nulls().unique()}
            slug = pl.col("drug_type").cast(str).replace(slugs)
            statements.append(table.select(folded("drug"), brand=brand, type=slug, flag=True, is_list=True))
    return pl.concat(statements).drop_nulls(["drug", "type", "flag"])


def _looked_up(names: pl.DataFrame, given: pl.DataFrame) -> pl.Series:
    """By brand and generic where both are listed (OxyContin is long-acting), else by generic."""
    exact = given.group_by("drug", "brand").agg(exact=pl.col("flag").any())
    generic = (
        given.unique(["drug", "brand", "flag"]).group_by("drug").agg(generic=pl.col("flag").mean() > 0.5)
    )
    return (
        names.join(exact, on=["drug", "brand"], how="left", maintain_order="left")
        .join(generic, on="drug", how="left", maintain_order="left")
        .select(pl.coalesce("exact", "generic"))
        .to_series()
    )
