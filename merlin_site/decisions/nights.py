"""What a night of trials found. It rests on stored trials alone, so a later change to the roster leaves it be."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec import Struct

from merlin_site.decisions.comparison_wording import listed
from merlin_site.decisions.ladder import Ladder, Reviewed, climb
from merlin_site.decisions.trials import Trial
from merlin_site.results.plans import Night, Plan
from merlin_site.scores.answers import AnswerLog


class Round(Struct, frozen=True):
    """One role's part of a night."""

    trials: list[Trial]
    """In the order in which they were held."""
    ladder: Ladder

    @property
    def headline(self) -> str:
        place = f" as {self.ladder.role}" if self.ladder.role else ""
        return f"{self.ladder.leader} {'leads' if self.ladder.winners else 'stays'}{place}"

    @property
    def sentence(self) -> str:
        if self.ladder.winners:
            wins = reversed(self.ladder.winners[0].wins)
            steps = (f"{'beat' if w.verdict == 'swap' else 'is cheaper and no worse than'} {w.against}" for w in wins)
            said = f"{self.headline}: it {', which '.join(steps)}."
        else:
            said = f"{self.headline}: no challenger beat it."
        stopped = [trial.challenger for trial in self.trials if not trial.finished]
        return f"{said} The night ended with no verdict on {listed(stopped)}." if stopped else said


class NightReport(Struct, frozen=True, kw_only=True):
    night: Night
    plans: list[Plan]
    rounds: list[Round]
    lost: dict[str, str]
    """The models that could not be pulled, loaded or kept running, each with the reason."""
    waiting: list[str]
    """The models whose turn never came."""

    @property
    def headline(self) -> str:
        return "; ".join(found.headline for found in self.rounds) or "no model could be tried"


def night_report(log: AnswerLog, night: Night, trials: Sequence[Trial]) -> NightReport:
    """`trials` are all that have begun, oldest first."""
    plans = [plan for plan in log.trial_plans if plan.night and plan.night.id == night.id]
    earlier = [trial for trial in trials if trial.started_at < night.started_at]
    # A pair that met again, as after --resume, is told by its last trial.
    own = {(trial.role, trial.challenger, trial.against): trial for trial in trials if trial.night == night.id}
    by_role: dict[str | None, list[Trial]] = defaultdict(list)
    for trial in own.values():
        by_role[trial.role].append(trial)
    stopped = {name for trial in own.values() if not trial.finished for name in (trial.challenger, trial.against)}
    met = {name for trial in own.values() for name in (trial.challenger, trial.against)}
    skips = (skip for plan in plans for skip in log.with_trials().skips(plan.run))
    lost = {skip.provider: skip.reason for skip in skips if skip.provider in stopped or skip.provider not in met}
    known = {*met, *lost, *log.hidden, *(trial.challenger for trial in earlier)}
    return NightReport(
        night=night,
        plans=plans,
        rounds=[Round(held, _ladder(held, earlier)) for held in by_role.values()],
        lost=lost,
        waiting=[name for name in night.models if name not in known],
    )


def _ladder(held: list[Trial], earlier: list[Trial]) -> Ladder:
    """Of the earlier trials, it takes only the wins that made the night's opponents leaders."""
    role, holder = held[-1].role, held[-1].incumbent
    unexplained = {trial.against for trial in held} - {holder, *(t.challenger for t in held if t.verdict == "swap")}
    wins: list[Trial] = []
    for trial in reversed(earlier):
        if trial.role == role and trial.verdict == "swap" and trial.challenger in unexplained:
            wins.insert(0, trial)
            unexplained = (unexplained | {trial.against}) - {trial.challenger, holder}
    return climb(role, holder, [Reviewed(trial) for trial in (*wins, *held)])
