"""A comparison in words, the same in the terminal, the site and the blog."""

import math
from collections.abc import Callable, Sequence

from merlin_site.decisions.comparison import Comparison, Difference
from merlin_site.text import units


def listed(names: Sequence[str]) -> str:
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else "".join(names)


def p_text(p: float) -> str:
    return "p < 0.0001" if p < 0.0001 else f"p = {round(p, 4):g}"


def interval_text(low: float, high: float, form: str = "between {} and {}") -> str:
    """Bounds on a lead in points, rounded outwards. One near 0 keeps a decimal, so that its side of 0 shows."""
    low_scale, high_scale = (10 if abs(bound) < 1 else 1 for bound in (low, high))
    rounded = math.floor(low * low_scale) / low_scale, math.ceil(high * high_scale) / high_scale
    return form.format(*(f"{bound:+g}" if bound else "0" for bound in rounded))


def record_text(found: Comparison) -> str:
    """As in "8 wins, 1 loss and 3 ties"."""
    losses = f"{found.losses:,} {'loss' if found.losses == 1 else 'losses'}"
    return f"{units.plural(found.wins, 'win')}, {losses} and {units.plural(found.ties, 'tie')}"


def verdict_text(found: Comparison) -> str:
    if not found.tests:
        return f"{found.a} and {found.b} have no graded test in common.{unanswered_text(found)}"
    tests = units.plural(found.tests, "test") + (", by score" if found.by == "score" else "")
    evidence = f"{found.a} has {record_text(found)} on {tests} ({p_text(found.p)})."
    if found.winner:
        return f"{found.winner} is better: {evidence}"
    return f"Too few tests to tell: {evidence}{unanswered_text(found)}"


def unanswered_text(found: Comparison) -> str:
    """A sentence to append, with its space, or nothing if the tests that went unanswered could change no count."""
    gains = {found.a: found.could_win, found.b: found.could_lose}
    chances = [f"{name} could have won {units.plural(tests, 'more test')}" for name, tests in gains.items() if tests]
    return f" But for errors or an outage, {listed(chances)}." if chances else ""


def bounds_text(found: Comparison) -> str:
    """What the interval on the difference in pass rate rules out. Empty if there is none."""
    if found.low is None or found.high is None:
        return ""
    bounds = f"The 95% interval on {found.a}'s lead is {interval_text(found.low, found.high)} points"
    if found.low < 0 <= found.high:
        return f"{bounds}, so it is at most {units.plural(math.ceil(-found.low), 'point')} worse than {found.b}."
    return f"{bounds}."


def price_text(found: Comparison) -> str:
    """What it would cost to use `a` in place of `b`."""
    parts = [f"Time: {_time(found)}.", f"VRAM: {_memory(found)}."]
    if found.cost_usd:
        parts.append(f"Cost of these tests: {_change(found.cost_usd, units.dollars)}.")
    return " ".join(parts)


def _time(found: Comparison) -> str:
    if not found.time_ms:
        return "not comparable, as the two were not timed on the same tests, on one machine and at one concurrency"
    waited = ", timeouts included" if any(found.timeouts) else ""
    return f"{_change(found.time_ms, units.duration)} for {units.plural(found.timed, 'test')}{waited}"


def _memory(found: Comparison) -> str:
    vram, spill = found.vram_bytes, found.spill_bytes
    if not vram:
        return "not measured for both on one machine"
    if not vram.a and not vram.b:
        memory = f"; system memory: {_change(spill, units.size)}" if spill else ""
        return f"none, as both ran on the CPU{memory}"
    spills = ((found.a, spill.a), (found.b, spill.b)) if spill else ()
    spilled = [f"{units.size(size)} of {name}" for name, size in spills if size]
    where = f", and {listed(spilled)} {'sit' if spilled[1:] else 'sits'} in system memory" if spilled else ""
    return _change(vram, units.size) + where


def _change(change: Difference, unit: Callable[[float], str]) -> str:
    if unit(change.a) == unit(change.b):
        return f"{unit(change.a)} for either"
    direction = "more" if change.difference > 0 else "less"
    return f"{unit(abs(change.difference))} {direction} ({unit(change.a)} against {unit(change.b)})"
