"""Whether each role should keep its model: a swap takes a trial's verdict, or a significant paired win."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from statistics import NormalDist
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from merlin_site.config.settings import Role
from merlin_site.decisions.comparison import Comparison, compare
from merlin_site.decisions.comparison_wording import listed, p_text, price_text, record_text, unanswered_text
from merlin_site.decisions.favoured import Favoured, by_one_look, by_trials
from merlin_site.decisions.ladder import Ladder, Winner
from merlin_site.decisions.next_commands import adopt_command, command_for, trial_command
from merlin_site.decisions.role_limits import broken_by_model, broken_by_pool
from merlin_site.decisions.trial_wording import going_on
from merlin_site.decisions.trials import Trial
from merlin_site.results.plans import PlannedProvider, SuiteOutline
from merlin_site.scores.pairing import SIGNIFICANCE, decide
from merlin_site.scores.pooling import Pool
from merlin_site.text.units import plural

RoleVerdict = Literal["swap", "keep", "too few tests to tell"]


class Challenge(Struct, frozen=True, kw_only=True):
    comparison: Comparison
    """From the challenger's side."""
    missing: int | None
    """The role's tests that could not be paired; None if a suite that neither ran has an unknown size."""
    p_adjusted: float
    """With Holm's correction for the role's other challengers."""
    decisive: bool
    """The challenger wins, and would still if it lost every missing test. Both answered with today's set-ups."""

    @property
    def provider(self) -> str:
        return self.comparison.a

    @property
    def complete(self) -> bool:
        """It has met the incumbent on today's version of every test of the role."""
        return self.missing == 0 and not self.comparison.stale and not self.comparison.changes


class Advice(Struct, frozen=True, kw_only=True):
    """All text is plain, and holds names from files: escape it for a page."""

    role: str
    incumbent: str
    suites: tuple[str, ...]
    verdict: RoleVerdict
    leader: str | None = None
    """The best model, whether or not the team has room for it, or the one that leads without having shown it."""
    choice: str
    """The model that should hold the role: the best of `favoured` that has room, or else the incumbent."""
    sentence: str
    price: str = ""
    """What the swap would cost in time, VRAM and money."""
    next_step: str = ""
    """Leads up to `command`."""
    command: str | None = None
    challenges: tuple[Challenge, ...] = ()
    """Strongest first."""
    untested: tuple[str, ...] = ()
    """Challengers that share none of the role's tests with the incumbent."""
    unfit: dict[str, str] = {}
    """The providers that cannot take the role, each with the limit that it breaks, in words that follow its name."""
    incumbent_breaks: str | None = None
    """The limit that the incumbent itself breaks."""
    trials: tuple[Trial, ...] = ()
    """The role's newest trials, newest first. Those that are not `outdated` are part of the verdict."""
    favoured: tuple[Favoured, ...] = ()
    """Every model that has been shown fit to replace the incumbent, best first."""
    no_room: dict[str, str] = {}
    """Those that are better than the `choice`, each with the reason why it does not fit in the team."""

    @property
    def chosen(self) -> Favoured | None:
        return next((found for found in self.favoured if found.provider == self.choice), None)

    @property
    def undecided(self) -> list[Trial]:
        """One trial for each fit challenger that is still undecided, the one with the largest lead first."""
        current = (trial for trial in self.trials if not trial.outdated and trial.challenger not in self.unfit)
        found = {trial.challenger: trial for trial in current if trial.verdict == "undecided"}
        return sorted(found.values(), key=lambda trial: -trial.lead)


def advise(
    roster: Mapping[str, Role],
    pools: Mapping[str, Pool],
    outlines: Mapping[str, SuiteOutline],
    configured: Collection[str] | None = None,
    ladders: Mapping[str, Ladder] | None = None,
    tried: Mapping[str, PlannedProvider] | None = None,
) -> list[Advice]:
    """Every other pool is a challenger, unless it breaks a limit or a trial on the role's ladder has decided on it.

    A command names the providers outside `configured` with `--model`. The models in `tried` are known from trials,
    and are held to today's limits too.
    """
    adviser = _Adviser(pools, outlines, configured, tried or {})
    return [adviser.advise(name, role, (ladders or {}).get(name)) for name, role in roster.items()]


def settling_for(advice: Advice, choice: str, no_room: dict[str, str]) -> Advice:
    """The advice once the team has been found to have no room for the role's best models."""
    advice = replace(advice, choice=choice, no_room=no_room)
    advice = _swapping(advice, advice.chosen) if advice.chosen else _keeping(advice, f"Keep {choice}.")
    lacks = [f"There is no room for the better {name}: {reason}." for name, reason in no_room.items()]
    return _adding(advice, *lacks, _holders_limit(advice))


