"""Each SLO at, just under and just over its thresholds."""

import shutil

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from merlin_site.gate import limits, slos
from merlin_site.gate.inputs import Samples
from tests.archives import Run

SLOS = ["latency_p95", "adversarial_cost", "tool_calls", "verify_median", "ttft_p50"]
EDGES = [(0.899, "PASS"), (0.9, "WARN"), (0.901, "WARN"), (0.999, "WARN"), (1, "WARN"), (1.001, "FAIL")]


def test_a_good_archive_passes_every_slo(gated):
    gated.green()
    outcome = gated.evaluate()
    assert outcome.status == "PASS"
    assert [(m.id, m.provider, m.value, m.limit, m.samples) for m in outcome.metrics] == [
        ("latency_p95", "a", 1000, 8000, 4),
        ("adversarial_cost", None, 0.004, 0.1, 4),
        ("tool_calls", "a", 1, 1.5, 2),
        ("verify_median", None, 1000, 90000, 1),
        ("ttft_p50", "a", 100, 1500, 4),
        ("pass_rate", "a", 1, 0, 8),
    ]


@pytest.mark.parametrize(("used", "status"), EDGES)
def test_every_slo_at_its_edges(gated, used, status):
    gated.bench(suites=["basic", "reasoning"], latency_ms=8000 * used, ttft_ms=1500 * used)
    gated.write_suite("engineering", ["fix", "find"], budget=2000)
    gated.bench(
        suites=["engineering", "roleplaying", "refusal"], latency_ms=25_000 * used, tool_calls=round(3000 * used)
    )
    Run(gated.results).verification([1, 90_000 * used, 1e6])
    expected = dict.fromkeys(SLOS, status) | {"pass_rate": "PASS", "regression": "PASS"}
    assert {metric.id: metric.status for metric in gated.evaluate().metrics} == expected


@pytest.mark.parametrize(("used", "status"), EDGES)
def test_given_samples_at_their_edges_replace_the_archives(gated, used, status):
    gated.green(["a", "b"])
    samples = {"verify": Samples((90_000 * used,), "given"), "ttft": Samples((1400 * used, 1600 * used), "given")}
    found = [(m.id, m.provider, m.status) for m in gated.evaluate(**samples).metrics if m.sources == ("given",)]
    assert found == [("verify_median", None, status), ("ttft_p50", None, status)]


@pytest.mark.parametrize(
    ("slo", "value", "limit", "status", "text"),
    [
        ("adversarial_cost", 0.09, 0.1, "WARN", "$0.0900"),  # 0.9 * 0.1 is 0.09000000000000001.
        ("adversarial_cost", 0.1 + 0.2, 0.3, "WARN", "$0.3000"),
        ("adversarial_cost", 0.100001, 0.1, "FAIL", "$0.100001"),
        ("adversarial_cost", 0.000002, 0.1, "PASS", "$0.000002"),
        ("tool_calls", 27 / 20, 1.5, "WARN", "1.35×"),
        ("latency_p95", 8000.004, 8000, "FAIL", "8000.004 ms"),
        ("latency_p95", 7199.96, 8000, "PASS", "7199.96 ms"),
        ("pass_rate", 0.799, 0.8, "FAIL", "79.9%"),
        ("pass_rate", 0.8, 0.8, "WARN", "80%"),
        ("pass_rate", 0.82, 0.8, "WARN", "82%"),
        ("pass_rate", 0.83, 0.8, "PASS", "83%"),
        ("pass_rate", 1, 1, "PASS", "100%"),
        ("pass_rate", 0.999, 1, "FAIL", "99.9%"),
    ],
)
def test_rounding_moves_no_value_across_a_threshold(slo, value, limit, status, text):
    held = limits.Limit(slos.SLOS[slo], limit, 0.9)
    assert (held.judge(value), held.value_text(value)) == (status, text)


