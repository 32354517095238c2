"""What `merlin trial` does, without its words: start or resume a trial, and ask just enough to decide it."""

import shlex
import threading
import time
from collections.abc import Collection, Mapping

from msgspec import Struct
from msgspec.structs import replace

from merlin_site import units
from merlin_site.config import Config, Provider
from merlin_site.errors import RunError, UserError
from merlin_site.providers.faults import RequestError
from merlin_site.providers.kind import Connection
from merlin_site.results.archive import Observation
from merlin_site.results.layout import store
from merlin_site.results.records import Contest, Plan
from merlin_site.results.status import Item
from merlin_site.runner import resuming
from merlin_site.runner.benchmark import regrade_stored
from merlin_site.runner.connections import Connections
from merlin_site.runner.execution import stoppable
from merlin_site.runner.job import Watcher, load_model
from merlin_site.runner.journal import seal_abandoned
from merlin_site.runner.pacing import Pacer, turn_on
from merlin_site.runner.panel import have_judges, judge_stored
from merlin_site.runner.run import Options, Run
from merlin_site.runner.selection import provider_or_tag
from merlin_site.runner.trial_planning import (
    Entrants,
    Seats,
    asks,
    draw_contests,
    keys_of,
    seats_for,
    suites_for,
    tests_by_key,
    trial_plan,
)
from merlin_site.runner.weighing import weigh_at
from merlin_site.scores.history import History
from merlin_site.scores.limits import broken_by_model
from merlin_site.scores.trials import Scorer, Trial, answer_key, trial_answers, trials_of
from merlin_site.scores.wording import interval_text
from merlin_site.suites.records import Suite
from merlin_site.terminal import note

_FIRST_BATCH = 16
_GROWTH = 1.5
"""Of the tests asked, from batch to batch. 600 tests then take ten swaps of model."""
_CLOSE_POINTS, _CLOSE_GROWTH = 1, 1.15
"""The model that goes first answers its whole batch, so a batch is kept small when a few tests may decide."""


class TrialRequest(Struct, frozen=True, kw_only=True):
    entrants: Entrants
    options: Options = Options()
    pull: bool = False
    resume: bool = False


class TrialRun(Struct, frozen=True):
    trials: list[Trial]
    lost_provider: bool = False


def run_trial(config: Config, request: TrialRequest) -> TrialRun:
    seal_abandoned(config.results_dir)
    entrants = request.entrants
    with stoppable(), Connections(config.root, pull=request.pull) as connections:
        if not request.resume:
            challenger = provider_or_tag(config, entrants.model or "")[0]
            return _start(config, challenger, seats_for(config, challenger, entrants), request, connections)
        plan, contests = _to_resume(config, entrants)
        if entrants.max_tests in (None, contests[0].max_tests):
            return _resume(config, plan, contests, request, connections)
        # A plan never changes. A new one with the same terms reuses every answer, and so goes on from the same place.
        return _start(config, plan.challenger, [(c.role, c.terms) for c in contests], request, connections)


def _start(config: Config, challenger: str, seats: Seats, request: TrialRequest, connections: Connections) -> TrialRun:
    names = dict.fromkeys([challenger, *(terms.provider for _, terms in seats)])
    providers = {name: provider_or_tag(config, name)[1] for name in names}
    contests, suites = draw_contests(config, seats, request.entrants.max_tests)
    client = _reached(connections, challenger, providers[challenger])
    card = _Card(connections)
    try:
        if limited := [c.terms for c in contests if c.terms.max_vram_gb and _may_fit(c, client)]:
            card.weigh(challenger, sorted({terms.context_tokens for terms in limited if terms.context_tokens}))
        fitting = [contest.terms.provider for contest in contests if _may_fit(contest, client, weighed=True)]
        connections.open({name: providers[name] for name in fitting})
        if len(fitting) == len(contests) and connections.unavailable.keys() >= set(fitting):
            _reached(connections, fitting[0], providers[fitting[0]])
        _regrade(config, suites, providers, request, card)
        history = History(config)
        plan = trial_plan(history, providers, contests, suites, connections)
        history.report_faults()
        if repeated := _repeated(history, plan):
            note(f"The stored answers give the same verdict as in {repeated[0].run}, so nothing was asked.")
            return TrialRun(repeated)
        store(config.results_dir, plan)
        return _Asker(config, plan, contests, suites, connections, request.options, card).run()
    finally:
        card.clear(wait=False)


def _may_fit(contest: Contest, client: Connection, *, weighed: bool = False) -> bool:
    """Until the model has been `weighed` by loading it, the size of its file decides nothing."""
    model = client.model if weighed else replace(client.model, size_bytes=None)
    return not broken_by_model(contest.terms, model, hosted=client.facts.hosted)


