"""The docs' examples run, their links lead somewhere, and the settings page is current."""

import re
import shlex
from pathlib import Path

import pytest

from rxlens.cli.reference import reference_page

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(language):
    pattern = rf"^```{language}\n(.*?)^```"
    return [
        block for page in PAGES for block in re.findall(pattern, page.read_text(), re.DOTALL | re.MULTILINE)
    ]


def test_the_examples_run(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lines = [line for block in examples("sh") for line in block.splitlines()]
    commands = [shlex.split(line, comments=True)[1:] for line in lines if re.match("rxlens (?!serve)", line)]
    assert len(commands) >= 3
    for command in dict.fromkeys(map(tuple, commands)):
        assert cli(*command).exit_code == 0, command
    exec("\n".join(examples("python")), {})
    assert (tmp_path / "leads" / "leads.csv").exists()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_page_and_a_heading(page):
    for target, heading in re.findall(r"\]\(([\w./-]+)(?:#([\w-]+))?\)", page.read_text()):
        assert (page.parent / target).exists(), target
        if heading:
            headings = re.findall(r"^#+ (.*)", (page.parent / target).read_text(), re.MULTILINE)
            assert heading in [text.lower().replace(" ", "-") for text in headings]


def test_the_settings_page_is_current():
    assert (ROOT / "docs" / "settings.md").read_text() == reference_page(), "Run `make reference`."