def test_limits_can_be_changed_and_turned_off(gated):
    gated.bench(suites=["basic"])
    off = {"adversarial_cost_usd": False, "tool_call_ratio": False, "verify_median_ms": False}
    gated.configure(latency_p95_ms=2000, warn_fraction=0.5, latency_suites=["basic"], **off)
    outcome = gated.evaluate()
    assert {m.id: m.status for m in outcome.metrics} == {"latency_p95": "WARN", "ttft_p50": "PASS", "pass_rate": "PASS"}
    assert outcome.off == ("Adversarial bundle cost", "Tool-call budget", "Verify lane median")


@pytest.mark.parametrize(("slow", "value"), [(1, 1000), (2, 9000)])
def test_p95_is_the_nearest_rank_of_both_suites_together(gated, slow, value):
    gated.bench(repeats=[{}] * 5)
    gated.bench(day=1, suites=["basic"], only=["add"], repeats=[{"latency_ms": 9000}] * slow + [{}] * (5 - slow))
    metric = gated.metric("latency_p95")
    assert (metric.value, metric.samples) == (value, 20)


def test_cost_and_calls_are_per_pass(gated):
    gated.bench(repeats=[{"latency_ms": 1000, "tool_calls": 4}, {"latency_ms": 3000, "tool_calls": 8}])
    gated.bench(day=1, suites=["engineering"], only=["fix"], tool_calls=2)
    assert gated.metric("adversarial_cost").value == 0.007
    assert gated.metric("tool_calls").value == (2 + 6) / 10


def test_cost_is_summed_over_providers_with_each_ones_share(gated):
    gated.bench("a", latency_ms=10_000)
    gated.bench("b", latency_ms=20_000)
    metric = gated.metric("adversarial_cost")
    assert (metric.status, metric.value) == ("FAIL", 0.12)
    assert {share.provider: share.value for share in metric.shares} == pytest.approx({"a": 0.04, "b": 0.08})


@pytest.mark.parametrize("price", [None, 0])
def test_a_cost_of_zero_or_none_fails_and_names_the_price_key(gated, price):
    gated.configure({"a": {"cost_per_hour": price}})
    gated.green()
    assert gated.metric("adversarial_cost").status == "FAIL"
    assert "Add `cost_per_hour`" in gated.reasons("adversarial_cost")


def test_a_price_added_later_applies_to_the_stored_tokens(gated):
    gated.green()
    gated.configure({"a": {"cost_per_hour": None, "input_cost_per_mtok": 10, "output_cost_per_mtok": 40}})
    assert gated.metric("adversarial_cost").value == 0.012
    gated.bench(day=1, suites=["refusal"], output_tokens=None)
    assert "no token counts" in gated.reasons("adversarial_cost")


@pytest.mark.parametrize(
    ("made", "expected", "status", "value"), [(0, 5, "WARN", 0), (0, 0, "WARN", 0), (1, 0, "FAIL", None)]
)
def test_no_calls_and_no_budget(gated, made, expected, status, value):
    gated.write_suite("engineering", ["fix", "find"], budget=expected)
    gated.bench(tool_calls=made)
    metric = gated.metric("tool_calls")
    assert (metric.status, metric.value) == (status, value)


def test_some_test_must_carry_a_budget(gated):
    (gated.root / "suites/engineering.toml").unlink()
    gated.bench(suites=["basic"])
    assert "No test carries `expected_tool_calls`" in gated.reasons("tool_calls")


def test_a_budget_in_another_suite_counts_once_it_has_been_run(gated):
    gated.write_suite("agents", ["plan", "never_run"], budget=5)
    gated.green()
    assert gated.evaluate().status == "PASS"
    gated.bench(suites=["agents"], only=["plan"], tool_calls=20)
    assert gated.metric("tool_calls").value == 30 / 15


def test_a_timeout_never_makes_anything_look_better(gated):
    gated.bench(status="timeout", latency_ms=5, tool_calls=1)
    assert {(m.status, m.value) for m in gated.evaluate().metrics} == {("FAIL", None), ("FAIL", 0)}
    assert gated.metric("latency_p95").value_text == "timeout"