def _reached(connections: Connections, name: str, provider: Provider) -> Connection:
    connections.open({name: provider})
    if name in connections.unavailable:
        raise RunError(f"{name} cannot be tried: {connections.unavailable[name]}")
    return connections.clients[name]


def _repeated(history: History, plan: Plan) -> list[Trial] | None:
    """The challenger's last trial, if this plan would only say the same again."""
    trials = trials_of(history, plan)
    earlier = [old for old in history.trial_plans if old.challenger == plan.challenger]
    if not earlier or earlier[-1].contests != plan.contests or not all(trial.finished for trial in trials):
        return None
    before = trials_of(history, earlier[-1])
    said = [[(t.finished, t.verdict, t.reason, t.outcomes, t.price) for t in found] for found in (before, trials)]
    return before if said[0] == said[1] else None


def _to_resume(config: Config, entrants: Entrants) -> tuple[Plan, list[Contest]]:
    """The newest trial that the command line describes. With no model named, the newest that is unfinished."""
    history = History(config)
    challenger, incumbent = (name and provider_or_tag(config, name)[0] for name in (entrants.model, entrants.against))
    found = []
    for plan in reversed(history.trial_plans):
        contests = [
            contest
            for contest in plan.contests
            if challenger in (None, plan.challenger) and incumbent in (None, contest.terms.provider)
            if not entrants.roles or contest.role in entrants.roles
            if not entrants.suites or set(entrants.suites) == set(contest.terms.suites)
        ]
        if contests:
            if challenger or not all(trial.finished for trial in trials_of(history, plan)):
                return plan, contests
            found.append((plan, contests))
    if not found:
        raise UserError("--resume: no stored trial matches; leave out --resume to start one")
    return found[0]


def _resume(
    config: Config, plan: Plan, contests: list[Contest], request: TrialRequest, connections: Connections
) -> TrialRun:
    answers = trial_answers(History(config), plan)
    scorers = [Scorer(plan, contest, answers) for contest in contests]
    if not (unfinished := [scorer.contest for scorer in scorers if scorer.verdict is None]):
        note(f"The trial {plan.run} is finished, so nothing was asked.")
        return TrialRun([scorer.trial() for scorer in scorers])
    again = "leave out --resume to start a new trial, which reuses the answers that still hold"
    suites = suites_for(config, [key for contest in unfinished for key in keys_of(contest)])
    if any(asks(keys_of(contest), tests_by_key(suites)) != contest.asks for contest in unfinished):
        raise UserError(f"{plan.run}: its tests have changed since it began; {again}")
    names = dict.fromkeys([plan.challenger, *(contest.terms.provider for contest in unfinished)])
    for name in names:
        if (provider := resuming.planned_provider(config, plan, name)) is None:
            raise UserError(f"{plan.run}: {resuming.gone(name)}")
        connections.open({name: provider})
        if client := connections.clients.get(name):
            done = list(answers.values())
            if why := resuming.model_change(plan, name, done, client.model, client.settings, client.facts.server):
                raise UserError(f"{plan.run}: {name}: {why.rpartition(';')[0]}; {again}")
    card = _Card(connections)
    try:
        _regrade(config, suites, names, request, card)
        return _Asker(config, plan, contests, suites, connections, request.options, card).run()
    finally:
        card.clear(wait=False)


def _regrade(
    config: Config, suites: Mapping[str, Suite], providers: Collection[str], request: TrialRequest, card: "_Card"
) -> None:
    """Brings the stored answers up to today's checks and judges. One that a judge could not decide stays left out."""

    def wanted(seen: Observation) -> bool:
        return seen.result.provider in providers and (seen.row.status != "ungraded" or seen.row.awaits_judge)

    regrade_stored(config, suites, providers, unsafe_exec=request.options.unsafe_exec)
    if have_judges(suites.values()):
        card.clear(wait=True)
        judge_stored(config, suites, wanted, request.options, pull=request.pull)


class _Card:
    """The user's own hardware, which holds one model at a time. A model stays loaded until another needs the room."""

    def __init__(self, connections: Connections) -> None:
        self._clients = connections.clients
        self._holder: Connection | None = None

    def make_room(self, name: str) -> None:
        if (client := self._clients.get(name)) and not client.facts.hosted and client is not self._holder:
            if self._holder and not self._holder.shares_load_with(client):
                self.clear(wait=True)
            self._holder = client

    def weigh(self, name: str, contexts: list[int]) -> None:
        """Loads the model, so that its connection knows how much memory it takes, as usual and with `contexts`."""
        client, stop = self._clients[name], threading.Event()
        if not client.facts.hosted:
            with turn_on(client.place, stop):
                self.make_room(name)
                try:
                    pacer = Pacer(client.provider, stop)
                    for context in contexts:
                        weigh_at(name, client, pacer, context)
                    load_model(client, pacer)
                except RequestError as error:
                    raise RunError(f"{name} cannot be tried: the model did not load: {error}") from error

    def clear(self, *, wait: bool) -> None:
        holder, self._holder = self._holder, None
        if holder:
            holder.unload(wait=wait)


