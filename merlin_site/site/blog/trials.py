"""A post for each night of trials, and one for each verdict of a trial that had a single model."""

from collections.abc import Iterator
from datetime import UTC
from functools import partial

from markupsafe import Markup

from merlin_site.decisions import trial_wording
from merlin_site.decisions.history import History
from merlin_site.decisions.nights import night_report
from merlin_site.decisions.trials import Trial
from merlin_site.reports.templating import post_slug, run_name
from merlin_site.site import charts
from merlin_site.site.blog.advice import Adviser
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
    adviser = Adviser(history, labels)
    for night in {plan.night.id: plan.night for plan in reversed(plans.values()) if plan.night}.values():
        report = night_report(history, night, trials)
        held = [trial for found in report.rounds for trial in found.trials]
        at = max([report.plans[-1].started_at, *(trial.ended_at for trial in held)]).astimezone(UTC)
        title = f"A night of trials: {labels.within(report.headline)}"
        opening = " ".join(labels.within(found.sentence) for found in report.rounds) or "No model could be tried."
        post = Post(slug=run_name(night.id), title=title, published=at, updated=at, summary=opening)
        advice, public = (
            adviser.after_trials(report.plans[-1], at, held),
            partial(without_hidden, config=history.config),
        )
        yield post, {"kind": "night", "report": report, "advice": advice, "public": public}
    for age, trial in enumerate(reversed(trials)):
        if not trial.night:
            title, opening = labels.within(trial_wording.headline(trial)), labels.within(trial_wording.finding(trial))
            plan, at = plans[trial.run], trial.ended_at.astimezone(UTC)
            post = Post(slug=post_slug(trial), title=title, published=at, updated=at, summary=opening)
            chart = _chart(trial) if age < _MOST_CHARTS and trial.tests > 1 else None
            advice = adviser.after_trials(plan, at, [trial])
            yield post, {"kind": "trial", "trial": trial, "plan": plan, "chart": chart, "advice": advice}


def _chart(trial: Trial) -> Markup:
    course = trial.course()
    stride = len(course) // _MOST_DRAWN + 1
    drawn = reversed(course[::-stride])  # Counted from the end, so that the last step is drawn.
    tolerance = trial.terms.tolerate_points if trial.price.saves else None
    return charts.narrowing(drawn, [trial.terms.margin_points, *([-tolerance] if tolerance else [])])
