"""Which rows are the evidence, and when it is missing or in doubt."""

import json
from datetime import timedelta

import pytest

from merlin_site.config.loading import load_config
from merlin_site.errors import UserError
from merlin_site.gate.scope import load_gate_suites, needed_work
from merlin_site.results.archive import Archive
from merlin_site.results.records import Regrade, RegradedRow, Settings
from merlin_site.results.storing import store
from tests.archives import START, TOOL, Run


def test_an_empty_archive_fails_every_slo(gated):
    assert [metric.status for metric in gated.evaluate().metrics] == ["FAIL"] * 5


def test_neither_an_old_good_run_nor_one_easy_rerun_hides_a_bad_result(gated):
    gated.green()
    gated.bench(day=1, suites=["basic"], latency_ms=9000)
    gated.bench(day=2, suites=["basic"], only=["greet"])
    assert gated.metric("latency_p95").value == 9000
    gated.bench(day=3, suites=["basic"], only=["add"])
    assert gated.evaluate().status == "PASS"


def test_a_run_resumed_later_is_newer_only_for_the_tests_it_then_asked(gated):
    first = Run(gated.results, 0)
    gated.bench(run=first, suites=["basic"], only=["greet"], latency_ms=7000)
    gated.bench(day=1)
    later = {"started_at": START + timedelta(days=2)}
    gated.bench(run=first, suites=["basic"], only=["add"], latency_ms=3000, head=later)
    assert gated.metric("latency_p95").value == 3000


def test_runs_within_one_second_go_by_their_times_not_their_names(gated):
    gated.bench(run=Run(gated.results, at=START, name="z"))
    gated.bench(run=Run(gated.results, at=START + timedelta(milliseconds=5), name="a"), latency_ms=9000)
    assert gated.metric("latency_p95").value == 9000


def test_a_test_is_found_however_many_runs_lie_between(gated):
    gated.bench(latency_ms=2000)
    gated.bench(day=1, suites=["reasoning"])
    for day in range(1, 15):
        gated.bench(day=day, suites=["basic"], only=["greet"])
    assert gated.metric("latency_p95").value == 2000


def test_every_test_of_todays_suites_is_required(gated):
    gated.green()
    gated.write_suite("reasoning", ["liar", "ages", "new"])
    metric = gated.metric("latency_p95")
    assert (metric.status, metric.value) == ("FAIL", None)
    assert metric.reasons[0].text == "`a` has no result for `reasoning/new`. Run `merlin bench -p a --suite reasoning`."


@pytest.mark.parametrize("status", ["error", "unsupported"])
def test_a_row_without_a_reply_is_missing_data(gated, status):
    gated.green()
    gated.bench(day=1, repeats=[{}, {"status": status}])
    assert [m.id for m in gated.evaluate().metrics if m.status != "FAIL"] == ["verify_median"]


def test_an_error_that_a_resume_mended_is_forgotten(gated):
    gated.green()
    run = Run(gated.results, 1)
    gated.bench(run=run, status="error")
    gated.bench(run=run, head={"started_at": START + timedelta(days=2)})
    assert gated.evaluate().status == "PASS"


def test_a_result_for_another_model_is_missing_data(gated):
    gated.green()
    gated.configure({"a": {"model": "a2"}})
    assert gated.evaluate().status == "FAIL"
    assert "is now the model `a2`, but `a` answered" in gated.reasons("latency_p95")


@pytest.mark.parametrize(("days", "status"), [(6.9999, "PASS"), (7, "PASS"), (7.0001, "FAIL")])
def test_evidence_expires_after_max_age_days(gated, days, status):
    gated.green()
    gated.configure(max_age_days=7)
    assert {metric.status for metric in gated.evaluate(days=days).metrics} == {status}


@pytest.mark.parametrize(("latency_ms", "status"), [(1000, "WARN"), (9000, "FAIL")])
def test_an_earlier_wording_fails_except_in_the_change_that_rewords_it(gated, latency_ms, status):
    gated.bench(latency_ms=latency_ms)
    gated.commit()
    gated.write_suite("basic", ["greet", "add"], prompt="Reworded.")
    assert gated.metric("latency_p95").status == "FAIL"
    assert gated.metric("latency_p95", base="main").status == status
    assert "earlier wording of `basic/greet`, `basic/add`" in gated.reasons("latency_p95")


