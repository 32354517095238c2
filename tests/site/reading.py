"""Reads a built site as a visitor does."""

import html
import re
from urllib.parse import unquote, urlsplit

KINDS = [
    "index.html",
    "suites/index.html",
    "suites/tough.html",
    "providers/mid*.html",
    "answers/slow*tough.html",
    "choosing.html",
    "compare.html",
    "compare/ace*mid*.html",
    "speed.html",
    "gate.html",
    "runs.html",
    "runs/2026-05-03*.html",
    "blog/index.html",
    "blog/*-kickoff.html",
    "blog/*-results.html",
    "methodology.html",
    "checks.html",
    "interpreting.html",
    "downloads.html",
    "writing-suites.html",
]


def on_disk(project):
    return f"{(project.root / 'site').as_uri()}/"


def find(project, pattern):
    """The address, from the site's root, of the one page that matches."""
    (path,) = (project.root / "site").glob(pattern)
    return path.relative_to(project.root / "site").as_posix()


def every_page(project):
    """Without the page for a missing address, which only a server shows."""
    site = project.root / "site"
    return sorted(path.relative_to(site).as_posix() for path in site.rglob("*.html") if path.name != "404.html")


def table(page, label):
    """The rows of a table's body, as the visible text of their cells."""
    page.wait_for_load_state()  # A click returns as soon as the next page starts to arrive.
    rows = page.get_by_role("region", name=label, exact=True).locator("tbody tr")
    return rows.evaluate_all("rows => rows.map(r => [...r.cells].map(c => c.innerText.replace(/\\s+/g, ' ').trim()))")


def words(page, selector="article"):
    part = page.locator(selector)
    part.page.wait_for_load_state()
    return " ".join(part.inner_text().replace("¶", "").split())


def dead_links(project):
    """Every link and source that leads to no file or no anchor of the site. Other hosts are not looked at."""
    site = project.root / "site"
    texts = {site / name: (site / name).read_text(encoding="utf-8") for name in every_page(project)}
    ids = {path: set(map(html.unescape, re.findall(r' id="([^"]*)"', text))) for path, text in texts.items()}
    dead = []
    for path, text in texts.items():
        for address in re.findall(r'<\w+ [^<>]*?\b(?:href|src)="([^"]*)"', text):
            link = urlsplit(html.unescape(address))
            target = (path.parent / unquote(link.path)).resolve() if link.path else path
            anchored = not link.fragment or link.fragment in ids.get(target, ())
            if link.scheme not in ("http", "https") and not (target.is_file() and anchored):
                dead.append((path.name, address))
    return dead
