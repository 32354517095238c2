"""Pages that can be many and long. MkDocs builds one empty page, and each of them is set into a copy of it.

That keeps them out of the navigation, the search index and MkDocs' memory, and their text away from Markdown.
"""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from merlin_site.reports.templating import escape

SOURCE = "answers/merlin-shell.md"
_ADDRESS = "answers/merlin-shell.html"
_SLOTS = re.compile(rf"MERLIN-TITLE|<h1>MERLIN-BODY</h1>|{_ADDRESS}")


class PlainPage(NamedTuple):
    path: str
    """One folder below the site's root, as the empty page is."""
    title: str
    body: str


def write_pages(site: Path, pages: Iterable[PlainPage]) -> None:
    shell = (site / _ADDRESS).read_text(encoding="utf-8")
    (site / _ADDRESS).unlink()
    for page in pages:
        (site / page.path).parent.mkdir(exist_ok=True)
        (site / page.path).write_bytes(_fill(shell, page).encode())


def _fill(shell: str, page: PlainPage) -> str:
    values = {"MERLIN-TITLE": str(escape(page.title)), _ADDRESS: page.path}
    return _SLOTS.sub(lambda slot: values.get(slot[0], page.body), shell)