def test_a_reply_with_no_first_token_cannot_lower_the_median(gated):
    gated.bench(ttft_ms=None, latency_ms=2000)
    assert "no time to first token" in gated.reasons("ttft_p50")
    gated.bench(day=1, suites=["basic"], only=["add"])
    assert gated.metric("ttft_p50").value == 2000


@pytest.mark.parametrize(("floor", "status"), [(0.7, "PASS"), (0.75, "WARN"), (0.76, "FAIL"), (0, "PASS")])
def test_min_pass_rate_makes_quality_an_slo(gated, floor, status):
    gated.configure(min_pass_rate=floor)
    gated.bench()
    gated.bench(day=1, suites=["basic"], status="fail")
    metric = gated.metric("pass_rate")
    assert (metric.value, metric.status) == (6 / 8, status)


def test_an_ungraded_row_has_a_latency_but_no_verdict(gated):
    gated.configure(min_pass_rate=0.1)
    gated.bench(status="ungraded")
    assert (gated.metric("latency_p95").status, gated.metric("pass_rate").status) == ("PASS", "FAIL")


def test_verify_takes_the_newest_samples_and_refuses_another_commands(gated):
    Run(gated.results, 1).verification([95_000])
    Run(gated.results, 0).verification([10])
    assert gated.metric("verify_median").value == 95_000
    Run(gated.results, 2).verification([10])
    gated.configure(verify_command="make test")
    assert gated.metric("verify_median").status == "FAIL"


@pytest.mark.parametrize(
    ("slo", "bad", "worse"),
    [
        ("latency_p95", {"latency_ms": 9000}, {"status": "timeout"}),
        ("ttft_p50", {"ttft_ms": 4000}, {"ttft_ms": 5000}),
        ("tool_calls", {"tool_calls": 8}, {"tool_calls": 20}),
    ],
)
def test_a_failure_names_the_worst_tests_and_how_to_rerun_just_their_suite(gated, slo, bad, worse):
    suite, first, second = ("engineering", "fix", "find") if slo == "tool_calls" else ("reasoning", "liar", "ages")
    gated.green()
    gated.bench(day=1, suites=[suite], only=[first], **bad)
    gated.bench(day=1, suites=[suite], only=[second], **worse)
    assert (
        f": `{suite}/{second}`, `{suite}/{first}` (see `merlin show a {suite} {second}`)."
        f" Run `merlin bench -p a --suite {suite}` once"
    ) in gated.reasons(slo)


def test_given_samples_that_fail_are_mended_only_by_other_samples(gated):
    assert "new samples in `GIVEN`" in gated.reasons("verify_median", verify=Samples((99_000,), "GIVEN"))


ROWS = st.fixed_dictionaries(
    {
        "status": st.sampled_from(["pass", "pass", "pass", "fail", "timeout", "error"]),
        "latency_ms": st.sampled_from([1, 7500, 9000, 30_000]),
        "ttft_ms": st.sampled_from([1, 1400, 2000]),
        "tool_calls": st.integers(0, 9),
        "day": st.integers(0, 2),
        "suites": st.sampled_from([["basic"], ["basic", "reasoning", "engineering", "roleplaying", "refusal"]]),
    }
)


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(own=st.lists(ROWS, min_size=1, max_size=2), others=st.lists(ROWS, min_size=1, max_size=2))
@pytest.mark.slow
def test_one_providers_results_never_improve_anothers_verdict(gated, own, others):
    shutil.rmtree(gated.results, ignore_errors=True)
    gated.configure(min_pass_rate=0.5)
    for run in own:
        gated.bench("a", **run)
    alone = gated.evaluate()
    for run in others:
        gated.bench("b", **run)
    together = {(m.id, m.provider): m for m in gated.evaluate().metrics}
    rank = ["PASS", "WARN", "FAIL"].index
    for metric in alone.metrics:
        beside = together[metric.id, metric.provider]
        assert beside == metric if metric.provider else rank(beside.status) >= rank(metric.status)
    assert gated.evaluate(required_providers=("a",)).metrics == alone.metrics
