"""Fills the plan of one trial, new or resumed, and asks just enough to decide it."""

import shlex
from collections.abc import Collection, Mapping, Sequence

from msgspec import Struct

from merlin_site.decisions.comparison_wording import interval_text
from merlin_site.decisions.history import History
from merlin_site.decisions.trials import Scorer, Trial, trial_answers, trials_of
from merlin_site.errors import UserError
from merlin_site.results.archive import Observation
from merlin_site.results.plans import Contest, Plan
from merlin_site.runner.job import do_jobs
from merlin_site.runner.planning import tests_by_key
from merlin_site.runner.run import Run
from merlin_site.runner.session import Session
from merlin_site.runner.stored_grades import judge_stored, regrade_stored
from merlin_site.runner.trial_job import Standings, TrialJob, sides
from merlin_site.runner.trial_planning import (
    asks,
    keys_of,
    suites_for,
)
from merlin_site.scores.setups import SetUp
from merlin_site.suites.records import Suite
from merlin_site.text import units
from merlin_site.text.terminal import note

_FIRST_BATCH = 16
_GROWTH = 1.5
"""Of the tests asked, from batch to batch. 600 tests then take ten swaps of model."""
_CLOSE_POINTS, _CLOSE_GROWTH = 1, 1.15
"""The model that goes first answers its whole batch, so a batch is kept small when a few tests may decide."""


class Meeting(Struct, frozen=True):
    """What came of one plan."""

    trials: list[Trial]
    lost: dict[str, str] = {}
    """Why each of these providers could no longer be asked."""


def hold(session: Session, history: History, plan: Plan, suites: Mapping[str, Suite]) -> Meeting:
    """A new plan is not stored if it would only say the same as the challenger's last trials."""
    earlier = [old for old in history.trial_plans if old.challenger == plan.challenger]
    stored = [pair for old in reversed(earlier) for pair in zip(old.contests, trials_of(history, old), strict=True)]
    repeated = []
    for contest, trial in zip(plan.contests, _stored_trials(history, plan, plan.contests), strict=True):
        before = next((found for met, found in stored if met == contest), None)
        if not before or not trial.finished or _said(before) != _said(trial):
            return _fill(Run(session, plan, is_new=True), plan.contests, suites)
        repeated.append(before)
    note(f"The stored answers give the same verdict as in {repeated[0].run}, so nothing was asked.")
    return Meeting(repeated)


def _said(trial: Trial) -> tuple[object, ...]:
    return trial.finished, trial.verdict, trial.reason, trial.outcomes, trial.price


def resume(session: Session, plan: Plan, contests: list[Contest]) -> Meeting:
    trials = _stored_trials(History(session.config), plan, contests)
    if not (unfinished := [contest for contest, trial in zip(contests, trials, strict=True) if not trial.finished]):
        note(f"The trial {plan.run} is finished, so nothing was asked.")
        return Meeting(trials)
    suites = suites_for(session.config, [key for contest in unfinished for key in keys_of(contest)])
    if any(asks(keys_of(contest), tests_by_key(suites)) != contest.asks for contest in unfinished):
        again = "leave out --resume to start a new trial, which reuses the answers that still hold"
        raise UserError(f"{plan.run}: its tests have changed since it began; {again}")
    regrade(session, suites, {plan.challenger, *(contest.opponent for contest in unfinished)}, plan.run)
    return _fill(Run(session, plan, is_new=False), contests, suites)


def regrade(session: Session, suites: Mapping[str, Suite], providers: Collection[str], resumed: str = "") -> None:
    """Brings the stored answers up to today's checks and judges.

    One that a judge could not decide is tried again only in the `resumed` run, since the judge may have been down.
    """

    def wanted(seen: Observation) -> bool:
        is_undecided = seen.row.status == "ungraded" and not seen.row.awaits_judge
        return seen.result.provider in providers and (not is_undecided or seen.result.run == resumed)

    regrade_stored(session, suites, providers)
    judge_stored(session, suites, wanted)


def _stored_trials(history: History, plan: Plan, contests: Sequence[Contest]) -> list[Trial]:
    answers = trial_answers(history, plan)
    return [Scorer(plan, contest, answers).trial() for contest in contests]


def _fill(run: Run, contests: Sequence[Contest], suites: Mapping[str, Suite]) -> Meeting:
    plan, lost_judge = run.plan, False
    stored = trial_answers(History(run.session.config), plan)
    standings = Standings(plan, contests, stored)
    for scorer in standings.open():
        terms, most = scorer.contest.terms, units.plural(len(scorer.order), "test")
        tests = f"at most {most} of {', '.join(terms.suites)}"
        note(f"{_title(scorer)}{scorer.challenger} against {scorer.contest.opponent}, on {tests}.")
    with run.filling(shlex.join(["merlin", "trial", *([] if plan.night else [plan.challenger]), "--resume"])):
        for name in dict.fromkeys(name for scorer in standings.open() for name in sides(scorer)):
            run.admit(name, [SetUp.of(seen.result) for seen in stored.values() if seen.result.provider == name])
        lost_judge = not _ask_batches(run, standings, suites)
    lost = run.skipped | ({"The judge": "it gave no verdict"} if lost_judge else {})
    return Meeting(_stored_trials(History(run.session.config), plan, contests), lost)


def _ask_batches(run: Run, standings: Standings, suites: Mapping[str, Suite]) -> bool:
    """The batches grow, and the models take turns as A B B A. False if it ended because a judge was lost."""
    turns, reach, tests = list(run.plan.providers), _FIRST_BATCH, tests_by_key(suites)
    standings.withdraw(run.skipped)
    while any(standings.unasked(name, len(tests)) for name in turns):
        before = {scorer: scorer.position for scorer in standings.open()}
        for name in turns:
            if items := standings.unasked(name, reach):
                do_jobs(run, [TrialJob(run, name, items, tests, standings)])
                standings.withdraw(run.skipped)
        if standings.awaiting_judge and not _judge(run, standings, suites):
            return False
        moved = [scorer for scorer, position in before.items() if scorer.position > position]
        for scorer in moved:
            note(_standing(scorer))
        if moved:
            turns.reverse()
        growth = _CLOSE_GROWTH if all(map(_is_close, standings.open())) else _GROWTH
        reach = max(reach + _FIRST_BATCH, int(reach * growth))
    return True


def _judge(run: Run, standings: Standings, suites: Mapping[str, Suite]) -> bool:
    """Has the judges grade this round's replies. False if one was not heard."""
    session, plan = run.session, run.plan
    heard = judge_stored(session, suites, lambda seen: seen.result.run == plan.run and seen.row.awaits_judge)
    session.raise_if_stopped()
    for key, seen in trial_answers(History(session.config), plan).items():
        if key in standings.awaiting_judge:
            standings.add(seen)
    return heard


def _is_close(scorer: Scorer) -> bool:
    """Whether a bound of the interval has nearly reached the lead at which it gives `swap` or `keep`."""
    low, high = scorer.interval
    return min(abs(low), abs(high - scorer.contest.terms.margin_points)) < _CLOSE_POINTS


def _title(scorer: Scorer) -> str:
    return f"{scorer.contest.role}: " if scorer.contest.role else ""


def _standing(scorer: Scorer) -> str:
    counts, bounds = scorer.counts, interval_text(*scorer.interval)
    record = f"{counts.wins} won and {counts.losses} lost of {units.plural(counts.tests, 'test')}"
    return f"{_title(scorer)}{record}, so the lead is {bounds} points."
