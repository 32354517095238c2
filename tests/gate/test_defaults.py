"""What the gate stops when nothing is configured."""

import pytest

from merlin_site.results.plans import PlannedProvider
from tests.archives import SETTINGS, Run, model, row

ONLY_REGRESSIONS = dict.fromkeys(
    ["latency_p95_ms", "adversarial_cost_usd", "tool_call_ratio", "verify_median_ms", "ttft_p50_ms"], False
)


def failures(gated, *flags):
    return [
        metric["id"] for metric in gated.project.json("gate", *flags, status=1)["metrics"] if metric["status"] == "FAIL"
    ]


@pytest.mark.parametrize("status", ["fail", "ungraded"])
def test_a_provider_that_passes_nothing_fails_however_quick_it_is(gated, status):
    Run(gated.results).verification([1000])
    gated.bench(status=status)
    assert failures(gated) == ["pass_rate"]
    gated.configure(min_pass_rate=False)
    assert gated.project.json("gate")["status"] == "PASS"


def test_one_pass_is_enough_and_needs_no_sandbox_for_the_rest(gated):
    Run(gated.results).verification([1000])
    gated.bench(suites=["basic", "reasoning", "engineering", "refusal"], status="ungraded")
    gated.bench(suites=["roleplaying"])
    assert gated.project.json("gate")["status"] == "PASS"


def test_a_pass_by_checks_that_have_since_changed_is_none(gated):
    gated.green()
    for file in (gated.root / "suites").iterdir():
        file.write_text(file.read_text().replace('type = "not_empty"', 'type = "contains", value = "never"'))
    assert failures(gated) == ["pass_rate"]
    assert "`merlin regrade`" in gated.report()


@pytest.mark.parametrize("line", ["Expires: 2020-01-01", "Scope: Regression", "Expirs: 2020-01-01"])
def test_a_waiver_from_the_flag_is_held_to_what_it_states(gated, line):
    Run(gated.results).verification([1000])
    gated.bench(latency_ms=9000)
    gated.project.write("w.txt", "Release manager: A. Person\n")
    assert gated.project.json("gate", "--waiver", "w.txt")["status"] == "WAIVED"
    gated.project.write("w.txt", f"Release manager: A. Person\n{line}\n")
    assert failures(gated, "--waiver", "w.txt") == ["latency_p95"]


def test_a_mistyped_variable_stops_the_gate(gated):
    gated.green()
    said = gated.project.run("gate", env={"MERLIN_REQUIRED_PROVIDER": "a,b"}, status=2).stderr
    assert "did you mean MERLIN_REQUIRED_PROVIDERS?" in said


def test_a_mistyped_provider_stops_a_gate_that_asks_for_no_evidence(gated):
    gated.configure(["llama"], required_providers=["lama"], **ONLY_REGRESSIONS)
    assert 'did you mean "llama"?' in gated.project.run("gate", status=2).stderr
    gated.configure(["llama"], required_providers=["llama"], latency_suites=["unused"], **ONLY_REGRESSIONS)
    assert gated.project.json("gate")["status"] == "PASS"


def test_a_model_that_was_only_tried_needs_no_evidence_until_it_holds_a_role(gated):
    gated.green()
    trial = Run(gated.results, 1, name="trial")
    trial.plan({"b": PlannedProvider(model=model("b"), settings=SETTINGS, work={})}, {}, challenger="b")
    trial.result("b", "work", [row("task")])
    assert gated.project.json("gate")["status"] == "PASS"
    settings = gated.root / "fledge.toml"
    settings.write_text(settings.read_text() + '[merlin.roster.scout]\nprovider = "b"\n')
    assert "latency_p95" in failures(gated)
