"""What `merlin trial` does, without its words: each model takes its turn, and one that fails stops no other."""

import contextlib
import time
from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from merlin_site.config.settings import FILE, Config
from merlin_site.decisions.history import History
from merlin_site.decisions.role_trials import Seats
from merlin_site.decisions.trial_wording import sentence
from merlin_site.decisions.trials import Trial, trials_of
from merlin_site.errors import RunError, UserError
from merlin_site.results.layout import new_run_id
from merlin_site.results.plans import Contest, Night, Plan
from merlin_site.results.records import now
from merlin_site.runner.journal import seal_abandoned
from merlin_site.runner.pacing import StoppedError
from merlin_site.runner.selection import provider_or_tag
from merlin_site.runner.session import Session
from merlin_site.runner.trial_disk import Disk, Pulled
from merlin_site.runner.trial_planning import TrialRequest, seats_for
from merlin_site.runner.trial_turn import Field, Turn
from merlin_site.system.files import path_id, state_dir, write_atomically
from merlin_site.text import units
from merlin_site.text.terminal import note


class TrialRun(Struct, frozen=True):
    trials: list[Trial]
    """Every meeting of the models, oldest first for each model and role."""
    lost: dict[str, str]
    """Why each of these providers could not be asked."""
    is_night: bool = False


class _Memo(Struct, frozen=True):
    """What this machine knows of a project's last night. It is written before any model is pulled."""

    night: Night
    pull: bool = False
    pulled: list[Pulled] = []


def run_trials(config: Config, request: TrialRequest) -> TrialRun:
    seal_abandoned(config.results_dir)
    request = replace(request, models=_named(config, request.models))
    memo = _night_to_resume(config, request) if request.resume else None
    if memo:
        night, options = memo.night, replace(request.options, pull=request.options.pull or memo.pull)
        request = replace(request, models=night.models, roles=night.roles, against=night.against, suites=night.suites)
        request = replace(request, max_tests=request.max_tests or night.max_tests, options=options)
        field = Field(config, request, seats_for(config, request), rechecks=request.max_tests != night.max_tests)
        return _hold_night(field, memo)
    if len(request.models) == 1 or (request.resume and not request.models):
        return _try_one(config, request)
    if not request.models and not config.team.candidates:
        raise UserError(f'name a model, as in "merlin trial qwen3:4b", or list [merlin.team] candidates in {FILE}')
    rechecks = bool(request.models)
    request = replace(request, models=request.models or _named(config, config.team.candidates))
    field = Field(config, request, seats_for(config, request), rechecks=rechecks)
    if not (models := request.models if rechecks else field.waiting()):
        note("Every candidate has a current verdict, so nothing was asked.")
        return TrialRun([], {}, is_night=True)
    night = Night(
        id=new_run_id(started_at := now(), "night"),
        started_at=started_at,
        models=models,
        roles=request.roles,
        against=request.against,
        suites=request.suites,
        max_tests=request.max_tests,
    )
    return _hold_night(field, _Memo(night, request.options.pull))


def _named(config: Config, models: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(provider_or_tag(config, model)[0] for model in config.expanded(models)))


def _try_one(config: Config, request: TrialRequest) -> TrialRun:
    stopped = _trial_to_resume(History(config), request) if request.resume else None
    if request.resume and not stopped:
        raise UserError("--resume: no stored trial matches; leave out --resume to start one")
    if stopped:
        seats: Seats = [(contest.role, contest.terms) for contest in stopped[1]]
        max_tests = request.max_tests or stopped[1][0].max_tests
        # A plan never changes. A new one with more tests reuses every answer, and so goes on from the same place.
        request = replace(request, models=(stopped[0].challenger,), max_tests=max_tests)
        stopped = stopped if max_tests == stopped[1][0].max_tests else None
    else:
        seats = seats_for(config, request)
    field = Field(config, request, seats, rechecks=not stopped)
    with _until_deadline(), Session(config, request.options) as session:
        Turn(session, field, request.models[0], Disk([], lambda: None)).take(stopped)
    return TrialRun(field.trials(request.models), field.lost)


