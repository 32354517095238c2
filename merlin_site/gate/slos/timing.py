"""The SLOs on how long a reply takes: the p95 of its latency, and the median time to its first token."""

import math

from merlin_site.gate import inputs
from merlin_site.gate.reasons import Reason, quoted
from merlin_site.gate.slos.definition import Blame, Reading, Slo, each_provider
from merlin_site.gate.usable_rows import Case, Evidence, having, labels, missing, timed_out, without
from merlin_site.results.records import Measurement
from merlin_site.scores.statistics import first_tokens, p95

_MORE_TIME = "If it was cut off too soon, first raise its `timeout_s` or `stall_timeout_s`"


def latency_ms(row: Measurement) -> float | None:
    return math.inf if timed_out(row) else row.latency_ms


def first_token_ms(row: Measurement) -> float:
    """A reply without a first token counts as its whole latency, since leaving it out could lower the median."""
    return next((ms for ms in (row.ttft_ms, latency_ms(row)) if ms is not None), math.inf)


def _latency(case: Case, provider: str, evidence: Evidence) -> Reading:
    items, reasons = without(case, provider, evidence, "has no latency for", lambda row: latency_ms(row) is None)
    samples = [latency_ms(seen.row) or 0 for item in items for seen in item.rows]
    if timeouts := having(items, timed_out):
        problem = f"{quoted(provider)} timed out on {labels(timeouts)}, which counts as over the limit"
        reasons.append(Reason("PASS", "limit", problem))
    return Reading(provider=provider, value=p95(samples) if samples else None, items=items, reasons=reasons)


def _ttft(_: Case, provider: str, evidence: Evidence) -> Reading:
    items, reasons = evidence.items, list(evidence.reasons)
    rows = [seen.row for item in items for seen in item.rows]
    if rows and all(row.ttft_ms is None and not timed_out(row) for row in rows):
        problem = f"{quoted(provider)} has no time to first token in its results"
        fix = f"Use a server that streams, or give samples in `{inputs.TTFT}`"
        reasons.append(missing(problem, fix, provider=provider))
    ttft = first_tokens((first_token_ms(row), row.warm) for row in rows)
    if ttft.warm is not None and ttft.cold is None:
        problem = f"{quoted(provider)} has only warm times to first token, which its server's prompt cache shortens"
        fix = "Empty that cache, by restarting the server or waiting, and run `merlin bench --gate` again"
        reasons.append(Reason("WARN", "doubt", problem, fix))
    return Reading(provider=provider, value=ttft.p50, items=items, reasons=reasons)


LATENCY = Slo(
    id="latency_p95",
    name="Provider p95 latency",
    key="latency_p95_ms",
    tests="latency_suites",
    measure=each_provider(_latency),
    blame=Blame("Slowest", lambda row, limit: (latency_ms(row) or 0) - limit, _MORE_TIME),
)
TTFT = Slo(
    id="ttft_p50",
    name="Streaming TTFT p50",
    key="ttft_p50_ms",
    tests="latency_suites",
    measure=each_provider(_ttft),
    blame=Blame("Slowest", lambda row, limit: first_token_ms(row) - limit, _MORE_TIME),
    given=lambda given: given.ttft,
)
