"""A model that changes or gets worse, from `bench` against a server on loopback to the gate's verdict."""

import json
from datetime import UTC, datetime

import pytest

from tests.archives import Run
from tests.servers import ModelServer, Raw

TEST = '[[test]]\nname = "q{0}"\nprompt = "{1} {0}"\nchecks = [{{type = "contains", value = "yes"}}]\n'
GATE = """[merlin.bench]
builtin_suites = false
[merlin.gate]
latency_p95_ms = 600000
ttft_p50_ms = 600000
adversarial_cost_usd = false
tool_call_ratio = false
verify_median_ms = false
"""


class Served:
    """Two one-test suites for the gate, and a quiz of 21. The model gets the quiz's questions in `wrong` wrong."""

    def __init__(self, project, server):
        self.project, self.server = project, server
        server.answer = lambda asked: "no" if asked.prompt in [f"quiz {n}" for n in self.wrong] else "yes"
        for suite, size in {"basic": 1, "reasoning": 1, "quiz": 21}.items():
            project.write(f"suites/{suite}.toml", "".join(TEST.format(n, suite) for n in range(size)))
        self.configure()
        self.install("0.24.0", wrong=[20])
        project.run("bench")

    def configure(self, regression=None, more="", **keys):
        setting = "" if regression is None else f"regression = {json.dumps(regression)}\n"
        self.project.write("fledge.toml", GATE + setting + self.server.provider(**keys) + more)

    def install(self, version, wrong):
        self.server.pages["/api/version"] = Raw(json.dumps({"version": version}).encode())
        self.wrong = wrong

    def gate(self, *flags, status=0):
        """The verdict, and each row's status."""
        found = self.project.json("gate", *flags, status=status)
        return found["status"], {metric["id"]: metric["status"] for metric in found["metrics"]}

    def report(self):
        return (self.project.root / "performance-report.md").read_text(encoding="utf-8")

    def runs(self):
        return [plan["run"] for plan in sorted(self.project.stored("plan"), key=lambda plan: plan["started_at"])]


@pytest.fixture
def served(project):
    with ModelServer() as server:
        yield Served(project, server)


@pytest.fixture
def fallen(served):
    """An upgrade takes the quiz from 20 of 21 (95%) to 6 of 21 (29%)."""
    served.install("0.25.0", wrong=range(15))
    served.project.run("bench")
    return served


def test_an_upgrade_that_makes_the_model_worse_fails_and_says_what_changed(fallen):
    found = fallen.project.json("gate", status=1)
    [fall] = found["regressions"]
    row = {"id": "regression", "provider": "m:1b", "status": "FAIL", "value": 15, "limit": None}
    assert (found["status"], found["metrics"][-1]) == ("FAIL", row)
    assert (len(fall["worse"]), fall["better"]) == (15, [["quiz", "q20"]])
    assert [(c["what"], c["before"], c["after"]) for c in fall["changes"]] == [
        ("server", "Ollama 0.24.0", "Ollama 0.25.0")
    ]
    facts = ["Ollama 0.24.0 to Ollama 0.25.0", "`quiz/q0`", "Better: `quiz/q20`", "roll back", "`Scope: Regression`"]
    facts += ["was 96%", "now 35%"]  # Of 23 tests, with the gate's own two.
    assert [fact for fact in [*facts, f'baseline = "{fallen.runs()[1]}"'] if fact not in fallen.report()] == []
    fallen.configure(regression="warn")
    assert fallen.gate()[0] == "WARN"
    fallen.configure(regression=False)
    assert fallen.gate() == ("PASS", {"latency_p95": "PASS", "ttft_p50": "PASS", "pass_rate": "PASS"})
    assert "Turned off" in fallen.report().partition("Regression")[0]


@pytest.mark.slow
def test_running_the_worse_version_again_still_fails_and_rolling_back_passes(fallen):
    fallen.configure("fail")
    fallen.project.run("bench", "--gate")
    assert fallen.gate(status=1)[1]["regression"] == "FAIL"
    fallen.install("0.24.0", wrong=[20])
    fallen.project.run("bench", "--gate")
    assert fallen.gate() == ("PASS", dict.fromkeys(["latency_p95", "ttft_p50", "pass_rate", "regression"], "PASS"))


@pytest.mark.parametrize(("scope", "status", "verdict"), [("regression", 0, "WAIVED"), ("Pass rate", 1, "FAIL")])
def test_a_strict_waiver_must_name_it(fallen, scope, status, verdict):
    fallen.configure("fail")
    fallen.project.write("w.txt", f"Release manager: Test\nScope: {scope}\n")
    assert fallen.gate("--waiver", "w.txt", "--strict-waivers", status=status)[0] == verdict


