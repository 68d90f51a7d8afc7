"""Writes the reference page of settings from their declarations."""

import sys
from pathlib import Path

from rxlens.analyses.episodes.learning.settings import ReviewSettings, TreeSettings
from rxlens.analyses.screening.audit.settings import AuditSettings
from rxlens.analyses.simulate.settings import PlanSettings
from rxlens.cli.commands import ANALYSES
from rxlens.cli.options import default_text, value_name
from rxlens.settings import Declared, EngineSettings, Settings
from rxlens.supply.settings import PairSettings, SupplySettings, TreatmentSettings

INTRODUCTION = """\
# Settings

<!-- Written by `make reference` from the settings' declarations. -->

Each setting is an option, a Python keyword and a key in the `--config` file:
`--min-claims 50`, `min_claims=50` and `min_claims = 50` are the same. Options and keywords override the
file. A setting marked … may be repeated; in Python and TOML it takes a list, or a mapping for
`NAME=VALUE` pairs. Python spells `--from` as `from_`.

```toml
state = ["NH", "VT"]
top = 2
weight = { price = 2, antibiotic = 0 }
```
"""


PARTS: dict[str, type[Declared]] = {
    "Every command that reads files": Settings,
    "All of those but validate": EngineSettings,
    "episodes, adherence, outcomes, rules, train and review": SupplySettings,
    "episodes, outcomes, train and review": PairSettings,
    "episodes and outcomes": TreatmentSettings,
    "train and review": TreeSettings,
    "review": ReviewSettings,
    "screen: opioids and billing": AuditSettings,
    **{name: declared for name, (declared, _) in ANALYSES.items() if declared is not EngineSettings},
    "simulate": PlanSettings,
}


def reference_page() -> str:
    lines = [INTRODUCTION]
    for title, declared in PARTS.items():
        lines += [f"## {title}", "", "| Option | Default | Meaning |", "|---|---|---|"]
        for setting in declared.declarations():
            if setting.name in declared.__annotations__:  # Inherited ones stand under their own heading.
                usage = f"{setting.option} {value_name(setting)}".strip().replace("|", "\\|")
                repeats = " …" if setting.is_repeatable else ""
                lines.append(f"| `{usage}`{repeats} | {default_text(setting)} | {setting.help} |")
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(reference_page(), encoding="utf-8")
