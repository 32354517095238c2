"""The pages that the site shares with merlin's own manual."""

import re

from merlin_site.system.files import bundled

PAGES = {
    "scoring.md": "methodology.md",
    "checks.md": "checks.md",
    "judge.md": "judged-tests.md",
    "interpreting.md": "interpreting.md",
    "downloads.md": "downloads.md",
    "suites.md": "writing-suites.md",
    "datasets.md": "datasets.md",
    "generators.md": "generated-tests.md",
    "workspaces.md": "workspaces.md",
    "trials.md": "trials.md",
    "speed.md": "measuring-speed.md",
}
"""From the manual's name to the site's."""

_CODE_OR_LINK = re.compile(
    r"^(?P<fence>`{3,}).*?^(?P=fence)|`[^`\n]+`"
    r"|\[(?P<text>(?:`[^`\n]+`|[^\[\]`])+)\]\((?!\w+:|#)(?P<file>[^)#\s]+)(?P<anchor>#[^)\s]*)?\)",
    re.MULTILINE | re.DOTALL,
)


def pages() -> dict[str, str]:
    found = {page: mend_links((bundled("docs") / name).read_text(encoding="utf-8")) for name, page in PAGES.items()}
    return found | {"downloads.md": re.sub(r"(?m)^## `.*", _with_files, found["downloads.md"])}


def _with_files(heading: re.Match[str]) -> str:
    """A heading of Downloads, and links to the files of the tables that it names."""
    files = (f"{table}.{kind}" for table in re.findall(r"`(\w+)`", heading[0]) for kind in ("csv", "json"))
    return f"{heading[0]}\n\n{' · '.join(f'[{file}](data/{file}){{download}}' for file in files)}"


def mend_links(markdown: str) -> str:
    """A link to a page that the site lacks becomes the name of that file."""

    def mend(found: re.Match[str]) -> str:
        if found["file"] is None:
            return found[0]
        if found["file"] in PAGES:
            return f"[{found['text']}]({PAGES[found['file']]}{found['anchor'] or ''})"
        path = f"docs/{found['file']}".removeprefix("docs/../")
        return found["text"] if found["file"].removeprefix("../") in found["text"] else f"{found['text']} (`{path}`)"

    return _CODE_OR_LINK.sub(mend, markdown)
