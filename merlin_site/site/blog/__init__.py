"""The blog: two posts for each run of a campaign, the owner's own posts, and a feed of them all."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from markupsafe import Markup

from merlin_site.config import Config
from merlin_site.errors import UserError, suggest
from merlin_site.results.archive import Archive
from merlin_site.scores import wording
from merlin_site.site.blog.feed import Post, feed, hand_written, read_source, source_name
from merlin_site.site.blog.findings import results_values
from merlin_site.site.blog.kickoff import kickoff_values
from merlin_site.site.blog.progress import progress
from merlin_site.site.blog.snapshot import Snapshot, snapshots
from merlin_site.site.markup import page_name, render
from merlin_site.terminal import note


def blog_files(config: Config, archive: Archive, docs: Path) -> dict[str, str]:
    """Text by path under `docs`, the folder that already holds the owner's posts and commentary."""
    commentary = {path.stem: path for path in sorted((docs / "blog/commentary").glob("*.md"))}
    files, posts = {}, {}
    for snapshot in snapshots(archive, config.site.hide_providers):
        for post, values in _campaign_posts(snapshot):
            remarks = read_source(docs, commentary[post.slug]).strip() if post.slug in commentary else ""
            files[f"blog/posts/{post.slug}.md"] = render(
                "blog/post.md.j2", post=post, remarks=Markup(remarks), **values
            )
            posts[post.slug] = post
    for slug in sorted(commentary.keys() - posts.keys()):
        note(f"{source_name(docs, commentary[slug])}: left out, as no post has this name; {suggest(slug, posts)}")
    for path in sorted((docs / "blog/posts").rglob("*.md")):
        if not path.name.startswith(".") and (written := hand_written(docs, path)):
            post, text = written
            if post.slug in posts or post.slug == "index":
                raise UserError(f'{source_name(docs, path)}: the page "{post.slug}" is taken; give it another "slug:"')
            posts[post.slug], files[path.relative_to(docs).as_posix()] = post, text
    return files | {"blog/feed.xml": feed(config.site, list(posts.values()))}


def _campaign_posts(snapshot: Snapshot) -> Iterator[tuple[Post, dict[str, object]]]:
    plan, providers = snapshot.plan, progress(snapshot)
    finished = not any(provider.left for provider in providers)
    stem = plan.run if re.fullmatch(r"\d[\w.-]{0,120}", plan.run, re.ASCII) else page_name(plan.run)
    shared = {
        "snapshot": snapshot,
        "plan": plan,
        "providers": providers,
        "finished": finished,
        "stem": stem,
        "machines": list({seen.result.machine.name.casefold(): seen.result.machine for seen in snapshot.own}.values()),
        "wording": wording,
    }
    yield _post(snapshot, stem, "kickoff", plan.started_at, shared | kickoff_values(snapshot, providers))
    if finished:
        yield _post(snapshot, stem, "results", snapshot.until, shared | results_values(snapshot))


def _post(
    snapshot: Snapshot, stem: str, kind: str, at: datetime, values: dict[str, object]
) -> tuple[Post, dict[str, object]]:
    """The opening paragraph is the post's excerpt on the blog's page, and its summary in the feed."""
    opening = Markup(" ".join(render(f"blog/{kind}_opening.md.j2", **values).split()))
    post = Post(
        slug=f"{stem}-{kind}",
        title=f"{kind.capitalize()}: {snapshot.campaign.title or snapshot.campaign.name}",
        published=at.astimezone(UTC),
        updated=snapshot.until.astimezone(UTC),
        summary=opening.unescape(),
    )
    return post, values | {"kind": kind, "opening": opening}
