"""Holds a value against its limit, and writes both so that the verdict can be read off them."""

import math

from msgspec import Struct

from merlin_site.gate.reasons import Status
from merlin_site.gate.slos.definition import Slo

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
            rounded = round(value * unit.scale, decimals)
            if bool(rounded) == bool(value) and self.judge(rounded / unit.scale) == self.judge(value):
                break
        return unit.pattern.format(f"{value * unit.scale:.{decimals}f}")
