"""One challenger's turn: it is pulled, weighed, and meets whomever each role's ladder names."""

import shlex
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property

from msgspec.structs import replace

from merlin_site.config.settings import Config, Provider
from merlin_site.decisions.history import History
from merlin_site.decisions.ladder import Ladder, Reviewed, climb
from merlin_site.decisions.role_limits import broken_by_model
from merlin_site.decisions.role_trials import Seats, ladders
from merlin_site.decisions.trials import Scorer, Trial, trial_answers, trials_of
from merlin_site.errors import RunError, UserError
from merlin_site.providers.probe import configured_model
from merlin_site.results.archive import Observation
from merlin_site.results.plans import Contest, Night, Plan, PlannedRole
from merlin_site.runner.journal import seal_abandoned
from merlin_site.runner.memory import weigh
from merlin_site.runner.pacing import turn_on
from merlin_site.runner.planning import empty_plan, tests_by_key
from merlin_site.runner.run import Run
from merlin_site.runner.selection import provider_or_tag
from merlin_site.runner.session import Session
from merlin_site.runner.stored_grades import judge_stored, regrade_stored
from merlin_site.runner.trial_batches import Meeting
from merlin_site.runner.trial_disk import Disk, InUse, TooLargeError, is_missing
from merlin_site.runner.trial_planning import (
    TrialRequest,
    asks,
    draw_contests,
    keys_of,
    seats_for,
    suites_for,
    trial_plan,
)
from merlin_site.scores.setups import SetUp
from merlin_site.suites.catalog import load_suites
from merlin_site.suites.records import Suite
from merlin_site.text import units
from merlin_site.text.terminal import note


class Field:
    """The models and the roles of one command, and what it has found so far."""

    def __init__(self, config: Config, request: TrialRequest, seats: Seats | None = None) -> None:
        self.config, self.request, self.seats = config, request, seats or seats_for(config, request)
        self.night: Night | None = None
        self.disk = Disk([], lambda: None)
        self.held: dict[tuple[str | None, str, str], Trial] = {}
        """By role, challenger and opponent."""
        self.lost: dict[str, str] = {}
        """Why each of these providers could not be asked."""
        self._listed = load_suites(config, dict.fromkeys(suite for _, terms in self.seats for suite in terms.suites))

    @cached_property
    def drawn(self) -> tuple[list[Contest], dict[str, Suite]]:
        return draw_contests(self.config, self.seats, self.request.max_tests)

    def ladders(self, today: Mapping[str, SetUp] | None = None) -> dict[str | None, Ladder]:
        """As the archive stands now. With `--against`, no model leads but those that the command names."""
        history = History(self.config, suites=self._listed)
        found = ladders(history, self.config, history.outlines, self.seats, today)
        for role, ladder in found.items():
            if self.request.against or role is None:
                named = [Reviewed(t) for t in reversed(ladder.trials) if t.challenger in self.request.models]
                found[role] = replace(climb(role, ladder.holder, named), faced=ladder.faced, bars=ladder.bars)
        return found

    def opponents(self, name: str, standing: Mapping[str | None, Ladder]) -> dict[str | None, str]:
        """Whom the model has yet to meet, by role. One command holds no meeting twice."""
        seated = {role.provider for role in self.config.roster.values()}
        seated |= {winner.provider for ladder in standing.values() for winner in ladder.winners}
        short = self.config.team.vram_gb is not None
        return {
            role: opponent
            for role, ladder in standing.items()
            if name != ladder.holder
            if (opponent := ladder.next_opponent(name, short_of_room=short, has_seat=name in seated))
            if (role, name, opponent) not in self.held
        }

    def waiting(self) -> tuple[str, ...]:
        """The models that lack a current verdict for some role, and can still be asked."""
        standing = self.ladders()
        return tuple(name for name in self.request.models if name not in self.lost and self.opponents(name, standing))

    def trials(self) -> list[Trial]:
        """Those that this command held and the stored ones that still stand, oldest first for each model and role."""
        standing = self.ladders()
        found: list[Trial] = []
        for name in self.night.models if self.night else self.request.models:
            for role, ladder in standing.items():
                stored = {trial.against: trial for trial in ladder.trials_of(name)}
                held = {trial.against: trial for key, trial in self.held.items() if key[:2] == (role, name)}
                found += (stored | held).values()
        return found