@pytest.mark.slow
def test_a_pull_request_may_move_the_baseline_but_not_loosen_the_slo(gated):
    gated.write_suite("quiz", [f"q{n}" for n in range(12)])
    gated.configure(regression="fail")
    gated.green()
    gated.bench(suites=["quiz"])
    bad = Run(gated.results, 1)
    gated.bench(run=bad, suites=["quiz"], status="fail")
    gated.commit()
    for looser in ("warn", False):
        gated.configure(regression=looser)
        metrics = gated.project.json("gate", "--base", "main", status=1)["metrics"]
        assert [metric["id"] for metric in metrics if metric["status"] == "FAIL"] == ["gate_settings"]
    gated.configure({"a": {"baseline": bad.id}}, regression="fail")
    assert gated.project.json("gate", "--base", "main")["status"] == "PASS"
    top = gated.report().partition("## Measurements")[0]
    assert f'goes from unset to `"{bad.id}"`' in top
    assert "accepts 12 tests worse and 0 better" in top


def test_damage_cannot_hide_a_regression_that_would_fail(gated):
    gated.write_suite("quiz", [f"q{n}" for n in range(12)])
    gated.configure(regression="fail")
    gated.green()
    good = gated.bench(suites=["quiz"])["quiz"]
    gated.bench(day=1, suites=["quiz"], status="fail")
    good.write_text("{")
    assert good.name in gated.project.run("gate", status=1).stdout


@pytest.mark.slow
def test_the_roster_says_that_a_challengers_regression_would_stop_the_swap(fallen):
    fallen.server.models["held"] = {}
    fallen.configure("fail", fallen.server.provider("held") + '[merlin.roster.scout]\nprovider = "held"\n')
    fallen.wrong = range(21)
    fallen.project.run("bench", "-p", "held")
    [role] = fallen.project.json("roster")
    assert (role["gate"]["cause"], role["gate"]["measured"]) == ("measured", ["Regression"])
    assert "15 tests worse and 1 better" in role["gate"]["sentence"]


@pytest.mark.parametrize("value", [True, "error"])
def test_another_value_is_refused(gated, value):
    gated.configure(regression=value)
    said = gated.project.run("gate", status=2).stderr
    assert all(word in said for word in ("regression", "warn", "fail"))


def test_the_answers_of_other_weights_are_missing_evidence(served):
    served.server.models["m:1b"] = {"digest": "e" * 64}
    served.project.run("bench", "--suite", "basic")
    assert served.gate(status=1)[1]["latency_p95"] == "FAIL"
    assert f"`reasoning/q0` since its digest changed from {'d' * 12} to {'e' * 12}" in served.report()
    served.project.run("bench", "--gate", "--stale")
    assert served.gate()[0] == "PASS"


def test_another_context_size_fails_until_every_suite_has_run_with_it(served):
    served.configure(max_context_tokens=4096)
    for suite in ("basic", "reasoning"):
        assert served.gate(status=1)[0] == "FAIL"
        assert "other `max_context_tokens`" in served.report()
        served.project.run("bench", "--suite", suite)
    assert served.gate()[0] == "PASS"


def test_a_good_run_dated_in_the_future_does_not_hide_todays_bad_one(gated):
    gated.configure(max_age_days=7, verify_median_ms=False)
    today = datetime.now(UTC)
    good = Run(gated.results, at=datetime(today.year + 10, 1, 1, tzinfo=UTC))
    gated.bench(run=good)
    assert gated.project.json("gate", status=1)["metrics"][0]["provider"] == "a"
    gated.bench(run=Run(gated.results, at=today), latency_ms=9000)
    assert gated.project.json("gate", status=1)["metrics"][0]["value"] == 9000
    assert good.id in gated.report().partition("Dated in the future")[2]


def test_a_rewritten_test_that_fails_did_not_go_from_pass_to_fail(served):
    served.project.write("suites/basic.toml", TEST.format(0, "quiz"))
    served.wrong = [0]
    served.project.run("bench", "--suite", "basic")
    assert [row["status"] for row in served.project.rows()].count("fail") == 2
    assert served.gate()[0] == "PASS"
    assert "pass to fail" not in served.report()


def test_a_regression_goes_by_todays_tests_in_a_suite_that_is_not_the_gates_own(fallen):
    fallen.project.write("suites/quiz.toml", "".join(TEST.format(n, "quiz") for n in range(3, 21)))
    [fall] = fallen.project.json("gate", status=1)["regressions"]
    assert {name for _, name in fall["worse"]} == {f"q{n}" for n in range(3, 15)}
