"""The SLO that a provider's newest answers are no worse than its earlier ones."""

from merlin_site.decisions.comparison_wording import p_text
from merlin_site.gate.reasons import Reason, listed, quoted
from merlin_site.gate.slos.definition import Reading, Slo
from merlin_site.gate.usable_rows import Case, rerun_suites, unreadable
from merlin_site.scores.regression import SIGNIFICANCE, Regression
from merlin_site.text.units import percent


def _measure(case: Case, provider: str) -> Reading | None:
    """None for a provider with a single run, which has nothing to be compared with."""
    history, must_pass = case.finder.history, case.config.gate.regression == "fail"
    # Any of a provider's files can be one side of the comparison, however old it is.
    reasons = unreadable(case, case.finder.faults(provider), provider) if must_pass else []
    if not reasons and len({e.run for e in history.entries if e.provider == provider and e.kind == "result"}) < 2:
        return None
    if found := history.regression(provider):
        reasons.append(Reason("FAIL" if must_pass else "WARN", "limit", _problem(found), _ways_out(case, found)))
        text = f"{len(found.worse):,} worse, {len(found.better):,} better"
        return Reading(provider=provider, value=len(found.worse), text=text, reasons=reasons, regression=found)
    if hidden := history.regression(provider, at_worst=True):
        problem = f"{quoted(provider)} has a regression if it fails the tests that its newest run left without a grade"
        rerun = rerun_suites(case, provider, [suite for suite, _ in hidden.worse])
        reasons.append(Reason("FAIL" if must_pass else "WARN", "missing", problem, rerun, provider))
    if reasons:
        return Reading(provider=provider, reasons=reasons)
    if (configured := history.config.providers.get(provider)) and configured.baseline:
        problem = f"Runs before the `baseline`, {quoted(configured.baseline)}, are not compared"
        reasons.append(Reason("PASS", "limit", problem))
    return Reading(provider=provider, value=0, text="none found", reasons=reasons)


def _problem(found: Regression) -> str:
    sentences = [
        f"{quoted(found.provider)} has {found.text} ({p_text(found.p)})",
        f"Its pass rate on the tests compared was {percent(found.before)}, and is now {percent(found.after)}",
        f"Since run {quoted(found.earlier_run)}, {found.changes_text}",
        f"Worse: {listed(map('/'.join, found.worse), 10)}",
    ]
    if found.better:
        sentences.append(f"Better: {listed(map('/'.join, found.better), 10)}")
    return ". ".join(sentences)


def _ways_out(case: Case, found: Regression) -> str:
    rerun = rerun_suites(case, found.provider, [suite for suite, _ in found.worse])
    baseline, table = quoted(f'baseline = "{found.run}"'), quoted(case.config.table_of(found.provider))
    return (
        f"There are three ways out. First, roll back what changed and measure again. {rerun}."
        f" Second, waive it with `Scope: {SLO.name}`. Third, accept the fall by setting {baseline} in {table}"
    )


SLO = Slo(
    id="regression",
    name="Regression",
    key="regression",
    tests=None,
    measure=lambda case, _: [reading for provider in case.providers if (reading := _measure(case, provider))],
    rule=f"p < {SIGNIFICANCE}",
)