class _Adviser(Struct, frozen=True):
    pools: Mapping[str, Pool]
    outlines: Mapping[str, SuiteOutline]
    configured: Collection[str] | None
    tried: Mapping[str, PlannedProvider]

    def advise(self, name: str, role: Role, ladder: Ladder | None) -> Advice:
        trials, winners = (ladder.trials, ladder.winners) if ladder else ((), ())
        holder, held = role.provider, self.pools.get(role.provider)
        gone = {suite for pool in self.pools.values() for suite in pool.gone}
        suites = tuple(s for s in dict.fromkeys(role.suites or (held.expected if held else ())) if s not in gone)
        broken = {other: why for other, pool in self.pools.items() if (why := broken_by_pool(role, pool, suites))}
        for other, planned in self.tried.items():
            if other not in self.pools and (why := broken_by_model(role, planned.model, hosted=planned.hosted)):
                broken[other] = why
        advice = Advice(
            role=name,
            incumbent=holder,
            choice=holder,
            suites=suites,
            verdict="too few tests to tell",
            sentence="",
            incumbent_breaks=broken.pop(holder, None),
            unfit=broken | {trial.challenger: trial.reason for trial in trials if trial.reason and not trial.outdated},
            trials=trials,
        )
        if role.suites and not suites:
            return replace(advice, sentence=f"Too few tests to tell: no file holds {listed(role.suites)} any longer.")
        advice = _with_trials(self._by_one_look(advice), winners)
        return _adding(advice, _holders_limit(advice), *self._unfit_leaders(advice))

    def _unfit_leaders(self, advice: Advice) -> Iterator[str]:
        """A sentence on each unfit model that a reader would otherwise expect to be advised."""
        for name, limit in advice.unfit.items():
            if name in self.pools and advice.incumbent in self.pools:
                found = compare(self.pools[name], self.pools[advice.incumbent], advice.suites)
                if found.wins > found.losses:
                    yield f"{name} leads with {record_text(found)}, but is unfit: it {limit}."

    def _by_one_look(self, advice: Advice) -> Advice:
        holder, suites, held = advice.incumbent, advice.suites, self.pools.get(advice.incumbent)
        if not held or not any(test.side.passes for key, test in held.tests.items() if key[0] in suites):
            sentence = f"Too few tests to tell: {holder} holds the role but has no graded results on its suites."
            return self._asking(replace(advice, sentence=sentence), "To measure it:", [holder], suites)
        out = {holder, *advice.unfit, *(trial.challenger for trial in _decided(advice))}
        comparisons = [compare(pool, held, suites) for name, pool in self.pools.items() if name not in out]
        challenges = _challenges([found for found in comparisons if found.tests], self._size(held, suites))
        advice = replace(advice, challenges=challenges, untested=tuple(c.a for c in comparisons if not c.tests))
        if not challenges or challenges[0].comparison.wins <= challenges[0].comparison.losses:
            might_lead = [found for found in comparisons if found.wins + found.could_win > found.losses]
            might_lead += [found for found in comparisons if found.changes]
            return self._unanswered(advice, might_lead[0]) if might_lead else self._keep(advice)
        advice = replace(advice, leader=challenges[0].provider, price=price_text(challenges[0].comparison))
        return self._swap(advice) if challenges[0].decisive else self._undecided(advice)

    def _swap(self, advice: Advice) -> Advice:
        count = len(advice.challenges)
        best, *others = (by_one_look(c.comparison, _evidence(c, count)) for c in advice.challenges if c.decisive)
        advice = _swapping(replace(advice, favoured=(best, *others)), best)
        if names := [other.provider for other in others]:
            advice = _adding(advice, f"So {'do' if len(names) > 1 else 'does'} {listed(names)}.")
        return self._filling_gaps(advice)

    def _keep(self, advice: Advice) -> Advice:
        keep = f"Keep {advice.incumbent}: no challenger" + (" within the role's limits" if advice.unfit else "")
        if advice.challenges:
            closest = advice.challenges[0].comparison
            sentence = f"{keep} leads. The closest is {closest.a}, with {record_text(closest)}."
        else:
            sentence = f"{keep} has run the same tests yet."
        advice = _keeping(advice, sentence)
        if advice.challenges or advice.untested or advice.unfit:
            return self._filling_gaps(advice)
        return self._asking(advice, "To measure the other providers:", [], advice.suites)

    def _unanswered(self, advice: Advice, found: Comparison) -> Advice:
        sentence = f"Too few tests to tell: {found.a} has {record_text(found)} against {found.b}."
        since = f" Since then, {listed(found.changes)}." if found.changes else ""
        return self._filling_gaps(replace(advice, sentence=sentence + unanswered_text(found) + since))

    def _undecided(self, advice: Advice) -> Advice:
        best = advice.challenges[0]
        pair = [advice.incumbent, best.provider]
        evidence = _evidence(best, len(advice.challenges))
        sentence = f"Too few tests to tell: {best.provider} leads {advice.incumbent} with {evidence}."
        tests = (test for suite in advice.suites if suite in self.outlines for test in self.outlines[suite].tests)
        if any(test.level for test in tests):
            command = trial_command(advice.role, best.provider)
            return replace(advice, sentence=sentence, next_step="To settle it:", command=command)
        providers, suites = self._gaps(pair, advice.suites)
        if not best.complete and providers:
            if best.missing != 0:
                share = "Some" if best.missing is None else f"{best.missing:,}"
                verb = "has" if best.missing == 1 else "have"
                risk = ", and could undo that lead" if best.p_adjusted < SIGNIFICANCE else ""
                sentence += f" {share} of the role's tests {verb} yet to be compared{risk}."
            return self._asking(replace(advice, sentence=sentence), "To settle it:", providers, suites)
        needed = _tests_needed(best.comparison, len(advice.challenges))
        sentence += f" At this margin it would take about {plural(needed, 'test')}; repeats do not add to the count."
        taken = {*advice.suites, *self.pools[advice.incumbent].gone}
        spare = {name: len(suite.tests) for name, suite in self.outlines.items() if name not in taken}
        if largest := max(sorted(spare), key=spare.__getitem__, default=None):
            step = f"To settle it, add fitting suites to the role (the largest outside it is {largest}) and run both:"
            return self._asking(replace(advice, sentence=sentence), step, pair, [largest])
        step = "To settle it, add tests to the role's suites and run both:"
        return self._asking(replace(advice, sentence=sentence), step, pair, advice.suites)

    def _filling_gaps(self, advice: Advice) -> Advice:
        """Adds the command for those that have not run all of the role's tests."""
        incomplete = [challenge.provider for challenge in advice.challenges if not challenge.complete]
        if not incomplete and not advice.untested:
            return advice
        providers, suites = self._gaps([advice.incumbent, *incomplete, *advice.untested], advice.suites)
        if not providers:
            return advice
        verb = "have" if len(providers) > 1 else "has"
        step = f"{listed(providers)} {verb} yet to run all of the role's current tests:"
        return self._asking(advice, step, providers, suites)

    def _asking(self, advice: Advice, step: str, providers: list[str], suites: Iterable[str]) -> Advice:
        command = command_for(providers, suites, self.pools, self.configured)
        return replace(advice, next_step=step, command=command)

    def _gaps(self, providers: list[str], suites: tuple[str, ...]) -> tuple[list[str], list[str]]:
        """Those of `providers` that lack a current, graded row for some test, and the suites where they do."""
        gaps = [(name, suite) for suite in suites for name in providers if not _has_run(self.pools[name], suite)]
        return sorted({name for name, _ in gaps}, key=providers.index), list(dict.fromkeys(suite for _, suite in gaps))

    def _size(self, held: Pool, suites: tuple[str, ...]) -> int | None:
        sizes = [len(held.expected.get(s) or (self.outlines[s].tests if s in self.outlines else ())) for s in suites]
        answered = [key for key in held.tests if key[0] in suites]
        return sum(sizes) - len(answered) + len(held.distinct(answered)) if all(sizes) else None


