"""A trial in words, the same in the terminal, the roster, the site and the blog."""

import math
import shlex
from collections import Counter

from merlin_site.config.settings import MAX_TRIAL_TESTS, Config
from merlin_site.decisions.comparison_wording import interval_text, listed
from merlin_site.decisions.next_commands import adopt_command, trial_command
from merlin_site.decisions.savings import Price
from merlin_site.decisions.trials import Trial
from merlin_site.text import units


def headline(trial: Trial) -> str:
    new, old, role = trial.challenger, trial.against, f" as {trial.role}" if trial.role else ""
    met_holder = old == trial.incumbent
    return {
        "swap": f"Swap {old} for {new}{role}" if met_holder else f"{new} beats {old}{role}",
        "no_worse": f"{new} is no worse than {old}{role}, and cheaper",
        "keep": f"Keep {old}{role} rather than {new}" if met_holder else f"{old} stays ahead of {new}{role}",
        "unfit": f"{new} is unfit{role}",
        "undecided": f"Undecided between {new} and {old}{role}",
    }[trial.verdict]


def sentence(trial: Trial, *, in_full: bool = True) -> str:
    """The verdict and the lead. In full, also the price and the families that made the difference."""
    if trial.verdict == "unfit":
        return f"{headline(trial)}: it {trial.reason}."
    if not trial.tests:
        return f"{headline(trial)}: no test has been graded for both."
    lead = f"after {units.plural(trial.tests, 'test')} {trial.challenger} {_lead(trial)}{_meaning(trial)}"
    price = f"it takes {price_text(trial.price)}" if price_text(trial.price) else ""
    untimed = "time is not compared, as the two differ in machine or concurrency" if trial.price.timed_apart else ""
    detail = [price, untimed, _families(trial)] if in_full else []
    clauses = [lead, *detail, trial.judges and f"answers were {trial.judges}"]
    return f"{headline(trial)}: {'; '.join(filter(None, clauses))}."


def finding(trial: Trial) -> str:
    """The sentence without its headline."""
    rest = sentence(trial).removeprefix(f"{headline(trial)}: ")
    return rest[0].upper() + rest[1:]


def next_step(trial: Trial, config: Config) -> tuple[str, str] | None:
    """Words that lead up to a command, and the command."""
    if trial.verdict == "unfit":
        return None
    if step := going_on(trial):
        return step
    if trial.favours_challenger and trial.role in config.roster:
        if config.roster[trial.role].provider == trial.incumbent:
            return "To make the swap:", adopt_command(trial.role, trial.challenger)
        if config.roster[trial.role].provider != trial.challenger:
            return "To try it against the role's holder:", trial_command(trial.role, trial.challenger)
    if trial.groups:
        return "To read the replies:", show_command(trial)
    return None


def going_on(trial: Trial) -> tuple[str, str] | None:
    """The same for a trial that more tests could decide."""
    resume = ["merlin", "trial", trial.challenger, *_role(trial), "--resume"]
    if not trial.finished:
        return "To go on:", shlex.join(resume)
    if trial.verdict == "undecided" and _has_more_tests(trial) and trial.max_tests < MAX_TRIAL_TESTS:
        more = min(MAX_TRIAL_TESTS, max(600, 2 * trial.max_tests))
        return "To ask more tests:", shlex.join([*resume, "--max-tests", str(more)])
    return None


def show_command(trial: Trial) -> str:
    suites = sorted({group.suite for group in trial.groups})
    return shlex.join(["merlin", "show", f"{trial.challenger},{trial.against}", *(suites if len(suites) == 1 else [])])


def _has_more_tests(trial: Trial) -> bool:
    """Where most of the tests were repeats, further ones would be too."""
    return trial.planned_tests == trial.max_tests and trial.repeated <= trial.tests


def _role(trial: Trial) -> list[str]:
    return ["--role", trial.role] if trial.role else ["--against", trial.incumbent]


def _lead(trial: Trial) -> str:
    bounds = f"its true lead is {interval_text(trial.low, trial.high)}"
    if trial.wins == trial.losses:
        return f"is level ({bounds})"
    points = units.plural(max(1, math.floor(abs(trial.lead) + 0.5)), "point")
    return f"{'leads' if trial.lead > 0 else 'trails'} by {points} ({bounds})"


def _meaning(trial: Trial) -> str:
    terms = trial.terms
    if trial.verdict == "no_worse":
        saved = listed(["memory" if trial.price.on_cpu and name == "VRAM" else name for name in trial.price.saves])
        return f", so it is at most {terms.tolerate_points:g} points worse, for clearly less {saved}"
    if trial.verdict == "keep":
        return ", so it is worse" if trial.high < 0 else f", so any lead is under {terms.margin_points:g} points"
    if trial.verdict == "undecided" and trial.finished:
        if _has_more_tests(trial):
            return ", and the tests ran out"
        if trial.repeated:
            return f", and its suites hold no more, apart from {units.plural(trial.repeated, 'repeat')} of those"
        return ", and its suites hold no more"
    return ""


def price_text(price: Price) -> str:
    """As in "2.1 s a test against 1.0 s". Empty if nothing was measured for both."""
    parts = []
    if time := price.time_ms:
        parts.append(f"{units.duration(time.a)} a test against {units.duration(time.b)}")
    if memory := price.memory_bytes:
        parts.append(f"{units.size(memory.a)} of {'memory' if price.on_cpu else 'VRAM'} against {units.size(memory.b)}")
    if (cost := price.cost_usd) and (cost.a or cost.b):
        parts.append(f"{units.dollars(1000 * cost.a)} for 1,000 tests against {units.dollars(1000 * cost.b)}")
    return listed(parts)


def _families(trial: Trial) -> str:
    net: Counter[str] = Counter()
    for group in trial.groups:
        net[group.family] += group.challenger_passes - group.incumbent_passes
    gained = [f"{family} ({count:+})" for family, count in net.most_common(2) if count > 0]
    lost = [f"{family} ({count:+})" for family, count in reversed(net.most_common()[-2:]) if count < 0]
    parts = [f"{verb} most on {listed(found)}" for verb, found in (("gained", gained), ("lost", lost)) if found]
    return f"it {', and '.join(parts)}" if parts else ""