def _hold_night(field: Field, memo: _Memo) -> TrialRun:
    config, request, night = field.config, field.request, memo.night

    def remember() -> None:
        write_atomically(_memo_file(config), msgspec.json.encode(memo))

    models = night.models if field.rechecks else tuple(name for name in field.waiting() if name in night.models)
    remember()
    disk, started, done = Disk(memo.pulled, remember), time.monotonic(), 0
    try:
        with _until_deadline():
            for name in models:
                left_ms = 1000 * (time.monotonic() - started) * (len(models) - done) / max(1, done)
                time_left = f" The night has about {units.duration(left_ms)} left." if done else ""
                note(f"Model {done + 1} of {len(models)}: {name}.{time_left}")
                # A session for each turn, so that a server which merlin starts for one model ends with that turn.
                with Session(config, request.options) as session:
                    _take_turn(Turn(session, field, name, disk, night))
                    if session.stop.is_set():
                        break
                done += 1
    finally:
        if left := models[done:]:
            note(f"Still to try: {units.listed(left, 10)}. Go on with: merlin trial --resume")
    return TrialRun(field.trials(night.models), field.lost, is_night=True)


def _take_turn(turn: Turn) -> None:
    request, stopped = turn.field.request, None
    if request.resume and not turn.field.rechecks:
        history = History(turn.field.config)
        stopped = _trial_to_resume(history, replace(request, models=(turn.name,)))
        if stopped and (stopped[0].night != turn.night or _is_finished(history, stopped[0])):
            stopped = None
    try:
        turn.take(stopped)
    except RunError as error:
        turn.give_up(str(error).removeprefix(f"{turn.name} cannot be tried: "))
    for (_, name, _), trial in turn.field.held.items():
        if name == turn.name and trial.has_begun:
            note(sentence(trial, in_full=False))


@contextlib.contextmanager
def _until_deadline() -> Iterator[None]:
    """For time that runs out while no test is being asked, as in a download."""
    try:
        yield
    except StoppedError:
        note("Stopped: the time is up.")


def _memo_file(config: Config) -> Path:
    return state_dir() / "nights" / f"{path_id(config.results_dir)}.json"


def _night_to_resume(config: Config, request: TrialRequest) -> _Memo | None:
    """The last night, unless the command line describes something else, or a later trial is unfinished."""
    history = History(config)
    memos = [_Memo(plan.night) for plan in history.trial_plans if plan.night]
    with contextlib.suppress(OSError, msgspec.DecodeError):  # Without the file, merlin only deletes less.
        memos.insert(0, msgspec.json.decode(_memo_file(config).read_bytes(), type=_Memo))
    if len(request.models) == 1 or not (memo := max(memos, key=lambda memo: memo.night.started_at, default=None)):
        return None
    night = memo.night
    given = [(request.models, night.models), (request.roles, night.roles), (request.suites, night.suites)]
    if any(ours and set(ours) != set(its) for ours, its in given) or request.against not in (None, night.against):
        return None
    later = (plan for plan in history.trial_plans if plan.started_at > night.started_at and not plan.night)
    return memo if request.models or all(_is_finished(history, plan) for plan in later) else None


def _trial_to_resume(history: History, request: TrialRequest) -> tuple[Plan, list[Contest]] | None:
    """The newest trial that the command line describes. With no model named, the newest that is unfinished."""
    incumbent = request.against and provider_or_tag(history.config, request.against)[0]
    found = []
    for plan in reversed(history.trial_plans):
        contests = [
            contest
            for contest in plan.contests
            if request.models in ((), (plan.challenger,)) and incumbent in (None, contest.terms.provider)
            if not request.roles or contest.role in request.roles
            if not request.suites or set(request.suites) == set(contest.terms.suites)
        ]
        if contests:
            if request.models or not _is_finished(history, plan):
                return plan, contests
            found.append((plan, contests))
    return next(iter(found), None)


def _is_finished(history: History, plan: Plan) -> bool:
    return all(trial.finished for trial in trials_of(history, plan))