def _decided(advice: Advice) -> list[Trial]:
    """The trials that still stand, and that gave a verdict on the quality of a fit challenger."""
    standing = (trial for trial in advice.trials if not trial.outdated and trial.challenger not in advice.unfit)
    return [trial for trial in standing if trial.verdict != "undecided"]


def _with_trials(advice: Advice, winners: Iterable[Winner]) -> Advice:
    """The ladder's winners are advised first. Where no other model leads, a trial that it lost says to keep."""
    fit = [winner for winner in winners if winner.provider not in advice.unfit]
    better = [by_trials(winner) for winner in fit if winner.wins[0].verdict == "swap"]
    no_worse = [by_trials(winner) for winner in fit if winner.wins[0].verdict != "swap"]
    advice = replace(advice, favoured=(*better, *advice.favoured, *no_worse))
    if better or (no_worse and advice.verdict != "swap"):
        best, *others = (*better, *no_worse)
        advice = _swapping(replace(advice, leader=best.provider), best)
        also = f"Trials also favour {listed([other.provider for other in others])}."
        return _adding(advice, also) if others else advice
    if advice.leader:
        return advice
    holder = advice.incumbent
    if beaten := [trial.challenger for trial in _decided(advice) if trial.against == holder]:
        return _keeping(advice, f"Keep {holder}: it has held the role in a trial against {listed(beaten)}.")
    if advice.undecided and not advice.challenges:
        return _awaiting_trials(advice)
    if advice.verdict == "keep":
        return advice
    if won := [trial for trial in advice.trials if trial.challenger == holder and trial.favours_challenger]:
        return _keeping(advice, f"Keep {holder}: it won the role in a trial against {won[0].against}.")
    tried = {trial.challenger for trial in advice.trials if not trial.outdated}
    if tried and tried <= advice.unfit.keys() and not advice.challenges and not advice.untested:
        return _keeping(advice, f"Keep {holder}: every model that was tried for the role is unfit.")
    return advice


