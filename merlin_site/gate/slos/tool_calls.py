"""The SLO on the tool calls that a provider makes, as a multiple of those that its tests expect."""

import math
from collections.abc import Sequence
from statistics import fmean

from merlin_site.chat.replies import CALL_AS_TEXT
from merlin_site.gate.reasons import Reason, quoted
from merlin_site.gate.slos.definition import Blame, Reading, Slo, Unit, each_provider
from merlin_site.gate.usable_rows import Case, Evidence, Item, labels, outdated, show_command, timed_out, without
from merlin_site.results.archive import Observation
from merlin_site.suites.workspace import edits_in_blocks


def _measure(case: Case, provider: str, evidence: Evidence) -> Reading:
    items, reasons = without(case, provider, evidence, "timed out, so not all its calls are known, on", timed_out)
    if changed := [i for i in items if any(s.row.expected_tool_calls != i.test.expected_tool_calls for s in i.rows)]:
        problem = f"{quoted(provider)} ran {labels(changed)} on an earlier budget"
        reasons.append(outdated(case, problem, "Run `merlin regrade`", provider, changed))
    made = math.fsum(fmean(seen.row.tool_calls for seen in item.rows) for item in items)
    expected = math.fsum(fmean(_budget(case, item, seen) for seen in item.rows) for item in items)
    if items and not made:
        reasons.append(_no_calls(provider, items))
    unbudgeted = math.inf if made else 0.0
    ratio = made / expected if expected else unbudgeted
    return Reading(provider=provider, value=ratio if items else None, items=items, reasons=reasons)


def _no_calls(provider: str, items: Sequence[Item]) -> Reason:
    problem = f"{quoted(provider)} made no tool call at all"
    as_text = [item for item in items if any(CALL_AS_TEXT in seen.row.quirks for seen in item.rows)]
    if not as_text:
        return Reason("WARN", "doubt", problem, f"See why with {show_command(provider, items[0])}")
    problem += f": on {labels(as_text)} it wrote its calls as text, which the server did not take for calls"
    fix = "Use a model or a chat template with native tool calls"
    return Reason("WARN", "doubt", problem, f"{fix}; {show_command(provider, as_text[0])} shows such a reply")


def _budget(case: Case, item: Item, seen: Observation) -> int:
    if edits_in_blocks(item.test, seen.result.settings.edits):
        return 0  # It could call nothing, and its unused budget would hide the calls of other tests.
    row = seen.row
    budget = (item.test.expected_tool_calls or 0) if row.expected_tool_calls is None else row.expected_tool_calls
    return min(budget, case.budget_caps.get((item.suite, item.test.name), budget))


SLO = Slo(
    id="tool_calls",
    name="Tool-call budget",
    key="tool_call_ratio",
    tests="budgeted",
    measure=each_provider(_measure),
    unit=Unit("{}×", decimals=2, infinite="unbudgeted calls"),
    blame=Blame(
        "Most over budget",
        lambda row, limit: row.tool_calls - limit * (row.expected_tool_calls or 0),
        "If the calls are right, raise `expected_tool_calls` and run `merlin regrade`",
    ),
)
