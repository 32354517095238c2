"""The two posts of a campaign's run: its kickoff and, once it has ended, its results."""

from collections.abc import Mapping
from datetime import UTC, datetime
from functools import partial
from importlib.metadata import version

import msgspec
from markupsafe import Markup

from merlin_site.config.settings import Config
from merlin_site.reports.templating import minute, render, run_name
from merlin_site.results.archive import Archive
from merlin_site.scores.setups import by_file
from merlin_site.site.blog.feed import Post
from merlin_site.site.blog.findings import results_values
from merlin_site.site.blog.kickoff import kickoff_values
from merlin_site.site.blog.progress import Progress
from merlin_site.site.blog.snapshot import Snapshot
from merlin_site.site.hiding import without_hidden
from merlin_site.site.labels import Labels

Written = list[tuple[Post, str]]
"""Posts, each with its Markdown."""


def campaign_posts(
    archive: Archive, snapshot: Snapshot, config: Config, remarks: Mapping[str, str], advice: Markup
) -> Written:
    """They are kept in the archive's index, since they seldom change and their charts are slow to draw."""
    rows = [
        [(file[0].result, [seen.row for seen in file]) for file in by_file(observations)]
        for observations in (snapshot.own, snapshot.earlier)
    ]
    # The clock matters only through the run's state, as when a run comes to count as abandoned.
    rest = [snapshot.plan, snapshot.outlines, snapshot.skips, snapshot.until, snapshot.status.state]
    basis = [rows, rest, ascii(config), remarks, str(advice), version("vl-convert-python")]
    stored = archive.remembered(
        f"posts of {snapshot.plan.run!a}",
        [],
        msgspec.json.encode(basis),
        lambda: msgspec.json.encode(_write(snapshot, config, remarks, advice)),
    )
    return msgspec.json.decode(stored, type=Written)


def _write(snapshot: Snapshot, config: Config, remarks: Mapping[str, str], advice: Markup) -> Written:
    plan, campaign = snapshot.plan, snapshot.campaign
    providers = [Progress(snapshot, name) for name in plan.providers]
    finished, labels = snapshot.status.state == "ended", Labels(config)
    stem, begun = run_name(plan.run), minute(plan.started_at).removesuffix(" UTC")
    shared = {
        "snapshot": snapshot,
        "plan": plan,
        "providers": providers,
        "finished": finished,
        "stem": stem,
        "labels": labels,
        "advice": advice,
        "machines": list({seen.result.machine.name.casefold(): seen.result.machine for seen in snapshot.own}.values()),
        "public": partial(without_hidden, config=config),
    }

    def written(kind: str, at: datetime, values: dict[str, object]) -> tuple[Post, str]:
        # The opening paragraph is the post's excerpt on the blog's page, and its summary in the feed.
        opening = Markup(" ".join(render(f"blog/{kind}_opening.md.j2", **values).split()))
        post = Post(
            slug=f"{stem}-{kind}",
            title=f"{kind.capitalize()}: {campaign.title or campaign.name} ({begun})",
            published=at.astimezone(UTC),
            updated=snapshot.until.astimezone(UTC),
            summary=opening.unescape(),
        )
        remark = Markup(remarks.get(post.slug, ""))
        return post, render("blog/post.md.j2", post=post, remarks=remark, kind=kind, opening=opening, **values)

    posts = [written("kickoff", plan.started_at, shared | kickoff_values(snapshot, providers))]
    if finished:
        posts.append(written("results", snapshot.until, shared | results_values(snapshot, labels)))
    return posts
