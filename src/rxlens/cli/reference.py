"""Writes the reference page of settings from their declarations."""

import sys
from pathlib import Path

from rxlens.analyses.prescribers.settings import PrescriberSettings
from rxlens.cli.options import default_text, value_name

INTRODUCTION = """\
# Settings

<!-- Written by `make reference` from the settings' declarations. -->

Each setting of `rxlens prescribers` is an option, a Python keyword and a key in the `--config` file:
`--min-claims 50`, `min_claims=50` and `min_claims = 50` are the same. Options and keywords override the
file. A setting marked … may be repeated; in Python and TOML it takes a list, or a mapping for
`NAME=VALUE` pairs.

```toml
state = ["NH", "VT"]
top = 2
weight = { price = 2, antibiotic = 0 }
```
"""


def reference_page() -> str:
    lines, declarations = [INTRODUCTION], PrescriberSettings.declarations()
    for section in dict.fromkeys(setting.section for setting in declarations):
        lines += [f"## {section}", "", "| Option | Default | Meaning |", "|---|---|---|"]
        for setting in (setting for setting in declarations if setting.section == section):
            usage = f"{setting.option} {value_name(setting)}".strip().replace("|", "\\|")
            repeats = " …" if setting.is_repeatable else ""
            lines.append(f"| `{usage}`{repeats} | {default_text(setting)} | {setting.help} |")
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(reference_page(), encoding="utf-8")
