"""The manual stays true to the code, and whole."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from merlin_site.config import settings
from merlin_site.results.records import Row

ROOT = Path(__file__).parent.parent
PAGES = sorted((ROOT / "docs").glob("*.md"))


@pytest.mark.slow
def test_the_command_reference_is_current(tmp_path):
    subprocess.run([sys.executable, ROOT / "scripts/generate_command_reference.py", tmp_path / "page"], check=True)
    assert (tmp_path / "page").read_bytes() == (ROOT / "docs/commands.md").read_bytes(), "run that script again"


@pytest.mark.parametrize(
    ("record", "page"),
    [
        (settings.Bench, "configuration"),
        (settings.Provider, "configuration"),
        (settings.Gate, "gate"),
        (Row, "results"),
    ],
)
def test_every_key_is_documented(record, page):
    text = (ROOT / f"docs/{page}.md").read_text(encoding="utf-8")
    assert [key for key in record.__struct_fields__ if f"`{key}`" not in text] == []


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert [page.name for page in PAGES if f"(docs/{page.name})" not in readme] == []


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.+)", page.read_text(encoding="utf-8"))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [ROOT / "README.md", *PAGES], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"(?ms)^```.*?^```|`[^`\n]*`", "", page.read_text(encoding="utf-8"))
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), anchor
