"""Says why a value is near or past its limit, and what mends it."""

import math
from collections.abc import Sequence

from merlin_site.gate.limits import Limit
from merlin_site.gate.reasons import Reason
from merlin_site.gate.slos.definition import Blame
from merlin_site.gate.usable_rows import Case, Item, labels, rerun, show_command


def against_limit(case: Case, limit: Limit, provider: str | None, value: float, items: Sequence[Item]) -> list[Reason]:
    """Nothing for a value that passes."""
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
