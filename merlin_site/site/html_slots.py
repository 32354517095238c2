"""Keeps generated HTML away from MkDocs, which would parse it several times and change nothing."""

import re
from pathlib import Path

_BULK = re.compile(
    r"^(?P<fence>`{3,}|~{3,})(?s:.*?)^(?P=fence)"
    r'|(?P<html><div class="chart" .*</(?:svg|ol)></div></div>|^<table(?: class="data |><thead>)(?s:.*?)</table>'
    r"|^<section(?s:.*?)^</section>)",
    re.MULTILINE,
)
_SLOT = re.compile(r'<div data-merlin-bulk="(\d+)"></div>')


class Bulk:
    def __init__(self) -> None:
        self._blocks: list[str] = []

    def set_aside(self, markdown: str) -> str:
        """A generated page, with an empty slot in place of each block."""
        return _BULK.sub(self._slot, markdown)

    def put_back(self, site: Path) -> None:
        for path in site.rglob("*.html"):
            if b"data-merlin-bulk" in (page := path.read_bytes()):
                path.write_bytes(_SLOT.sub(lambda slot: self._blocks[int(slot[1])], page.decode()).encode())

    def _slot(self, found: re.Match[str]) -> str:
        if not found["html"]:
            return found[0]
        self._blocks.append(found["html"])
        return f'<div data-merlin-bulk="{len(self._blocks) - 1}"></div>'
