"""A post for each verdict of a trial."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC

from markupsafe import Markup

from merlin_site.decisions import comparison_wording, trial_wording
from merlin_site.decisions.trials import GroupResult, Trial, trials_of
from merlin_site.reports.templating import escape, post_slug
from merlin_site.results.records import Plan
from merlin_site.scores.answers import AnswerLog
from merlin_site.site import charts
from merlin_site.site.blog.feed import Post

_MOST_DRAWN = 150
"""Of a trial's steps. A chart has no room to show more."""


def trial_posts(log: AnswerLog) -> Iterator[tuple[Post, dict[str, object]]]:
    """Each post, with the values for its template."""
    for plan in log.trial_plans:
        yield from (_post(plan, trial) for trial in trials_of(log, plan) if trial.has_begun)


def _post(plan: Plan, trial: Trial) -> tuple[Post, dict[str, object]]:
    title = trial_wording.headline(trial)
    finding = trial_wording.sentence(trial).removeprefix(f"{title}: ")
    opening, at = finding[0].upper() + finding[1:], trial.ended_at.astimezone(UTC)
    families: dict[tuple[str, str], list[GroupResult]] = defaultdict(list)
    for group in trial.groups:
        families[group.suite, group.family].append(group)
    return Post(slug=post_slug(trial), title=title, published=at, updated=at, summary=opening), {
        "kind": "trial",
        "opening": escape(opening),
        "plan": plan,
        "trial": trial,
        "chart": _chart(trial) if trial.tests > 1 else None,
        "families": families,
        "levels": sorted({group.level for group in trial.groups if group.level}),
        "show_command": trial_wording.show_command(trial),
        "wording": comparison_wording,
    }


def _chart(trial: Trial) -> Markup:
    course = trial.course()
    stride = len(course) // _MOST_DRAWN + 1
    drawn = reversed(course[::-stride])  # Counted from the end, so that the last step is drawn.
    tolerance = trial.terms.tolerate_points if trial.price.saves else None
    return charts.narrowing(drawn, [trial.terms.margin_points, *([-tolerance] if tolerance else [])])