@pytest.mark.parametrize(
    ("provider", "day", "suites", "status"),
    [
        ("a", 1, (), "WARN"),
        ("a", 1, ("reasoning",), "WARN"),
        ("a", 1, ("refusal",), "PASS"),
        ("a", -1, (), "PASS"),
        ("b", 1, (), "PASS"),
    ],
)
def test_a_skip_note_newer_than_the_evidence_is_a_warning(gated, provider, day, suites, status):
    gated.green()
    Run(gated.results, day).skip(provider, suites=suites)
    assert gated.metric("latency_p95").status == status


@pytest.mark.parametrize("keep", [0, 400], ids=["emptied", "cut short"])
@pytest.mark.parametrize(
    ("provider", "day", "suite", "status"),
    [
        ("a", 1, "basic", "FAIL"),
        ("a", -1, "basic", "PASS"),
        ("a", 1, "other", "PASS"),
        ("b", 1, "basic", "PASS"),
    ],
)
def test_an_unreadable_file_fails_only_if_it_could_be_the_evidence(gated, keep, provider, day, suite, status):
    gated.configure(regression=False)  # For which any of the provider's files could be evidence.
    gated.write_suite("other", ["one"])
    gated.green()
    file = gated.bench(provider, day, [suite])[suite]
    file.write_bytes(file.read_bytes()[:keep])
    assert gated.evaluate(required_providers=("a",)).status == status
    assert (file.name in gated.reasons("latency_p95", required_providers=("a",))) == (status == "FAIL")


def test_an_unreadable_file_of_an_old_run_that_was_resumed_could_be_the_evidence(gated):
    gated.green()
    file = gated.bench(day=-5, suites=["basic"], head={"started_at": START + timedelta(days=1)})["basic"]
    file.write_bytes(file.read_bytes()[:400])
    assert gated.metric("latency_p95").status == "FAIL"


def test_a_provider_whose_files_are_all_unreadable_does_not_vanish(gated):
    gated.green()
    gated.bench("unconfigured", suites=["basic"])["basic"].write_text("{")
    assert gated.evaluate().status == "FAIL"


def test_unreadable_verify_samples_do_not_let_older_ones_stand(gated):
    gated.green()
    Run(gated.results, 1).verification([99_000]).write_text("")
    assert gated.metric("verify_median").status == "FAIL"


def test_a_newer_format_says_to_upgrade(gated):
    file = gated.green()["basic"]
    file.write_text(json.dumps(json.loads(file.read_text()) | {"format": 2}))
    assert "upgrade" in gated.reasons("latency_p95")


def test_a_file_with_its_keys_in_another_order_is_still_evidence(gated):
    gated.green()
    file = gated.bench(day=1, suites=["basic"], latency_ms=9000)["basic"]
    file.write_text(json.dumps(json.loads(file.read_text()), sort_keys=True))
    assert gated.metric("latency_p95").value == 9000


@pytest.mark.parametrize(
    ("written", "keys"),
    [({"options.think": True}, {"options": {"think": True}}), ({"thinking_tokens": 99}, {"thinking_tokens": 99})],
)
def test_results_under_other_generation_settings_fail_except_in_the_change_that_edits_them(gated, written, keys):
    gated.green()
    gated.commit()
    gated.configure({"a": written})
    assert (gated.evaluate().status, gated.evaluate(base="main").status) == ("FAIL", "WARN")
    assert f"with other `{next(iter(keys))}`" in gated.reasons("latency_p95")
    gated.bench(day=1, head={"settings": Settings(type="ollama", **keys)})
    assert gated.evaluate().status == "PASS"


def test_a_renamed_file_is_still_evidence(gated):
    gated.green()
    file = gated.bench(day=1, suites=["basic"], latency_ms=9000)["basic"]
    file.rename(file.parent.parent / "from the laptop.json")
    assert gated.metric("latency_p95").value == 9000


