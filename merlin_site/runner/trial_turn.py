"""One challenger's turn: it is pulled, weighed, and meets whomever each role's ladder names."""

from collections.abc import Iterable, Mapping
from functools import cached_property

from msgspec.structs import replace

from merlin_site.config.settings import Config, Provider
from merlin_site.decisions.history import History
from merlin_site.decisions.ladder import Ladder, Reviewed, climb
from merlin_site.decisions.role_limits import broken_by_model
from merlin_site.decisions.role_trials import Seats, ladders
from merlin_site.decisions.trials import Trial
from merlin_site.errors import RunError
from merlin_site.providers.probe import configured_model
from merlin_site.results.plans import Contest, Night, Plan, PlannedRole
from merlin_site.runner.memory import weigh
from merlin_site.runner.planning import empty_plan, tests_by_key
from merlin_site.runner.run import Run
from merlin_site.runner.selection import provider_or_tag
from merlin_site.runner.session import Session
from merlin_site.runner.trial import Meeting, hold, regrade, resume
from merlin_site.runner.trial_disk import Disk, InUse, TooLargeError, is_missing
from merlin_site.runner.trial_planning import TrialRequest, draw_contests, trial_plan
from merlin_site.scores.setups import SetUp
from merlin_site.suites.catalog import load_suites
from merlin_site.suites.records import Suite
from merlin_site.text import units
from merlin_site.text.terminal import note


class Field:
    """The models and the roles of one command, and what it has found so far.

    A command that `rechecks` goes over a model's stored verdicts again, which asks only what has changed.
    """

    def __init__(self, config: Config, request: TrialRequest, seats: Seats, *, rechecks: bool) -> None:
        self.config, self.request, self.seats, self.rechecks = config, request, seats, rechecks
        self.held: dict[tuple[str | None, str, str], Trial] = {}
        """By role, challenger and opponent."""
        self.lost: dict[str, str] = {}
        self._listed = load_suites(config, dict.fromkeys(suite for _, terms in seats for suite in terms.suites))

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
        """Whom the model has yet to meet, by role."""
        seated = {role.provider for role in self.config.roster.values()}
        seated |= {winner.provider for ladder in standing.values() for winner in ladder.winners}
        short = self.config.team.vram_gb is not None
        return {
            role: opponent
            for role, ladder in standing.items()
            if name != ladder.holder
            if (opponent := ladder.next_opponent(name, short_of_room=short, has_seat=name in seated))
        }

    def waiting(self) -> tuple[str, ...]:
        """The models that lack a current verdict for some role."""
        standing = self.ladders()
        return tuple(name for name in self.request.models if self.opponents(name, standing))

    def trials(self, models: Iterable[str]) -> list[Trial]:
        """Those that this command held, and the stored ones that still stand."""
        standing = self.ladders()
        found: list[Trial] = []
        for name in models:
            for role, ladder in standing.items():
                stored = {trial.against: trial for trial in ladder.trials_of(name)}
                held = {trial.against: trial for key, trial in self.held.items() if key[:2] == (role, name)}
                found += (stored | held).values()
        return found