class _Asker:
    """Asks in growing batches. The models take turns as A B B A, and each stops once no verdict needs it."""

    def __init__(
        self,
        config: Config,
        plan: Plan,
        contests: list[Contest],
        suites: Mapping[str, Suite],
        connections: Connections,
        options: Options,
        card: _Card,
    ) -> None:
        self._config, self._plan, self._contests, self._options, self._card = config, plan, contests, options, card
        self._run = Run(config, plan, connections, options)
        self._run.take_up(suites)
        self._suites, self._lost_judge = suites, False
        stored = trial_answers(History(config), plan)
        decided = [scorer for contest in contests if (scorer := Scorer(plan, contest, stored)).verdict]
        settled = {key for scorer in decided for key in scorer.left_out}
        # An error is asked again, once, unless a verdict has already been reached without it.
        self._answers = {key: seen for key, seen in stored.items() if seen.row.status != "error" or key[1:] in settled}
        self._scorers = [Scorer(plan, contest, self._answers) for contest in contests]
        self._tests = {scorer: set(scorer.order) for scorer in self._scorers}
        self._unreached, self._pull = connections.unavailable, connections.pull
        self._guard = threading.Lock()

    def run(self) -> TrialRun:
        plan = self._plan
        for scorer in self._open():
            terms, most = scorer.contest.terms, units.plural(len(scorer.order), "test")
            tests = f"at most {most} of {', '.join(terms.suites)}"
            note(f"{_title(scorer)}{plan.challenger} against {terms.provider}, on {tests}.")
        try:
            self._ask_batches()
        except (KeyboardInterrupt, OSError):
            command = shlex.join(["merlin", "trial", plan.challenger, "--resume"])
            note(f"What was finished is kept. Continue with: {command}")
            raise
        self._card.clear(wait=True)
        answers = trial_answers(History(self._config), plan)
        trials = [Scorer(plan, contest, answers).trial() for contest in self._contests]
        return TrialRun(trials, bool(self._run.skipped) or self._lost_judge)

    def _ask_batches(self) -> None:
        turns, reach = list(self._plan.providers), _FIRST_BATCH
        for name in filter(self._unreached.__contains__, turns):
            self._run.ask(name, self._items(name, reach))
        while scorers := self._open():
            before = [scorer.position for scorer in scorers]
            for name in turns:
                if items := self._items(name, reach):
                    self._card.make_room(name)
                    self._run.ask(name, items, self._watcher(name))
                    if self._is_late():
                        return
            if have_judges(self._suites.values()) and not self._judge():
                self._lost_judge = not self._is_late()
                return
            for scorer, position in zip(scorers, before, strict=True):
                if scorer.position > position:
                    note(_standing(scorer))
            if reach > max(len(scorer.order) for scorer in scorers):
                return
            if before != [scorer.position for scorer in scorers]:
                turns.reverse()
            growth = _CLOSE_GROWTH if all(map(_is_close, self._open())) else _GROWTH
            reach = max(reach + _FIRST_BATCH, int(reach * growth))

    def _is_late(self) -> bool:
        return self._options.deadline is not None and time.monotonic() >= self._options.deadline

    def _judge(self) -> bool:
        """Has the judges grade this round's replies, once both models have left the card."""

        def waits(seen: Observation) -> bool:
            return seen.result.run == self._plan.run and seen.row.awaits_judge

        self._card.clear(wait=True)
        heard = judge_stored(self._config, self._suites, waits, self._options, pull=self._pull)
        for seen in trial_answers(History(self._config), self._plan).values():
            if answer_key(seen) not in self._answers and seen.row.status != "error":
                self._saw(seen)
        return heard

    def _open(self, name: str | None = None) -> list[Scorer]:
        """The contests that still need answers, or those that need them from one provider."""
        sides = {scorer: {self._plan.challenger, scorer.contest.terms.provider} for scorer in self._scorers}
        going = [scorer for scorer in self._scorers if scorer.is_open and not sides[scorer] & self._run.skipped.keys()]
        return [scorer for scorer in going if name is None or name in sides[scorer]]

    def _items(self, name: str, reach: int) -> list[Item]:
        keys = dict.fromkeys(key for scorer in self._open(name) for key in scorer.order[:reach])
        return [(*key, 1) for key in keys if (name, *key) not in self._answers]

    def _watcher(self, name: str) -> Watcher:
        return Watcher(self._saw, lambda item: any(item[:2] in self._tests[scorer] for scorer in self._open(name)))

    def _saw(self, seen: Observation) -> None:
        if seen.row.awaits_judge:
            return
        with self._guard:
            self._answers[answer_key(seen)] = seen
            for scorer in self._scorers:
                scorer.advance()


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