def test_tests_that_went_from_pass_to_fail_are_listed(gated):
    gated.green()
    gated.bench(day=1, suites=["reasoning"], only=["liar"], status="fail")
    gated.bench(day=2, suites=["reasoning"], status="fail")
    outcome = gated.evaluate()
    assert [(r.provider, r.suite, r.test) for r in outcome.regressions] == [("a", "reasoning", "ages")]
    assert outcome.status == "PASS"


def test_a_regrade_changes_the_verdict_but_is_not_newer_evidence(gated):
    gated.configure(min_pass_rate=1)
    run, test = Run(gated.results), gated.test("basic", "add")
    original = gated.bench(run=run)["basic"].relative_to(gated.results).as_posix()
    verdict = RegradedRow(name="add", hash=test.hash, status="fail", score=0, points=1)
    same = {"run": run.id, "started_at": run.at, "provider": "a", "suite": "basic", "original": original}
    store(gated.results, Regrade(**same, regraded_at=START + timedelta(days=9), tool=TOOL, tests=(verdict,)))
    assert gated.metric("pass_rate").value == 7 / 8
    gated.bench(day=1)
    assert gated.metric("pass_rate").value == 1


@pytest.mark.parametrize(
    ("configured", "given", "evaluated"),
    [
        ([], (), {"a": "PASS", "b": "FAIL"}),
        (["a"], (), {"a": "PASS"}),
        (["a"], ("b",), {"b": "FAIL"}),
        (["a", "absent"], (), {"a": "PASS", "absent": "FAIL"}),
    ],
)
def test_the_required_providers_are_the_only_ones_evaluated(gated, configured, given, evaluated):
    gated.configure(required_providers=configured)
    gated.bench("a")
    gated.bench("b", suites=["basic"])
    metrics = gated.evaluate(required_providers=given).metrics
    assert {m.provider: m.status for m in metrics if m.id == "latency_p95"} == evaluated


def test_a_misspelt_suite_fails_with_a_suggestion(gated):
    gated.green()
    gated.configure(latency_suites=["basic", "resoning"])
    assert 'did you mean "reasoning"?' in gated.reasons("latency_p95")


def work(gated):
    config = load_config(gated.root)
    return needed_work(config, load_gate_suites(config), Archive(gated.results))


def test_the_needed_work_is_enough_and_none_of_it_is_spare(gated):
    gated.configure(required_providers=["b"], adversarial_cost_usd=False, verify_median_ms=False)
    needed = work(gated)
    assert needed == {"b": {"basic": ("greet", "add"), "reasoning": ("liar", "ages"), "engineering": ("fix", "find")}}
    for suite, tests in needed["b"].items():
        for test in tests:
            assert gated.evaluate().status == "FAIL"
            gated.bench("b", suites=[suite], only=[test])
    assert gated.evaluate().status == "PASS"


def test_whose_work_is_needed(gated, monkeypatch):
    gated.configure({"a": {}, "b": {}, "c": {"default": False}})
    assert list(work(gated)) == ["a", "b"]
    gated.bench("c", suites=["basic"])
    gated.bench("unconfigured", suites=["basic"])
    assert list(work(gated)) == ["c"]
    monkeypatch.setenv("MERLIN_REQUIRED_PROVIDERS", " b, ")
    assert list(work(gated)) == ["b"]
    monkeypatch.setenv("MERLIN_REQUIRED_PROVIDERS", "d")
    with pytest.raises(UserError, match='MERLIN_REQUIRED_PROVIDERS: unknown provider "d"'):
        work(gated)


def test_one_test_on_another_machine_displaces_no_timing_but_its_error_counts(gated):
    gated.green()
    gated.bench(day=1, suites=["basic"], only=["add"], latency_ms=9000)
    gated.bench(run=Run(gated.results, 2, machine="laptop"), suites=["basic"], only=["add"], latency_ms=10)
    assert gated.project.json("gate", status=1)["metrics"][0]["value"] == 9000
    gated.bench(run=Run(gated.results, 3, machine="laptop"), suites=["basic"], only=["add"], status="error")
    assert "had an error on `basic/add`" in gated.reasons("latency_p95")
