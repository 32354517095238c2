"""What `merlin trial` does, without its words: start or resume a trial, and ask just enough to decide it."""

import shlex
from collections.abc import Collection, Mapping

from msgspec import Struct
from msgspec.structs import replace

from merlin_site.config.settings import Config
from merlin_site.decisions.comparison_wording import interval_text
from merlin_site.decisions.history import History
from merlin_site.decisions.role_limits import broken_by_model
from merlin_site.decisions.trials import Scorer, Trial, trial_answers, trials_of
from merlin_site.errors import RunError, UserError
from merlin_site.providers.kind import Connection
from merlin_site.results.archive import Observation
from merlin_site.results.records import Contest, Plan
from merlin_site.runner.job import do_jobs
from merlin_site.runner.journal import seal_abandoned
from merlin_site.runner.memory import weigh
from merlin_site.runner.planning import tests_by_key
from merlin_site.runner.run import Run
from merlin_site.runner.selection import provider_or_tag
from merlin_site.runner.session import Session
from merlin_site.runner.stored_grades import judge_stored, regrade_stored
from merlin_site.runner.trial_job import Standings, TrialJob, sides
from merlin_site.runner.trial_planning import (
    Seats,
    TrialRequest,
    asks,
    draw_contests,
    keys_of,
    seats_for,
    suites_for,
    trial_plan,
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


class TrialRun(Struct, frozen=True):
    trials: list[Trial]
    lost_provider: bool = False


def run_trial(config: Config, request: TrialRequest) -> TrialRun:
    seal_abandoned(config.results_dir)
    with Session(config, request.options) as session:
        if not request.resume:
            challenger = provider_or_tag(config, request.model or "")[0]
            return _start(session, challenger, seats_for(config, challenger, request), request.max_tests)
        plan, contests = _to_resume(config, request)
        if request.max_tests in (None, contests[0].max_tests):
            return _resume(session, plan, contests)
        # A plan never changes. A new one with the same terms reuses every answer, and so goes on from the same place.
        return _start(session, plan.challenger, [(c.role, c.terms) for c in contests], request.max_tests)


def _start(session: Session, challenger: str, seats: Seats, max_tests: int | None) -> TrialRun:
    names = dict.fromkeys([challenger, *(terms.provider for _, terms in seats)])
    providers = {name: provider_or_tag(session.config, name)[1] for name in names}
    contests, suites = draw_contests(session.config, seats, max_tests)
    session.connect({challenger: providers[challenger]})
    client = _reached(session, challenger)
    if limited := [c.terms for c in contests if c.terms.max_vram_gb and _may_fit(c, client)]:
        weigh(session, challenger, sorted({terms.context_tokens for terms in limited if terms.context_tokens}))
    fitting = [contest.terms.provider for contest in contests if _may_fit(contest, client, weighed=True)]
    session.connect({name: providers[name] for name in fitting})
    if len(fitting) == len(contests) and session.unavailable.keys() >= set(fitting):
        _reached(session, fitting[0])
    _regrade(session, suites, providers)
    history = History(session.config)
    plan = trial_plan(session, history, providers, contests, tests_by_key(suites))
    history.report_faults()
    if repeated := _repeated(history, plan):
        note(f"The stored answers give the same verdict as in {repeated[0].run}, so nothing was asked.")
        return TrialRun(repeated)
    return _fill(Run(session, plan, is_new=True), contests, suites)


def _may_fit(contest: Contest, client: Connection, *, weighed: bool = False) -> bool:
    """Until the model has been `weighed` by loading it, the size of its file decides nothing."""
    model = client.model if weighed else replace(client.model, size_bytes=None)
    return not broken_by_model(contest.terms, model, hosted=client.facts.hosted)


def _reached(session: Session, name: str) -> Connection:
    if name in session.unavailable:
        raise RunError(f"{name} cannot be tried: {session.unavailable[name]}")
    return session.clients[name]


def _repeated(history: History, plan: Plan) -> list[Trial] | None:
    """The challenger's last trial, if this plan would only say the same again."""
    trials = trials_of(history, plan)
    earlier = [old for old in history.trial_plans if old.challenger == plan.challenger]
    if not earlier or earlier[-1].contests != plan.contests or not all(trial.finished for trial in trials):
        return None
    before = trials_of(history, earlier[-1])
    said = [[(t.finished, t.verdict, t.reason, t.outcomes, t.price) for t in found] for found in (before, trials)]
    return before if said[0] == said[1] else None


def _to_resume(config: Config, request: TrialRequest) -> tuple[Plan, list[Contest]]:
    """The newest trial that the command line describes. With no model named, the newest that is unfinished."""
    history = History(config)
    challenger, incumbent = (name and provider_or_tag(config, name)[0] for name in (request.model, request.against))
    found = []
    for plan in reversed(history.trial_plans):
        contests = [
            contest
            for contest in plan.contests
            if challenger in (None, plan.challenger) and incumbent in (None, contest.terms.provider)
            if not request.roles or contest.role in request.roles
            if not request.suites or set(request.suites) == set(contest.terms.suites)
        ]
        if contests:
            if challenger or not all(trial.finished for trial in trials_of(history, plan)):
                return plan, contests
            found.append((plan, contests))
    if not found:
        raise UserError("--resume: no stored trial matches; leave out --resume to start one")
    return found[0]


def _resume(session: Session, plan: Plan, contests: list[Contest]) -> TrialRun:
    trials = _stored_trials(session, plan, contests)
    if not (unfinished := [contest for contest, trial in zip(contests, trials, strict=True) if not trial.finished]):
        note(f"The trial {plan.run} is finished, so nothing was asked.")
        return TrialRun(trials)
    suites = suites_for(session.config, [key for contest in unfinished for key in keys_of(contest)])
    if any(asks(keys_of(contest), tests_by_key(suites)) != contest.asks for contest in unfinished):
        again = "leave out --resume to start a new trial, which reuses the answers that still hold"
        raise UserError(f"{plan.run}: its tests have changed since it began; {again}")
    _regrade(session, suites, {plan.challenger, *(contest.terms.provider for contest in unfinished)}, plan.run)
    return _fill(Run(session, plan, is_new=False), contests, suites)


def _regrade(session: Session, suites: Mapping[str, Suite], providers: Collection[str], resumed: str = "") -> None:
    """Brings the stored answers up to today's checks and judges.

    One that a judge could not decide is tried again only in the `resumed` run, since the judge may have been down.
    """

    def wanted(seen: Observation) -> bool:
        is_undecided = seen.row.status == "ungraded" and not seen.row.awaits_judge
        return seen.result.provider in providers and (not is_undecided or seen.result.run == resumed)

    regrade_stored(session, suites, providers)
    judge_stored(session, suites, wanted)


def _stored_trials(session: Session, plan: Plan, contests: list[Contest]) -> list[Trial]:
    answers = trial_answers(History(session.config), plan)
    return [Scorer(plan, contest, answers).trial() for contest in contests]


def _fill(run: Run, contests: list[Contest], suites: Mapping[str, Suite]) -> TrialRun:
    plan, lost_judge = run.plan, False
    stored = trial_answers(History(run.session.config), plan)
    standings = Standings(plan, contests, stored)
    for scorer in standings.open():
        terms, most = scorer.contest.terms, units.plural(len(scorer.order), "test")
        tests = f"at most {most} of {', '.join(terms.suites)}"
        note(f"{_title(scorer)}{scorer.challenger} against {terms.provider}, on {tests}.")
    with run.filling(shlex.join(["merlin", "trial", plan.challenger, "--resume"])):
        for name in dict.fromkeys(name for scorer in standings.open() for name in sides(scorer)):
            run.admit(name, [SetUp.of(seen.result) for seen in stored.values() if seen.result.provider == name])
        lost_judge = not _ask_batches(run, standings, suites)
    return TrialRun(_stored_trials(run.session, plan, contests), bool(run.skipped) or lost_judge)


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
