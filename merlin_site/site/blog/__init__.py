"""The blog: two posts for each run of a campaign, one for each night or lone trial, the owner's own, and a feed."""

from pathlib import Path

from markupsafe import Markup
from mkdocs.utils import is_markdown_file

from merlin_site.decisions.history import History
from merlin_site.errors import UserError, suggest
from merlin_site.reports.templating import minute, render, run_name
from merlin_site.site.blog.advice import Adviser
from merlin_site.site.blog.campaigns import campaign_posts
from merlin_site.site.blog.feed import feed, hand_written, read_source, source_name
from merlin_site.site.blog.snapshot import snapshots
from merlin_site.site.blog.trials import trial_posts
from merlin_site.site.labels import Labels
from merlin_site.text.terminal import note

_HELD_BACK = "---\ndate: 2000-01-01\ndraft: true\n---\n"
"""Takes the place of a draft, or of a post whose date has not come, so that MkDocs leaves it out too."""


def blog_files(history: History, docs: Path, *, drafts: bool = False) -> dict[str, str]:
    """Text by path under `docs`, the folder that already holds the owner's posts and commentary."""
    config, archive, now = history.config, history.archive, history.now
    commentary = {path.stem: path for path in sorted((docs / "blog/commentary").glob("*.md"))}
    files, posts, labels = {}, {}, Labels(config)
    adviser = Adviser(history, labels)
    for snapshot in snapshots(history):
        stem = run_name(snapshot.plan.run)
        remarks = {slug: read_source(docs, path).strip() for slug, path in commentary.items() if slug.startswith(stem)}
        advice = adviser.after_campaign(snapshot.plan, snapshot.until) if snapshot.status.state == "ended" else Markup()
        for post, text in campaign_posts(archive, snapshot, config, remarks, advice):
            posts[post.slug], files[f"blog/posts/{post.slug}.md"] = post, text
    for post, values in trial_posts(history, labels):
        remark = read_source(docs, commentary[post.slug]).strip() if post.slug in commentary else ""
        text = render(
            "blog/post.md.j2", post=post, remarks=Markup(remark), labels=labels, opening=post.summary, **values
        )
        posts[post.slug], files[f"blog/posts/{post.slug}.md"] = post, text
    for slug in sorted(commentary.keys() - posts.keys()):
        note(f"{source_name(docs, commentary[slug])}: left out, as no post has this name; {suggest(slug, posts)}")
    for path in sorted((docs / "blog/posts").rglob("[!.]*")):
        if not is_markdown_file(path.name):
            continue
        page = path.relative_to(docs).as_posix()
        files[page] = _HELD_BACK
        if written := hand_written(docs, path, drafts=drafts):
            post, text = written
            if post.slug in posts or post.slug == "index":
                raise UserError(f'{source_name(docs, path)}: the page "{post.slug}" is taken; give it another "slug:"')
            if post.published > now and not drafts:
                note(f"{source_name(docs, path)}: left out until its date, {minute(post.published)}")
            else:
                posts[post.slug], files[page] = post, text
    return files | {"blog/feed.xml": feed(config.site, list(posts.values()))}
