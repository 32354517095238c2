"""The SLOs by id, in the report's order. To add one, write its module and list it here."""

from merlin_site.config.settings import Gate
from merlin_site.gate.slos import cost, pass_rate, regression, timing, tool_calls, verify
from merlin_site.gate.slos.definition import Slo

_LISTED = (timing.LATENCY, cost.SLO, tool_calls.SLO, verify.SLO, timing.TTFT, pass_rate.SLO, regression.SLO)
SLOS = {slo.id: slo for slo in _LISTED}


def enabled(gate: Gate) -> list[Slo]:
    return [slo for slo in SLOS.values() if getattr(gate, slo.key) is not False]