class Turn:
    def __init__(self, session: Session, field: Field, name: str, disk: Disk, night: Night | None = None) -> None:
        self.field, self.name, self.night = field, name, night
        self._session, self._disk, self._config = session, disk, field.config
        self._provider = self._provider_of(name)
        self._terms = [terms for _, terms in field.seats if terms.provider != name]

    def take(self, stopped: tuple[Plan, list[Contest]] | None = None) -> None:
        """Goes on from a `stopped` plan first. Raises RunError if the model or all its opponents cannot be asked."""
        field, session = self.field, self._session
        if stopped:
            self._disk.fetch(session, self.name, self._provider, self._in_use)
            self._record(resume(session, *stopped))
        if session.stop.is_set() or self.name in field.lost:
            return
        standing = field.ladders()
        if not self._next(standing, rechecks=field.rechecks and not self._has_gone()):
            return
        suites = field.drawn[1]  # Before the download, which a fault in a suite would waste.
        self._arrive()
        winners = (t.challenger for ladder in standing.values() for t in ladder.trials if t.favours_challenger)
        regrade(session, suites, {self.name, *winners, *(terms.provider for terms in self._terms)})
        while not session.stop.is_set() and self.name not in field.lost:
            if not (opponents := self._next(field.ladders(self._setups()), rechecks=field.rechecks)):
                return
            self._meet(opponents)

    def give_up(self, reason: str) -> None:
        """Stores why the model was not tried, so that the night's post can say so."""
        plan = empty_plan(self._session, "trial", {self.name: self._provider})
        run = Run(self._session, replace(plan, challenger=self.name, night=self.night), is_new=True)
        with run.filling("merlin trial --resume"):
            run.skip(self.name, reason)
        self.field.lost[self.name] = reason

    def _has_gone(self) -> bool:
        """A model that was deleted after its verdicts is not pulled again just to repeat them."""
        return not self.field.request.max_tests and is_missing(self._provider)

    def _next(self, standing: Mapping[str | None, Ladder], *, rechecks: bool) -> dict[str | None, str]:
        """By role, the first opponent that this command has not set against the model yet."""
        unmet, found = self.field.opponents(self.name, standing), {}
        for role, ladder in standing.items():
            names = [trial.against for trial in ladder.trials_of(self.name)] if rechecks else []
            names += [unmet[role]] if role in unmet else []
            if fresh := [name for name in names if (role, self.name, name) not in self.field.held]:
                found[role] = fresh[0]
        return found

    def _arrive(self) -> None:
        """Pulls the model, and loads it if its memory matters."""
        try:
            self._disk.fetch(self._session, self.name, self._provider, self._in_use, self._is_too_large)
        except TooLargeError as error:
            note(f"Stopped pulling {self.name}: at {units.size(error.size_bytes)} it is too large for every role.")
            self._provider = replace(self._provider, size_gb=error.size_bytes / 1e9)
            return
        self._session.connect({self.name: self._provider})
        self._require(self.name)
        limited = [t for t in self._terms if (t.max_vram_gb or self._config.team.vram_gb) and self._may_fit(t)]
        if limited or self.name in self._config.parents:  # A variant that cannot be loaded is unfit.
            weigh(self._session, self.name, sorted({terms.context_tokens for terms in limited if terms.context_tokens}))

    def _meet(self, opponents: Mapping[str | None, str]) -> None:
        session, (drawn, suites) = self._session, self.field.drawn
        contests = [contest for contest in drawn if contest.role in opponents]
        needed = [opponents[c.role] for c in contests if self._may_fit(c.terms, weighed=True)]
        for name in needed:
            self._disk.fetch(session, name, self._provider_of(name), self._in_use)
            session.connect({name: self._provider_of(name)})
        if len(needed) == len(contests) and session.unavailable.keys() >= set(needed):
            self._require(needed[0])
        standing = self.field.ladders(self._setups())
        for index, contest in enumerate(contests):
            against = "" if opponents[contest.role] == contest.terms.provider else opponents[contest.role]
            contests[index] = replace(contest, against=against, bar=standing[contest.role].bar_for(self.name))
        names = (name for contest in contests for name in (contest.opponent, contest.terms.provider))
        providers = {self.name: self._provider} | {name: self._provider_of(name) for name in names}
        history = History(self._config)
        plan = replace(trial_plan(session, history, providers, contests, tests_by_key(suites)), night=self.night)
        history.report_faults()
        self._record(hold(session, history, plan, suites))

    def _record(self, meeting: Meeting) -> None:
        self.field.held |= {(trial.role, trial.challenger, trial.against): trial for trial in meeting.trials}
        self.field.lost |= meeting.lost

    def _in_use(self) -> InUse:
        standing = [*self.field.ladders().values(), *History(self._config).ladders().values()]
        kept = {name for ladder in standing for name in (ladder.holder, ladder.leader, ladder.rungs[0])}
        spared = {winner.provider for ladder in standing for winner in ladder.winners}
        kept_tags = {self._provider_of(name).model for name in {self.name, *kept, *self._session.clients}}
        return InUse(kept_tags, {self._provider_of(name).model for name in spared})

    def _is_too_large(self, size_bytes: int) -> bool:
        model = replace(configured_model(self._provider), size_bytes=size_bytes)
        return all(broken_by_model(terms, model) for terms in self._terms)

    def _may_fit(self, terms: PlannedRole, *, weighed: bool = False) -> bool:
        """Until a model that is there has been `weighed` by loading it, the size of its file decides nothing."""
        if not (client := self._session.clients.get(self.name)):
            return False
        model = client.model if weighed else replace(client.model, size_bytes=None)
        return not broken_by_model(terms, model, hosted=client.facts.hosted)

    def _require(self, name: str) -> None:
        if name in self._session.unavailable:
            raise RunError(f"{name} cannot be tried: {self._session.unavailable[name]}")

    def _setups(self) -> dict[str, SetUp]:
        return {name: SetUp(c.model, c.settings, c.facts.server) for name, c in self._session.clients.items()}

    def _provider_of(self, name: str) -> Provider:
        return provider_or_tag(self._config, name)[1]
