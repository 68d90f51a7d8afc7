"""Declaring a setting once: the field gives the keyword, the option, the TOML key and the help.

This module and every analysis's `settings.py` import only the standard library, to keep `--help`
quick.
"""

import difflib
import math
import os
import re
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from datetime import date
from keyword import iskeyword
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, Self, Union, get_args, get_origin

from rxlens.errors import InputError


def setting(
    default: Any,
    help: str,
    *,
    section: str,
    between: tuple[float, float] = (-math.inf, math.inf),
    metavar: str | None = None,
) -> Any:
    """A dataclass field. `between` bounds each number in it, both ends included."""
    metadata = {"help": help, "section": section, "between": between, "metavar": metavar}
    return field(default_factory=lambda: default, metadata=metadata)


@dataclass(frozen=True)
class Declaration:
    """One setting, for front ends to present."""

    name: str
    kind: Any  # Its annotation, without `| None`.
    default: Any
    help: str
    section: str
    between: tuple[float, float]
    metavar: str | None

    @property
    def option(self) -> str:
        return "--" + self.name.rstrip("_").replace("_", "-")

    @property
    def is_repeatable(self) -> bool:
        return get_origin(self.kind) in (tuple, Mapping)

    @property
    def choices(self) -> tuple[str, ...]:
        item = get_args(self.kind)[0] if get_origin(self.kind) is tuple else self.kind
        return get_args(item) if get_origin(item) is Literal else ()

    def parse(self, value: Any) -> Any:
        """`value` as this setting's type, whether it came from Python, TOML or the command line."""
        origin, arguments = get_origin(self.kind), get_args(self.kind)
        if origin is None or origin is Literal:
            return self._one(value, self.kind)
        if origin is Mapping and isinstance(value, Mapping):
            return {str(key): self._entry(item, arguments[1]) for key, item in value.items()}
        items = _as_list(value)
        takes_several = origin is Mapping and arguments[1] in (object, tuple[str, ...])
        # Text may hold commas; numbers and fixed choices never do.
        if not takes_several and arguments[-1 if origin is Mapping else 0] is not str:
            items = [part for item in items for part in str(item).split(",")]
        if origin is tuple:
            return tuple(self._one(item, arguments[0]) for item in items)
        entries: dict[str, list[str]] = {}
        for key, _, item in (str(item).partition("=") for item in items):
            if not (key.strip() and item.strip()):
                raise InputError(f"{self.option} takes {self.metavar}.")
            if key.strip() in entries and not takes_several:
                raise InputError(f"{self.option} is given twice for one name.")
            entries.setdefault(key.strip(), []).append(item.strip())
        return {key: self._entry(own if own[1:] else own[0], arguments[1]) for key, own in entries.items()}

    def _entry(self, value: Any, kind: Any) -> Any:
        """Of a mapping. An `object` is left for another setting to parse."""
        if kind == tuple[str, ...]:
            return tuple(map(str, _as_list(value)))
        return value if kind is object else self._one(value, kind)

    def _one(self, value: Any, kind: Any) -> Any:
        if self.choices:
            if (choice := str(value).strip().lower()) not in self.choices:
                raise InputError(f"{self.option} takes one of: {', '.join(self.choices)}.")
            return choice
        if kind is bool:
            if str(value).lower() not in ("true", "false"):
                raise InputError(f"{self.option} is either true or false.")
            return str(value).lower() == "true"
        if kind is str:
            return ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
        if kind is date:
            try:
                return date.fromisoformat(str(value).strip()[:10])
            except ValueError:
                raise InputError(f"{self.option} takes a date such as 2024-12-31.") from None
        least, most = self.between
        try:
            number = kind(str(value))
        except ValueError:
            number = math.nan
        if not (math.isfinite(number) and least <= number <= most):
            what = "a whole number" if kind is int else "a number"
            limits = f"from {least:,}" + (f" to {most:,}" if math.isfinite(most) else " up")
            raise InputError(f"{self.option} takes {what} {limits}.")
        return number


@dataclass(frozen=True, kw_only=True)
class Declared:
    """A dataclass whose fields are all made by `setting`."""

    @classmethod
    def declarations(cls) -> list[Declaration]:
        declared = []
        for entry in fields(cls):
            kind: Any = entry.type
            if get_origin(kind) in (Union, UnionType):
                (kind,) = (member for member in get_args(kind) if member is not NoneType)
            default = entry.default_factory()  # type: ignore[operator]
            declared.append(Declaration(entry.name, kind, default, **entry.metadata))
        return declared

    @classmethod
    def gather(cls, config: str | os.PathLike[str] | None = None, /, **given: Any) -> Self:
        """Settings from a TOML file and keywords; keywords win. Reports every fault at once."""
        declared = {declaration.name: declaration for declaration in cls.declarations()}
        keywords = {name: value for name, value in given.items() if value is not None}
        values, faults = {}, []
        for name, value in ((_read_config(Path(config)) if config else {}) | keywords).items():
            name += "_" * iskeyword(name)  # Python cannot spell `from=`.
            if name not in declared:
                faults.append(f'There is no setting "{name}".{did_you_mean(name, declared)}')
                continue
            try:
                values[name] = declared[name].parse(value)
            except InputError as fault:
                faults.append(str(fault))
        if faults:
            raise InputError("\n".join(faults))
        return cls(**values)


@dataclass(frozen=True, kw_only=True)
class Settings(Declared):
    """What every analysis takes."""

    column: Mapping[str, tuple[str, ...]] = setting(
        {},
        "The header of a column that no layout knows, such as patient_id=MBR_NO. Give a name again for files "
        "that spell it otherwise. NAME=none ignores a column.",
        section="Reading",
        metavar="NAME=HEADER",
    )
    decimal: Literal["point", "comma"] | None = setting(
        None, "The decimal mark, where a file leaves it open.", section="Reading"
    )
    date_format: str | None = setting(
        None,
        "How dates are written, such as %m/%d/%Y, where a file leaves it open.",
        section="Reading",
        metavar="FORMAT",
    )
    keep: tuple[str, ...] = setting(
        (),
        "A further column of the claims to keep, as a category, for `screen --matrix`.",
        section="Reading",
        metavar="HEADER",
    )
    export: tuple[Literal["csv", "xlsx"], ...] = setting(
        (), "Also write the tables in this format.", section="Running"
    )
    seed: int = setting(0, "Seed of every random choice.", section="Running", between=(0, 2**32 - 1))
    threads: int | None = setting(
        None,
        "Threads to use; all cores if not given. Results are the same with any number.",
        section="Running",
        between=(1, 1024),
    )


@dataclass(frozen=True, kw_only=True)
class EngineSettings(Settings):
    """What every analysis of claims or rates takes."""

    spark: str | None = setting(
        None,
        "Run on Apache Spark: local[4], spark://HOST:7077 or sc://HOST:15002. Results are the same.",
        section="Running",
        metavar="URL",
    )


def column_name(header: str) -> str:
    """Of a column that no schema knows."""
    return re.sub(r"[\W_]+", "_", header.casefold()).strip("_")


def did_you_mean(given: str, known: Iterable[str]) -> str:
    return "".join(f' Did you mean "{near}"?' for near in difflib.get_close_matches(given, known, n=1))


def _as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple | range) else [value]


def _read_config(path: Path) -> dict[str, Any]:
    try:
        keys = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as fault:
        raise InputError(f"{path}: cannot read the settings ({fault.strerror}).") from None
    except ValueError as fault:
        raise InputError(f"{path}: the settings are not valid TOML ({fault}).") from None
    return {key.replace("-", "_"): value for key, value in keys.items()}
