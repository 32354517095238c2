"""A post for each night of trials, and one for each verdict of a trial that had a single model."""

from collections.abc import Iterator, Sequence
from datetime import UTC
from functools import partial

from markupsafe import Markup

from merlin_site.decisions import trial_wording
from merlin_site.decisions.history import History
from merlin_site.decisions.nights import NightReport, night_report
from merlin_site.decisions.trials import Trial
from merlin_site.reports.roster import Morning, morning
from merlin_site.reports.templating import escape, post_slug, run_name
from merlin_site.site import charts
from merlin_site.site.blog.feed import Post
from merlin_site.site.hiding import without_hidden
from merlin_site.site.labels import Labels

_MOST_CHARTS = 20
"""Only the newest trials have a chart of their course, since it takes longer than all the rest of a post."""
_MOST_DRAWN = 150
"""Of a trial's steps. A chart has no room to show more."""

Values = dict[str, object]


def trial_posts(history: History, labels: Labels) -> Iterator[tuple[Post, Values]]:
    """Each post, with the values for its template."""
    trials, plans = history.trials(), {plan.run: plan for plan in history.trial_plans}
    for night in {plan.night.id: plan.night for plan in plans.values() if plan.night}.values():
        yield _night_post(history, night_report(history, night, trials), labels)
    for age, trial in enumerate(reversed(trials)):
        if not trial.night:
            post, values = _verdict_post(history, trial, labels)
            chart = _chart(trial) if age < _MOST_CHARTS and trial.tests > 1 else None
            yield post, values | {"plan": plans[trial.run], "chart": chart}


def _night_post(history: History, report: NightReport, labels: Labels) -> tuple[Post, Values]:
    trials = [trial for found in report.rounds for trial in found.trials]
    at = max([report.plans[-1].started_at, *(trial.ended_at for trial in trials)]).astimezone(UTC)
    title = f"A night of trials: {labels.within(report.headline)}"
    opening = " ".join(labels.within(found.sentence) for found in report.rounds) or "No model could be tried."
    return Post(slug=run_name(report.night.id), title=title, published=at, updated=at, summary=opening), {
        "kind": "night",
        "opening": escape(opening),
        "report": report,
        "morning": _standing_advice(history, trials, labels),
        "public": partial(without_hidden, config=history.config),
    }


def _verdict_post(history: History, trial: Trial, labels: Labels) -> tuple[Post, Values]:
    title, opening = labels.within(trial_wording.headline(trial)), labels.within(trial_wording.finding(trial))
    at = trial.ended_at.astimezone(UTC)
    post = Post(slug=post_slug(trial), title=title, published=at, updated=at, summary=opening)
    advice = _standing_advice(history, [trial], labels)
    return post, {"kind": "trial", "opening": escape(opening), "trial": trial, "morning": advice}


def _standing_advice(history: History, trials: Sequence[Trial], labels: Labels) -> Morning | None:
    """What `merlin roster` says today, for the roles whose newest trial is one of these and still counts.

    An older post gives no advice, so that nobody follows a command that has been overtaken.
    """
    held = {(trial.run, trial.role) for trial in trials}
    newest = (ladder.trials[0] for ladder in history.ladders().values() if ladder.trials)
    roles = [trial.role for trial in newest if trial.role and (trial.run, trial.role) in held and not trial.outdated]
    return morning(history, roles, labels.within) if roles else None


def _chart(trial: Trial) -> Markup:
    course = trial.course()
    stride = len(course) // _MOST_DRAWN + 1
    drawn = reversed(course[::-stride])  # Counted from the end, so that the last step is drawn.
    tolerance = trial.terms.tolerate_points if trial.price.saves else None
    return charts.narrowing(drawn, [trial.terms.margin_points, *([-tolerance] if tolerance else [])])
