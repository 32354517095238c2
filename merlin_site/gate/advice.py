"""Says why a value is near or past its limit, and what mends it."""

import math
from collections.abc import Sequence

from merlin_site.gate import limits
from merlin_site.gate.admission import Case, Item, labels, rerun, show_command
from merlin_site.gate.findings import Finding
from merlin_site.gate.slos import SLOS
from merlin_site.gate.slos.definition import Blame
from merlin_site.gate.slos.timing import first_token_ms, latency_ms

__all__ = ["against_limit", "first_token_ms", "latency_ms", "show_command"]


def against_limit(case: Case, slo: str, provider: str | None, value: float, items: Sequence[Item]) -> list[Finding]:
    """Nothing for a value that passes."""
    objective, limit, warn_fraction = SLOS[slo], case.limit(slo), case.config.gate.warn_fraction
    status = limits.judge(slo, value, limit, warn_fraction)
    shown, bound = limits.value_text(slo, value, limit, warn_fraction), limits.limit_text(slo, limit)
    if status == "PASS":
        return []
    if status == "WARN":
        return [Finding(status, "limit", f"{shown} is close to the limit of {bound}")]
    side, move = ("under", "lower") if objective.is_floor else ("over", "raise")
    problem = f"The value ({shown}) is {side} the limit of {bound}"
    otherwise = f", or {move} `{objective.key}` in `[merlin.gate]`"
    if objective.is_floor and not value:
        problem, otherwise = "It passes none of the gate's tests", f", or set `{objective.key} = false`"
    if provider and (blame := objective.blame) and (worst := _to_blame(blame, limit, items)):
        problem += f". {blame.heading}: {labels(worst)} (see {show_command(provider, worst[0])})"
        fix = f"{rerun(case, provider, worst)} once that is mended"
        if math.isinf(value):
            otherwise = f". {blame.if_infinite}"
    elif samples := objective.given(case.inputs):
        fix = f"Mend the cause and give new samples in `{samples.source}`"
    else:
        fix = f"Mend the cause and run `{objective.command}`"
    return [Finding(status, "limit", problem, fix + otherwise)]


def _to_blame(blame: Blame, limit: float, items: Sequence[Item]) -> list[Item]:
    """Worst first."""
    excess = {item.label: max(blame.excess(seen.row, limit) for seen in item.rows) for item in items}
    return sorted((item for item in items if excess[item.label] > 0), key=lambda item: -excess[item.label])
