"""Holds a value against its limit, and writes both so that the verdict can be read off them."""

import math

from merlin_site.gate.findings import Status
from merlin_site.gate.slos import SLOS

# Floating-point sums and products are off in the sixteenth digit, so values are compared to twelve.
_DIGITS = 12


def judge(slo: str, value: float, limit: float, warn_fraction: float) -> Status:
    """A floor, such as the pass rate's, is judged by its shortfall from 100%. Nothing at all is under every floor."""
    if SLOS[slo].is_floor:
        if not value:
            return "FAIL"
        value, limit = round(1 - value, _DIGITS + 2), round(1 - limit, _DIGITS + 2)
        if not value or not limit:
            return "FAIL" if value else "PASS"
    used = round(value / limit, _DIGITS)
    return "FAIL" if used > 1 else "WARN" if used >= warn_fraction else "PASS"


def value_text(slo: str, value: float, limit: float, warn_fraction: float) -> str:
    """With as many decimals as it takes not to round across a threshold, or down to nothing."""
    unit = SLOS[slo].unit
    if math.isinf(value):
        return unit.infinite
    status = judge(slo, value, limit, warn_fraction)
    for decimals in range(unit.decimals, _DIGITS + 1):
        rounded = round(value * unit.scale, decimals)
        if bool(rounded) == bool(value) and judge(slo, rounded / unit.scale, limit, warn_fraction) == status:
            break
    return unit.pattern.format(f"{value * unit.scale:.{decimals}f}")


def limit_text(slo: str, limit: float) -> str:
    unit = SLOS[slo].unit
    whole, _, decimals = f"{limit * unit.scale:.9f}".rstrip("0").partition(".")
    text = unit.pattern.format(f"{whole}.{decimals.ljust(unit.limit_decimals, '0')}".rstrip("."))
    return text if limit else f"more than {text}"
