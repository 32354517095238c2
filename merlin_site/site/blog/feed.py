"""The Atom feed, and what it needs to know of hand-written posts."""

import re
import uuid
from datetime import UTC, date, datetime, time
from itertools import pairwise
from pathlib import Path
from urllib.parse import quote

import yaml
from markdown_it import MarkdownIt
from markupsafe import Markup
from mkdocs.utils.meta import YAML_RE
from msgspec import Struct

from merlin_site.config.decoding import read_text
from merlin_site.config.settings import Site
from merlin_site.errors import UserError, nearest
from merlin_site.reports.templating import render

MAX_BYTES = 2**20
FEED_ENTRIES = 50
SOURCE = "site_src/docs"
"""Where the owner keeps what the build copies into its docs folder."""


class Post(Struct, frozen=True, kw_only=True):
    slug: str
    title: str
    published: datetime
    updated: datetime
    summary: str
    """Plain text."""


def feed(site: Site, posts: list[Post]) -> str:
    """Its links are absolute if the site has a `url`, and otherwise relative to the feed."""
    newest = sorted(posts, key=lambda post: (post.published, post.slug), reverse=True)[:FEED_ENTRIES]
    base = f"{site.url.rstrip('/')}/blog/" if site.url else ""
    entries = [(post, f"{base}{quote(post.slug)}.html", _id(f"{post.published.date()}/{post.slug}")) for post in newest]
    updated = max((post.updated for post in posts), default=datetime.fromtimestamp(0, UTC))
    return render(
        "blog/feed.xml.j2", site=site, base=base, id=_id(base or site.title), updated=updated, entries=entries
    )


def read_source(docs: Path, path: Path) -> str:
    """One of the owner's files, which a message names by its place in the repository."""
    try:
        return read_text(path, MAX_BYTES).replace("\r\n", "\n")
    except UserError as error:
        raise UserError(f"{source_name(docs, path)}: {str(error).partition(f'{path.name}: ')[2]}") from error


def source_name(docs: Path, path: Path) -> str:
    return f"{SOURCE}/{path.relative_to(docs).as_posix()}"


def hand_written(docs: Path, path: Path, *, drafts: bool = False) -> tuple[Post, str] | None:
    """A post and its text, with the slug pinned so that the feed and the page agree.

    A draft is None, unless `drafts` are wanted.
    """
    name, text = source_name(docs, path), read_source(docs, path)
    meta, body = _front_matter(name, text)
    if _is_draft(name, meta) and not drafts:
        return None
    dates = meta.get("date")
    dates = {key: _date(value) for key, value in (dates if isinstance(dates, dict) else {"created": dates}).items()}
    created, updated = dates.get("created"), dates.get("updated")
    title = str(meta.get("title") or _first_text(body, "h1") or path.stem)
    slug = str(meta.get("slug") or re.sub(r"[^\w-]", "", Markup(title).striptags().lower().replace(" ", "-")))
    if not re.fullmatch(r"[\w-][\w.-]*", slug):
        raise UserError(f'{name}: "{slug}" cannot name a page; add a line such as "slug: my-post" below the date')
    post = Post(
        slug=slug,
        title=title,
        published=_time(name, created),
        updated=_time(name, updated or created),
        summary=_first_text(body.partition("<!-- more -->")[0], "p"),
    )
    meta |= {"slug": slug, "date": dates, "draft": False}
    return post, f"---\n{yaml.safe_dump(meta, allow_unicode=True)}---\n{body}"


def _is_draft(name: str, meta: dict[str, object]) -> bool:
    """A post that has the key at all, in any letter case, is published only if its value clearly says so."""
    values = []
    for key, value in meta.items():
        if str(key).lower() == "draft":
            values.append(str(value).lower())
        elif nearest(str(key), ["draft"], 0.75):
            raise UserError(f'{name}: unknown key "{key}" in the front matter; did you mean "draft"?')
    return any(value not in ("false", "no", "0") for value in values)


def _first_text(markdown: str, tag: str) -> str:
    """The words of the first heading or paragraph that has any. A picture has none."""
    parser = MarkdownIt()
    inlines = (
        inline for block, inline in pairwise(parser.parse(markdown)) if block.tag == tag and inline.type == "inline"
    )
    return next(filter(None, (Markup(parser.renderInline(inline.content)).striptags() for inline in inlines)), "")


def _front_matter(name: str, text: str) -> tuple[dict[str, object], str]:
    match = YAML_RE.match(text)
    try:
        meta = yaml.safe_load(match[1]) if match else None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        problem = f"line {mark.line + 2}: {getattr(error, 'problem', '')}" if mark else str(error)
        raise UserError(f'{name}: {problem}; mend the front matter, and put text with a colon in "quotes"') from error
    if not match or not isinstance(meta, dict):
        raise UserError(f'{name}: line 1: no front matter; begin with the lines "---", "date: 2026-05-05" and "---"')
    return meta, text[match.end() :]


def _date(value: object) -> object:
    """To YAML, a time without its seconds is only text, and so is a date in quotes."""
    try:
        return datetime.fromisoformat(value) if isinstance(value, str) else value
    except ValueError:
        return value


def _time(name: str, value: object) -> datetime:
    if isinstance(value, datetime):
        return value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC)
    if isinstance(value, date):
        return datetime.combine(value, time(), UTC)
    raise UserError(f'{name}: the front matter needs a date, as in "date: 2026-05-05" or "date: 2026-05-05 10:30"')


def _id(name: str) -> str:
    return uuid.uuid5(uuid.NAMESPACE_URL, name).urn