class Turn:
    def __init__(self, session: Session, field: Field, name: str) -> None:
        self._session, self._field, self._name, self._config = session, field, name, field.config
        self._provider = self._provider_of(name)
        self._terms = [terms for _, terms in field.seats if terms.provider != name]

    def resume(self, plan: Plan, contests: Sequence[Contest]) -> None:
        """Call it before anything is loaded, since another merlin that fills the same plan may need the seat."""
        self._field.disk.fetch(self._session, self._name, self._provider, self._in_use)
        with turn_on(plan.run, self._session.stop):
            seal_abandoned(self._config.results_dir, plan.run)
            trials = _scored(History(self._config), plan, contests)
            unfinished = [contest for contest, trial in zip(contests, trials, strict=True) if not trial.finished]
            if not unfinished:
                note(f"The trial {plan.run} is finished, so nothing was asked.")
                self._record(trials)
                return
            suites = suites_for(self._config, [key for contest in unfinished for key in keys_of(contest)])
            if any(asks(keys_of(contest), tests_by_key(suites)) != contest.asks for contest in unfinished):
                again = "leave out --resume to start a new trial, which reuses the answers that still hold"
                raise UserError(f"{plan.run}: its tests have changed since it began; {again}")
            self._regrade(suites, {self._name, *(contest.opponent for contest in unfinished)}, plan.run)
            self._fill(Run(self._session, plan, is_new=False), contests, suites)

    def take(self, *, rechecks: bool) -> None:
        """Raises RunError if the model or all its opponents cannot be asked.

        A turn that `rechecks` goes over the model's stored verdicts again, which asks only what has changed.
        """
        field, session = self._field, self._session
        if session.stop.is_set() or self._name in field.lost:
            return
        standing = field.ladders()
        if not self._next(standing, rechecks=rechecks and not self._has_gone()):
            return
        suites = field.drawn[1]  # Before the download, which a fault in a suite would waste.
        self._arrive()
        winners = (t.challenger for ladder in standing.values() for t in ladder.trials if t.favours_challenger)
        self._regrade(suites, {self._name, *winners, *(terms.provider for terms in self._terms)})
        while not session.stop.is_set() and self._name not in field.lost:
            if not (opponents := self._next(field.ladders(session.setups()), rechecks=rechecks)):
                return
            self._meet(opponents)

    def give_up(self, reason: str) -> None:
        """Stores why the model was not tried, so that the night's post can say so."""
        plan = empty_plan(self._session, "trial", {self._name: self._provider})
        run = Run(self._session, replace(plan, challenger=self._name, night=self._field.night), is_new=True)
        with run.filling("merlin trial --resume"):
            run.skip(self._name, reason)
        self._field.lost[self._name] = reason

    def _has_gone(self) -> bool:
        """A model that was deleted after its verdicts is not pulled again just to repeat them."""
        return not self._field.request.max_tests and is_missing(self._provider)

    def _next(self, standing: Mapping[str | None, Ladder], *, rechecks: bool) -> dict[str | None, str]:
        """By role, the first opponent that this command has not set against the model yet."""
        unmet, found = self._field.opponents(self._name, standing), {}
        for role, ladder in standing.items():
            names = [trial.against for trial in ladder.trials_of(self._name)] if rechecks else []
            names += [unmet[role]] if role in unmet else []
            if fresh := [name for name in names if (role, self._name, name) not in self._field.held]:
                found[role] = fresh[0]
        return found

    def _arrive(self) -> None:
        """Pulls the model, and loads it if its memory matters."""
        try:
            self._field.disk.fetch(self._session, self._name, self._provider, self._in_use, self._is_too_large)
        except TooLargeError as error:
            note(f"Stopped pulling {self._name}: at {units.size(error.size_bytes)} it is too large for every role.")
            self._provider = replace(self._provider, size_gb=error.size_bytes / 1e9)
            return
        self._session.connect({self._name: self._provider})
        self._require(self._name)
        limited = [t for t in self._terms if (t.max_vram_gb or self._config.team.vram_gb) and self._may_fit(t)]
        if limited or self._name in self._config.parents:  # A variant that cannot be loaded is unfit.
            weigh(self._session, self._name, sorted({t.context_tokens for t in limited if t.context_tokens}))

    def _meet(self, opponents: Mapping[str | None, str]) -> None:
        session, (drawn, suites) = self._session, self._field.drawn
        contests = [contest for contest in drawn if contest.role in opponents]
        needed = [opponents[c.role] for c in contests if self._may_fit(c.terms, weighed=True)]
        for name in needed:
            self._field.disk.fetch(session, name, self._provider_of(name), self._in_use)
            session.connect({name: self._provider_of(name)})
        if len(needed) == len(contests) and session.unavailable.keys() >= set(needed):
            self._require(needed[0])
        standing = self._field.ladders(session.setups())
        for index, contest in enumerate(contests):
            against = "" if opponents[contest.role] == contest.terms.provider else opponents[contest.role]
            contests[index] = replace(contest, against=against, bar=standing[contest.role].bar_for(self._name))
        names = (name for contest in contests for name in (contest.opponent, contest.terms.provider))
        providers = {self._name: self._provider} | {name: self._provider_of(name) for name in names}
        history = History(self._config)
        plan = replace(trial_plan(session, history, providers, contests, tests_by_key(suites)), night=self._field.night)
        history.report_faults()
        if repeated := _same_as_before(history, plan):
            note(f"The stored answers give the same verdict as in {repeated[0].run}, so nothing was asked.")
            self._record(repeated)
            return
        with turn_on(plan.run, session.stop):  # One merlin at a time fills a trial, so no batch is asked twice.
            self._fill(Run(session, plan, is_new=True), contests, suites)

    def _fill(self, run: Run, contests: Sequence[Contest], suites: Mapping[str, Suite]) -> None:
        meeting = Meeting(run, contests, suites)
        with run.filling(shlex.join(["merlin", "trial", *([] if run.plan.night else [self._name]), "--resume"])):
            meeting.ask()
        self._record(_scored(History(self._config), run.plan, contests))
        self._field.lost |= run.skipped

    def _record(self, trials: Iterable[Trial]) -> None:
        self._field.held |= {(trial.role, trial.challenger, trial.against): trial for trial in trials}

    def _regrade(self, suites: Mapping[str, Suite], providers: Collection[str], resumed: str = "") -> None:
        """Brings the stored answers up to today's checks and judges.

        One that a judge could not decide is tried again only in the `resumed` run, since the judge may have been down.
        """

        def wanted(seen: Observation) -> bool:
            is_undecided = seen.row.status == "ungraded" and not seen.row.awaits_judge
            return seen.result.provider in providers and (not is_undecided or seen.result.run == resumed)

        regrade_stored(self._session, suites, providers)
        judge_stored(self._session, suites, wanted)

    def _in_use(self) -> InUse:
        standing = [*self._field.ladders().values(), *History(self._config).ladders().values()]
        kept = {name for ladder in standing for name in (ladder.holder, ladder.leader, ladder.rungs[0])}
        spared = {winner.provider for ladder in standing for winner in ladder.winners}
        kept_tags = {self._provider_of(name).model for name in {self._name, *kept, *self._session.clients}}
        return kept_tags, {self._provider_of(name).model for name in spared}

    def _is_too_large(self, size_bytes: int) -> bool:
        model = replace(configured_model(self._provider), size_bytes=size_bytes)
        return all(broken_by_model(terms, model) for terms in self._terms)

    def _may_fit(self, terms: PlannedRole, *, weighed: bool = False) -> bool:
        """Until a model that is there has been `weighed` by loading it, the size of its file decides nothing."""
        if not (client := self._session.clients.get(self._name)):
            return False
        model = client.model if weighed else replace(client.model, size_bytes=None)
        return not broken_by_model(terms, model, hosted=client.facts.hosted)

    def _require(self, name: str) -> None:
        if name in self._session.unavailable:
            self._session.raise_if_stopped()  # The time may have run out while it waited for its server.
            raise RunError(f"{name} cannot be tried: {self._session.unavailable[name]}")

    def _provider_of(self, name: str) -> Provider:
        return provider_or_tag(self._config, name)[1]


def _scored(history: History, plan: Plan, contests: Sequence[Contest]) -> list[Trial]:
    answers = trial_answers(history, plan)
    return [Scorer(plan, contest, answers).trial() for contest in contests]


def _same_as_before(history: History, plan: Plan) -> list[Trial]:
    """The challenger's last trials, if this new plan would only say the same as they did. It is then not stored."""
    earlier = [old for old in history.trial_plans if old.challenger == plan.challenger]
    stored = [pair for old in reversed(earlier) for pair in zip(old.contests, trials_of(history, old), strict=True)]
    repeated = []
    for contest, trial in zip(plan.contests, _scored(history, plan, plan.contests), strict=True):
        before = next((found for met, found in stored if met == contest), None)
        if not before or not trial.finished or _said(before) != _said(trial):
            return []
        repeated.append(before)
    return repeated


def _said(trial: Trial) -> tuple[object, ...]:
    return trial.finished, trial.verdict, trial.reason, trial.outcomes, trial.price
