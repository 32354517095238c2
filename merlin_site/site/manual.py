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
    return {page: mend_links((bundled("docs") / name).read_text(encoding="utf-8")) for name, page in PAGES.items()}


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
