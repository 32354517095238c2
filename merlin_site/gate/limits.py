"""Holds a value against its limit, writes both so that the verdict can be read off them, and says what mends it."""

import math
from collections.abc import Sequence

from msgspec import Struct

from merlin_site.gate.reasons import Reason, Status
from merlin_site.gate.slos.definition import Blame, Slo
from merlin_site.gate.usable_rows import Case, Item, labels, rerun, show_command

# Floating-point sums and products are off in the sixteenth digit, so values are compared to twelve.
_DIGITS = 12


class Limit(Struct, frozen=True):
    slo: Slo
    bound: float
    warn_fraction: float

    @property
    def text(self) -> str:
        unit = self.slo.unit
        whole, _, decimals = f"{self.bound * unit.scale:.9f}".rstrip("0").partition(".")
        text = unit.pattern.format(f"{whole}.{decimals.ljust(unit.limit_decimals, '0')}".rstrip("."))
        return text if self.bound else f"more than {text}"

    def judge(self, value: float) -> Status:
        """A floor, such as the pass rate's, is judged by its shortfall from 100%. A value of 0 is under every floor."""
        bound = self.bound
        if self.slo.is_floor:
            if not value:
                return "FAIL"
            value, bound = round(1 - value, _DIGITS + 2), round(1 - bound, _DIGITS + 2)
            if not value or not bound:
                return "FAIL" if value else "PASS"
        used = round(value / bound, _DIGITS)
        if used > 1:
            return "FAIL"
        return "WARN" if used >= self.warn_fraction else "PASS"

    def value_text(self, value: float) -> str:
        """With as many decimals as it takes not to round across a threshold, or down to nothing."""
        unit = self.slo.unit
        if math.isinf(value):
            return unit.infinite
        for decimals in range(unit.decimals, _DIGITS + 1):
            rounded = int(value * unit.scale * 10**decimals + 0.5) / 10**decimals  # A half goes up, as on the site.
            if bool(rounded) == bool(value) and self.judge(rounded / unit.scale) == self.judge(value):
                break
        return unit.pattern.format(f"{rounded:.{decimals}f}")


def against_limit(case: Case, limit: Limit, provider: str | None, value: float, items: Sequence[Item]) -> list[Reason]:
    """Why a value is near or past its limit. Nothing for one that passes."""
    slo, status, shown = limit.slo, limit.judge(value), limit.value_text(value)
    if status == "PASS":
        return []
    if status == "WARN":
        return [Reason(status, "limit", f"{shown} is close to the limit of {limit.text}")]
    side, move = ("under", "lower") if slo.is_floor else ("over", "raise")
    problem = f"The value ({shown}) is {side} the limit of {limit.text}"
    otherwise = f", or {move} `{slo.key}` in `[merlin.gate]`"
    if slo.is_floor and not value:
        problem, otherwise = "It passes none of the gate's tests", f", or set `{slo.key} = false`"
    if provider and (blame := slo.blame) and (worst := _to_blame(blame, limit.bound, items)):
        problem += f". {blame.heading}: {labels(worst)} (see {show_command(provider, worst[0])})"
        fix = f"{rerun(case, provider, worst)} once that is mended"
        if math.isinf(value):
            otherwise = f". {blame.if_infinite}"
    elif samples := slo.given(case.inputs):
        fix = f"Mend the cause and give new samples in `{samples.source}`"
    else:
        fix = f"Mend the cause and run `{slo.command}`"
    return [Reason(status, "limit", problem, fix + otherwise)]


def _to_blame(blame: Blame, limit: float, items: Sequence[Item]) -> list[Item]:
    """Worst first."""
    excess = {item.label: max(blame.excess(seen.row, limit) for seen in item.rows) for item in items}
    return sorted((item for item in items if excess[item.label] > 0), key=lambda item: -excess[item.label])