def _awaiting_trials(advice: Advice) -> Advice:
    names = listed([trial.challenger for trial in advice.undecided])
    sentence = f"Too few tests to tell: no trial has decided on {names}."
    step, command = going_on(advice.undecided[0]) or ("", None)
    return replace(advice, verdict="too few tests to tell", sentence=sentence, next_step=step, command=command)


def _adding(advice: Advice, *sentences: str) -> Advice:
    return replace(advice, sentence=" ".join(filter(None, [advice.sentence, *sentences])))


def _holders_limit(advice: Advice) -> str:
    return f"{advice.incumbent} itself {advice.incumbent_breaks}." if advice.incumbent_breaks else ""


def _keeping(advice: Advice, sentence: str) -> Advice:
    return replace(advice, verdict="keep", sentence=sentence, price="", next_step="", command=None)


def _swapping(advice: Advice, to: Favoured) -> Advice:
    advice = replace(advice, verdict="swap", choice=to.provider, sentence=to.sentence, price=to.price)
    return replace(advice, next_step="To make the swap:", command=adopt_command(advice.role, to.provider))


def _challenges(comparisons: list[Comparison], size: int | None) -> tuple[Challenge, ...]:
    """A leader is charged with every test that it has not faced. Where their number is unknown, no lead stands."""
    missing = [None if size is None else max(0, size - found.tests) for found in comparisons]
    records = [
        found.record._replace(could_lose=found.wins if gap is None else gap)
        for found, gap in zip(comparisons, missing, strict=True)
    ]
    challenges = [
        Challenge(
            comparison=found,
            missing=gap,
            p_adjusted=decision.p,
            decisive=decision.outcome == "better" and not found.changes,
        )
        for found, gap, decision in zip(comparisons, missing, decide(records), strict=True)
    ]
    return tuple(sorted(challenges, key=_strength))


def _strength(challenge: Challenge) -> tuple[bool, int, float, float, str]:
    """Quality first, then cost, then speed."""
    found = challenge.comparison
    cost = found.cost_usd.difference if found.cost_usd else math.inf
    time = found.time_ms.difference if found.time_ms else math.inf
    return not challenge.decisive, found.losses - found.wins, cost, time, found.a


def _evidence(best: Challenge, count: int) -> str:
    corrected = f" after correcting for {count} challengers" if count > 1 else ""
    stale = f"; {plural(best.comparison.stale, 'test')} changed since" if best.comparison.stale else ""
    if best.comparison.changes:
        stale += f"; since then, {listed(best.comparison.changes)}"
    return f"{record_text(best.comparison)} ({p_text(best.p_adjusted)}{corrected}{stale})"


def _has_run(pool: Pool, suite: str) -> bool:
    tests = [pool.tests.get((suite, name)) for name in pool.expected.get(suite, ())]
    if not tests or suite in pool.changes:
        return False
    return all(test and test.side.passes and not test.stale for test in tests)


def _tests_needed(found: Comparison, challengers: int) -> int:
    """Where wins and losses at today's rates would become significant, to two figures.

    It solves the normal approximation to the sign test, with continuity correction, for the number of tests.
    """
    z = NormalDist().inv_cdf(1 - SIGNIFICANCE / 2 / challengers)
    lead, differing = found.wins - found.losses, found.wins + found.losses
    scale = ((z * math.sqrt(differing) + math.sqrt(z * z * differing + 4 * lead)) / (2 * lead)) ** 2
    needed = max(found.tests + 1, math.ceil(scale * found.tests))
    step: int = 10 ** max(0, len(str(needed)) - 2)
    return math.ceil(needed / step) * step
