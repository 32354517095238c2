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
from merlin_site.decisions.trial_wording import sentence
from merlin_site.decisions.trials import trials_of
from merlin_site.errors import RunError, UserError
from merlin_site.results.layout import new_run_id
from merlin_site.results.plans import Contest, Night, Plan
from merlin_site.results.records import now
from merlin_site.runner.journal import seal_abandoned
from merlin_site.runner.pacing import StoppedError
from merlin_site.runner.selection import provider_or_tag
from merlin_site.runner.session import Session
from merlin_site.runner.trial_disk import Disk, Pulled
from merlin_site.runner.trial_planning import TrialRequest
from merlin_site.runner.trial_turn import Field, Turn
from merlin_site.system.files import path_id, state_dir, write_atomically
from merlin_site.text import units
from merlin_site.text.terminal import note


class _Memo(Struct, frozen=True):
    """What this machine knows of a project's last night. It is written before any model is pulled."""

    night: Night
    pull: bool = False
    pulled: list[Pulled] = []
    rechecks: bool = False
    """Each model's stored verdicts are gone over again, as they are when the command line names the models."""


def run_trials(config: Config, request: TrialRequest) -> Field:
    seal_abandoned(config.results_dir)
    request = replace(request, models=_named(config, request.models))
    if request.resume and (memo := _night_to_resume(config, request)):
        return _resume_night(config, request, memo)
    if len(request.models) == 1 or (request.resume and not request.models):
        return _try_one(config, request)
    if not (models := request.models or _named(config, config.team.candidates)):
        raise UserError(f'name a model, as in "merlin trial qwen3:4b", or list [merlin.team] candidates in {FILE}')
    field = Field(config, replace(request, models=models))
    night = field.night = Night(
        id=new_run_id(started_at := now(), "night"),
        started_at=started_at,
        models=request.models or field.waiting(),
        roles=request.roles,
        against=request.against,
        suites=request.suites,
        max_tests=request.max_tests,
    )
    if night.models:
        _hold_night(field, _Memo(night, request.options.pull, rechecks=bool(request.models)))
    else:
        note("Every candidate has a current verdict, so nothing was asked.")
    return field


def _named(config: Config, models: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(provider_or_tag(config, model)[0] for model in config.expanded(models)))


def _try_one(config: Config, request: TrialRequest) -> Field:
    seats, stopped = None, None
    if request.resume:
        plan, contests = stopped = _trial_to_resume(History(config), request)
        seats = [(contest.role, contest.terms) for contest in contests]
        request = replace(request, models=(plan.challenger,), max_tests=request.max_tests or contests[0].max_tests)
        # A plan never changes. A new one with more tests reuses every answer, and so goes on from the same place.
        if request.max_tests != contests[0].max_tests:
            stopped = None
    field = Field(config, request, seats)
    with _until_deadline(), Session(config, request.options) as session:
        turn = Turn(session, field, request.models[0])
        if stopped:
            turn.resume(*stopped)
        turn.take(rechecks=not stopped)
    return field


def _resume_night(config: Config, request: TrialRequest, memo: _Memo) -> Field:
    if request.max_tests not in (None, memo.night.max_tests):
        memo = replace(memo, night=replace(memo.night, max_tests=request.max_tests), rechecks=True)
    night = memo.night
    as_begun = TrialRequest(
        models=night.models,
        roles=night.roles,
        against=night.against,
        suites=night.suites,
        max_tests=night.max_tests,
        options=replace(request.options, pull=request.options.pull or memo.pull),
    )
    field = Field(config, as_begun)
    field.night = night
    _hold_night(field, memo)
    return field


def _hold_night(field: Field, memo: _Memo) -> None:
    config, history = field.config, History(field.config)

    def remember() -> None:
        write_atomically(_memo_file(config), msgspec.json.encode(memo))

    remember()
    field.disk = Disk(memo.pulled, remember)
    newest = {plan.challenger: plan for plan in history.trial_plans if plan.contests}
    begun = {name: plan for name, plan in newest.items() if plan.night == memo.night}
    stopped = {name: plan for name, plan in begun.items() if not _is_finished(history, plan)}
    rechecked = [name for name in memo.night.models if memo.rechecks and name not in begun]
    waiting = field.waiting()
    models = [name for name in memo.night.models if name in rechecked or name in waiting]
    started, done, first_turns = time.monotonic(), 0, len(models)
    try:
        with _until_deadline():
            for name in models:
                left_ms = 1000 * (time.monotonic() - started) * (len(models) - done) / max(1, done)
                time_left = f" The night has about {units.duration(left_ms)} left." if done else ""
                note(f"Model {done + 1} of {len(models)}: {name}.{time_left}")
                # A session for each turn, so that a server which merlin starts for one model ends with that turn.
                with Session(config, field.request.options) as session:
                    _take_turn(session, field, name, stopped.pop(name, None), rechecks=name in rechecked)
                    if session.stop.is_set():
                        break
                done += 1
                if done == first_turns:  # A winner that a later one has passed, without meeting it, gets another turn.
                    models.extend(passed for passed in field.waiting() if passed in memo.night.models)
    finally:
        if left := models[done:]:
            note(f"Still to try: {units.listed(left, 10)}. Go on with: merlin trial --resume")


def _take_turn(session: Session, field: Field, name: str, stopped: Plan | None, *, rechecks: bool) -> None:
    turn = Turn(session, field, name)
    try:
        if stopped:
            turn.resume(stopped, stopped.contests)
        turn.take(rechecks=rechecks)
    except StoppedError:
        raise  # The deadline is no fault of the model's.
    except RunError as error:
        turn.give_up(str(error).removeprefix(f"{name} cannot be tried: "))
    for trial in field.held.values():
        if trial.challenger == name and trial.has_begun:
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
    memos = [_Memo(plan.night) for plan in reversed(history.trial_plans) if plan.night]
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


def _trial_to_resume(history: History, request: TrialRequest) -> tuple[Plan, list[Contest]]:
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
    if not found:
        raise UserError("--resume: no stored trial matches; leave out --resume to start one")
    return found[0]


def _is_finished(history: History, plan: Plan) -> bool:
    return all(trial.finished for trial in trials_of(history, plan))
