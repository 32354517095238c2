"""A role's ladder: who leads it, whom a challenger meets next, and how much proof a win then takes.

It is derived from the stored trials alone, so it is the same whether they came from one command or from ten.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from merlin_site.decisions.trials import Trial
from merlin_site.results.plans import FIRST_BAR

_BAR_STEP = 50
"""Tuned with scripts/benchmark_trials.py: lower gives too many false swaps, and higher misses a 10-point lead."""


class Reviewed(NamedTuple):
    """A stored trial, held against the project as it is today."""

    trial: Trial
    counts: bool = True
    """Its tests and its opponent are unchanged, so it was a chance of a false swap, even if it is now outdated."""
    same_challenger: bool = True
    """The challenger is set up as it was. One that is set up otherwise is a new challenger."""


class Winner(Struct, frozen=True):
    """A model that trials favour over the holder, directly or through other winners."""

    wins: tuple[Trial, ...]
    """The first was against the holder, and each further one against the winner of the one before."""

    @property
    def trial(self) -> Trial:
        return self.wins[-1]

    @property
    def provider(self) -> str:
        return self.trial.challenger

    @property
    def lead(self) -> float:
        """Over the holder, in points."""
        return sum(trial.lead for trial in self.wins)


class Ladder(Struct, frozen=True, kw_only=True):
    role: str | None
    holder: str
    trials: tuple[Trial, ...]
    """One for each pair of models, newest first. Those that are `outdated` have no say."""
    winners: tuple[Winner, ...]
    """Best first."""
    faced: int
    """How many challengers have had their chance."""
    bars: dict[str, float]
    """The bar that each of them met."""

    @property
    def leader(self) -> str:
        return self.winners[0].provider if self.winners else self.holder

    @property
    def rungs(self) -> list[str]:
        """The models that a challenger can meet, best first. One that was only no worse is not among them, since each
        model that was no worse than the last could be a little worse again.
        """
        return [*(winner.provider for winner in self.winners if winner.trial.verdict == "swap"), self.holder]

    def bar_for(self, name: str) -> float:
        """A challenger keeps its bar, so that trying it again is no second chance."""
        return self.bars.get(name) or (_BAR_STEP * (self.faced + 1) if self.faced else FIRST_BAR)

    def next_opponent(self, name: str, *, short_of_room: bool = False, has_seat: bool = False) -> str | None:
        """None once the ladder has its verdict on the model.

        A team that is `short_of_room` may be unable to take the best model. So one that fails to beat a larger model
        goes on down the ladder, as does one that `has_seat` in another role, where its memory is spent already.
        """
        own, rungs = self.trials_of(name), self.rungs
        if any(trial.verdict == "unfit" for trial in own):
            return None
        if unfinished := [trial for trial in own if not trial.finished]:
            return unfinished[-1].against
        if failed := [trial for trial in own if not trial.favours_challenger]:
            lowest = max(failed, key=lambda trial: rungs.index(trial.against))
            memory = lowest.price.memory_bytes
            takes_less = has_seat or not memory or memory.a < memory.b
            goes_on = short_of_room and takes_less and len(failed) == len(own) and lowest.against != self.holder
            return rungs[rungs.index(lowest.against) + 1] if goes_on else None
        beaten = (trial.against for winner in self.winners if winner.provider == rungs[0] for trial in winner.wins)
        return None if name in (rungs[0], *beaten) or any(trial.against == rungs[0] for trial in own) else rungs[0]

    def trials_of(self, name: str) -> list[Trial]:
        """Those of a challenger that still stand, oldest first."""
        return [trial for trial in reversed(self.trials) if trial.challenger == name and not trial.outdated]


def climb(role: str | None, holder: str, reviewed: Sequence[Reviewed]) -> Ladder:
    """`reviewed` holds the role's trials, oldest first."""
    pairs: dict[tuple[str, str], Trial] = {}
    for trial, *_ in reviewed:
        earlier = pairs.get(pair := (trial.challenger, trial.against))
        if not earlier or earlier.outdated or not (trial.outdated or _is_cut_shorter(trial, earlier)):
            pairs.pop(pair, None)
            pairs[pair] = trial
    winners = _winners(holder, [trial for trial in pairs.values() if not trial.outdated])
    rungs = {holder, *(winner.provider for winner in winners if winner.trial.verdict == "swap")}
    trials = [
        trial
        if trial.outdated or trial.against in rungs
        else replace(trial, outdated=f"{trial.against} does not hold the role")
        for trial in reversed(pairs.values())
    ]
    chances = [
        (trial, same_challenger)
        for trial, counts, same_challenger in reviewed
        if counts and trial.tests and trial.against in rungs
    ]
    return Ladder(
        role=role,
        holder=holder,
        trials=tuple(trials),
        winners=winners,
        faced=len({(trial.challenger, trial.bar) for trial, _ in chances}),
        bars={trial.challenger: trial.bar for trial, same_challenger in chances if same_challenger},
    )


def _is_cut_shorter(trial: Trial, earlier: Trial) -> bool:
    """A lower --max-tests only leaves out evidence that the earlier trial had."""
    return trial.finished and trial.verdict == "undecided" and trial.tests < earlier.tests


def _winners(holder: str, trials: list[Trial]) -> tuple[Winner, ...]:
    """A winner ranks above the model that it beat. Of two that beat the same model, the better is the one that was
    shown to be better and not just no worse, then the one with fewer defeats, then the one with more proven lead.
    """
    defeats = [trial.challenger for trial in trials if trial.finished and not trial.favours_challenger]

    def chains(wins: tuple[Trial, ...], opponent: str) -> Iterator[Winner]:
        for trial in trials:
            is_beaten = any(win.against == trial.challenger for win in wins)
            if trial.against == opponent and trial.favours_challenger and not is_beaten:
                yield Winner((*wins, trial))
                if trial.verdict == "swap":
                    yield from chains((*wins, trial), trial.challenger)

    def strength(winner: Winner) -> list[tuple[bool, int, float]]:
        return [(win.verdict == "swap", -defeats.count(win.challenger), win.low) for win in winner.wins]

    best: dict[str, Winner] = {}
    for winner in sorted(chains((), holder), key=strength, reverse=True):
        best.setdefault(winner.provider, winner)
    return tuple(best.values())
