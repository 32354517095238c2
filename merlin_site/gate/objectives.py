"""Gives each SLO its evidence, and turns its readings into the rows of the report."""

import math
from collections.abc import Iterable
from statistics import median

from msgspec.structs import replace

from merlin_site.errors import suggest
from merlin_site.gate import scope
from merlin_site.gate.limits import Limit, against_limit
from merlin_site.gate.outcome import Metric
from merlin_site.gate.reasons import Reason, quoted
from merlin_site.gate.slos import enabled
from merlin_site.gate.slos.definition import Reading, Slo
from merlin_site.gate.usable_rows import Case, Evidence, admit, missing
from merlin_site.suites.catalog import suite_paths


def measure(case: Case) -> list[Metric]:
    """A row for each SLO that is on, and for each provider where it is about one."""
    return [_metric(case, slo, reading) for slo in enabled(case.config.gate) for reading in _readings(case, slo)]


def _readings(case: Case, slo: Slo) -> list[Reading]:
    if samples := slo.given(case.inputs):
        return [Reading(value=median(samples.ms), samples=samples)]
    if slo.tests is None or not (case.providers or slo.limit(case.config.gate)):
        return slo.measure(case, {})
    if not case.providers:
        problem, pending = f"The archive {quoted(case.config.bench.results_dir)} has no results", case.pending
        gap = missing(problem, "Run `merlin bench --gate`", pending=pending.providers_edited, needs_run=True)
        return [Reading(reasons=[gap])]
    return slo.measure(case, {provider: _evidence(case, provider, slo.tests) for provider in case.providers})


def _evidence(case: Case, provider: str, wanted: str) -> Evidence:
    """`wanted` is an SLO's `tests`."""
    gate = case.config.gate
    if wanted == "budgeted":
        tests = scope.tool_tests(case, provider)
        fix = "Give a test with tools that key, or set `tool_call_ratio = false`"
        faults = [] if tests else [missing("No test carries `expected_tool_calls`", fix)]
    elif wanted == "all":
        tests = scope.needed_tests(case, provider)
        faults = _unlisted(case, scope.judged_suites(gate).items())
    else:
        tests = scope.whole(case.suites, getattr(gate, wanted))
        faults = _unlisted(case, [(name, wanted) for name in getattr(gate, wanted)])
    evidence = admit(case, provider, tests, timed=wanted == "latency_suites")
    return Evidence(evidence.items, evidence.reasons + faults)


def _unlisted(case: Case, named: Iterable[tuple[str, str]]) -> list[Reason]:
    """Failures for the suites, each with the key that names it, whose tests are not known."""
    reasons = []
    for name, key in named:
        if name not in case.suites:
            fix = f"Mend `{key}` in `[merlin.gate]`: {quoted(suggest(name, suite_paths(case.config)))}"
            reasons.append(Reason("FAIL", "unknown_suite", f"There is no suite {quoted(name)}", fix))
        elif not case.suites[name].tests:
            problem = f"The tests of {quoted(name)} cannot be listed without a download"
            reasons.append(missing(problem, "Give its dataset's length as `rows`"))
    return reasons


def _metric(case: Case, slo: Slo, reading: Reading) -> Metric:
    """No value is shown while evidence is missing, since a part of the tests must not stand for all of them."""
    reasons = tuple(dict.fromkeys(reading.reasons))
    rows = [seen for item in reading.items for seen in item.rows]
    metric = Metric(
        id=slo.id,
        provider=reading.provider,
        value_text=reading.text,
        samples=len(rows),
        since=min((seen.at for seen in rows), default=None),
        machines=tuple(sorted({seen.result.machine.name for seen in rows})),
        sources=tuple(sorted({case.source(seen.path) for seen in rows})),
        shares=reading.shares,
        reasons=reasons,
        regression=reading.regression,
    )
    if slo.rule:
        return replace(metric, value=reading.value, limit_text=slo.rule)
    limit = Limit(slo, slo.limit(case.config.gate), case.config.gate.warn_fraction)
    metric = replace(metric, limit=limit.bound, limit_text=limit.text)
    if given := reading.samples:
        metric = replace(
            metric, samples=len(given.ms), since=given.at, machines=given.machines, sources=(given.source,)
        )
    if (value := reading.value) is None or metric.status == "FAIL":
        return metric
    text = limit.value_text(value)
    return replace(
        metric,
        value=None if math.isinf(value) else round(value, 12),
        value_text=f"{text} so far" if any(reason.cause == "missing" for reason in reasons) else text,
        reasons=(*against_limit(case, limit, reading.provider, value, reading.items), *reasons),
    )
