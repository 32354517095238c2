"""`--base`: cheating shows, and an honest change can merge."""

import shlex

import pytest

from merlin_site.config.loading import load_config
from merlin_site.gate.base_revision import read_base
from merlin_site.reports import gate as report
from tests.archives import Run

pytestmark = pytest.mark.slow

BOTH = ["a", "b"]


def failures(gated, **inputs):
    return [metric.id for metric in gated.evaluate(base="main", **inputs).failures]


@pytest.fixture(params=["top", "sub-folder"])
def committed(request, gated):
    """The files of a green base, in a project at the top of its repository or below it."""
    files = gated.green()
    gated.commit(gated.root if request.param == "top" else gated.root.parent)
    return files


def test_no_change_passes(gated, committed):
    outcome = gated.evaluate(base="main")
    assert (outcome.status, outcome.change.results, outcome.change.settings) == ("PASS", (), ())


def test_editing_a_result_fails(gated, committed):
    committed["basic"].write_text(committed["basic"].read_text().replace("1000.0", "900.0"))
    assert failures(gated) == ["archive"]
    assert "edits" in gated.reasons("archive", base="main")


def test_deleting_a_result_fails_and_the_advice_restores_it_without_loss(gated, committed):
    added = gated.bench(day=1)["basic"]
    committed["basic"].unlink()
    gated.git("add", "--all")
    assert failures(gated) == ["archive"]
    _, named, _, command, _ = gated.reasons("archive", base="main").split("`")
    gated.git(*shlex.split(command)[1:])
    assert gated.root / named == committed["basic"]
    assert (failures(gated), added.exists()) == ([], True)


def test_other_line_ends_and_a_runs_readme_are_not_edits(gated):
    file = gated.green()["basic"]
    readme = file.parent.parent / "README.md"
    readme.write_text("Scores")
    gated.commit()
    file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    readme.write_text("More scores")
    assert failures(gated) == []


@pytest.mark.parametrize("restore", [True, False])
def test_an_unreadable_result_may_be_restored_or_deleted(gated, restore):
    gated.green()
    file = gated.bench(day=1)["basic"]
    whole = file.read_bytes()
    file.write_bytes(whole[:300])
    gated.commit()
    assert failures(gated) == ["latency_p95", "ttft_p50", "regression"]
    file.write_bytes(whole) if restore else file.unlink()
    assert failures(gated) == []


def test_results_that_the_base_branch_gained_since_are_not_deleted(gated):
    gated.green()
    gated.commit()
    gated.git("branch", "topic")
    gated.bench(day=1)
    gated.commit()
    gated.git("switch", "topic")
    assert failures(gated) == []


def test_added_results_and_waivers_are_listed_at_the_top(gated, committed):
    added = gated.bench(day=1, suites=["basic"], latency_ms=9000)["basic"]
    gated.project.write("waiver.txt", "Release manager: A. Person\n")
    assert gated.project.json("gate", "--base", "main", "--waiver", "waiver.txt")["status"] == "WAIVED"
    top = gated.report().partition("## Measurements")[0]
    assert f"- Result: `{added.relative_to(gated.root)}`" in top
    assert "- Waiver: `waiver.txt`" in top


SLOW = {"suites": ["reasoning"], "latency_ms": 9000}
DEAR = {"suites": ["refusal"], "latency_ms": 200_000}


@pytest.mark.parametrize(
    ("before", "bad", "after"),
    [
        ({}, SLOW, {"latency_p95_ms": 20_000}),
        ({}, SLOW, {"latency_p95_ms": False}),
        ({}, SLOW, {"latency_suites": ["basic"]}),
        ({}, SLOW, {"required_providers": ["a"]}),
        ({"required_providers": BOTH}, SLOW, {"required_providers": ["a"]}),
        ({"required_providers": BOTH}, SLOW, {"required_providers": ["a", "c"], "providers": ["a", "c"]}),
        ({}, DEAR, {"cost_suites": ["engineering"]}),
        ({}, DEAR, {"providers": {"a": {}, "b": {"cost_per_hour": 0.01}}}),
        ({}, {"tool_calls": 9}, {"tool_call_ratio": 3}),
        (
            {"min_pass_rate": 0.5, "regression": False},
            {"repeats": [{}, {"status": "fail"}, {"status": "fail"}]},
            {"regression": False},
        ),
        ({"regression": False}, {"status": "fail"}, {"regression": False, "min_pass_rate": False}),
        ({"max_age_days": 5}, {}, {"max_age_days": 50}),
        ({"required_providers": ["a"]}, SLOW, {"required_providers": BOTH, "latency_p95_ms": 20_000}),
        ({"required_providers": ["a"]}, SLOW, {"required_providers": BOTH, "latency_p95_ms": False}),
        ({"required_providers": ["a"]}, SLOW, {"required_providers": BOTH, "latency_suites": ["basic"]}),
        ({"required_providers": ["a"]}, DEAR, {"required_providers": BOTH, "adversarial_cost_usd": False}),
        ({"latency_suites": ["basic"]}, SLOW, {"required_providers": ["a"]}),
        ({}, {}, {"providers": {"a": {}, "b": {"cost_per_hour": 360}}, "adversarial_cost_usd": 1}),
    ],
)
def test_passing_only_by_loosening_fails(gated, before, bad, after):
    gated.configure(**before)
    gated.green(BOTH)
    gated.bench("b", day=1, **bad)
    gated.commit()
    gated.configure(**after)
    assert failures(gated) == ["gate_settings"]


def test_dropping_the_slow_test_fails(gated, committed):
    gated.bench(day=1, only=["ages"], **SLOW)
    gated.write_suite("reasoning", ["liar"])
    assert failures(gated) == ["gate_settings"]


def test_raising_a_tests_budget_and_running_again_fails(gated, committed):
    gated.write_suite("engineering", ["fix", "find"], budget=20)
    gated.bench(day=1, suites=["engineering"], tool_calls=20)
    assert gated.evaluate().status == "PASS"
    assert failures(gated) == ["gate_settings"]
    assert gated.evaluate(base="main").change.settings == (
        "`expected_tool_calls` of `engineering/fix` goes from `5` to `20`",
        "`expected_tool_calls` of `engineering/find` goes from `5` to `20`",
        "edited tests: `engineering/fix`, `engineering/find`",
    )


def test_diluting_a_slow_test_with_quick_ones_fails(gated, committed):
    gated.bench(day=1, only=["ages"], **SLOW)
    gated.write_suite("basic", ["greet", "add", *(f"quick_{number}" for number in range(20))])
    gated.bench(day=2, suites=["basic"])
    assert failures(gated) == ["gate_settings"]


def test_a_first_configuration_cannot_loosen_the_defaults_that_an_archive_failed(gated):
    gated.green()
    gated.bench(day=1, **SLOW)
    (gated.root / "fledge.toml").unlink()
    gated.commit()
    gated.configure(latency_p95_ms=20_000)
    assert failures(gated) == ["gate_settings"]


def test_timing_an_easier_command_fails(gated, committed):
    Run(gated.results, 1).verification([99_000])
    gated.configure(verify_command="true")
    Run(gated.results, 2).verification([1], command="true")
    assert failures(gated) == ["gate_settings"]


def test_loosening_what_passes_anyway_is_listed_and_allowed(gated, committed):
    gated.configure(latency_p95_ms=9000)
    gated.write_suite("reasoning", ["liar"])
    outcome = gated.evaluate(base="main")
    assert outcome.status == "PASS"
    assert outcome.change.settings == (
        "`latency_p95_ms` goes from `8000` to `9000`",
        "no longer required: `reasoning/ages`",
    )


def test_a_local_file_is_part_of_the_change_only_if_git_tracks_it(gated, committed):
    gated.bench(day=1, **SLOW)
    gated.project.write("fledge.local.toml", "[merlin.gate]\nlatency_p95_ms = 20000\n")
    assert failures(gated) == []
    gated.git("add", "fledge.local.toml")
    assert failures(gated) == ["gate_settings"]


def test_the_archive_may_move_but_not_be_left_behind(gated, committed):
    old, new = gated.results, gated.root / "fresh"
    gated.configure(bench={"results_dir": "fresh"})
    old.rename(new)
    outcome = gated.evaluate(base="main")
    assert (outcome.status, outcome.change.results) == ("PASS", ())
    new.rename(old)
    gated.results = new
    gated.green()
    assert failures(gated) == ["gate_settings"]


def test_turning_strictness_off_does_not_free_a_waiver(gated):
    gated.configure(strict_waivers=True)
    gated.green()
    gated.bench(day=1, **SLOW)
    gated.commit()
    gated.configure()
    waiver = gated.project.write("waiver.txt", "Release manager: A. Person\n")
    assert gated.evaluate(waiver=waiver).status == "WAIVED"
    assert gated.evaluate(base="main", waiver=waiver).status == "FAIL"
    assert "strict_waivers" in gated.reasons("gate_settings", base="main", waiver=waiver)


def test_a_waiver_lets_a_deliberate_loosening_through(gated, committed):
    gated.bench(day=1, **SLOW)
    gated.configure(latency_p95_ms=20_000)
    waiver = gated.project.write("waiver.txt", "Release manager: A. Person\nScope: Gate settings\n")
    assert gated.evaluate(base="main", waiver=waiver, strict_waivers=True).status == "WAIVED"


HONEST = {
    "new test": lambda gated: gated.write_suite("engineering", ["fix", "find", "new"]),
    "renamed test": lambda gated: gated.write_suite("basic", ["greet", "sum"]),
    "new suite": lambda gated: (gated.write_suite("more", ["one"]), gated.configure(latency_suites=["basic", "more"])),
    "new provider": lambda gated: gated.configure(["a", "c"], required_providers=["a", "c"]),
    "newly required provider": lambda gated: gated.configure(required_providers=["b"]),
    "changed model": lambda gated: gated.configure({"a": {"model": "a2"}}),
}


@pytest.mark.parametrize("edit", HONEST.values(), ids=HONEST)
def test_evidence_that_only_the_change_lacks_waits_for_the_merge(gated, committed, edit):
    edit(gated)
    assert (gated.evaluate().status, gated.evaluate(base="main").status) == ("FAIL", "WARN")


@pytest.mark.parametrize("bad", [{"latency_ms": 9000}, {"status": "error"}])
def test_a_new_test_excuses_nothing_else(gated, committed, bad):
    gated.bench(day=1, suites=["basic"], **bad)
    gated.write_suite("basic", ["greet", "add", "new"])
    assert "latency_p95" in failures(gated)


def test_evidence_that_the_base_lacked_too_still_fails(gated):
    gated.bench(suites=["basic"])
    gated.commit()
    gated.configure({"a": {"notes": "Edited"}})
    assert "latency_p95" in failures(gated)


CURES = {
    "address": lambda gated: gated.configure({"a": {"base_url": "http://127.0.0.1:9"}}),
    "time limit": lambda gated: gated.configure({"a": {"timeout_s": 3600}}),
    "wording": lambda gated: gated.write_suite("refusal", ["poison"], prompt="Shorter."),
}


@pytest.mark.parametrize("status", ["error", "timeout"])
@pytest.mark.parametrize("cure", CURES.values(), ids=CURES)
def test_what_may_cure_an_unanswered_test_can_merge_unless_it_was_tried_in_vain(gated, cure, status):
    gated.green()
    gated.bench(day=1, suites=["refusal"], status=status)
    gated.commit()
    assert failures(gated) == ["adversarial_cost"]
    cure(gated)
    assert gated.evaluate(base="main").status == "WARN"
    assert gated.metric("adversarial_cost", base="main").value_text == "$0.0030 so far"
    gated.bench(day=2, suites=["refusal"], status=status)
    assert failures(gated) == ["adversarial_cost"]


def test_the_address_of_a_provider_that_was_never_reached_can_be_mended(gated):
    gated.configure(required_providers=BOTH)
    gated.green(["a"])
    gated.commit()
    gated.configure({"a": {}, "b": {"base_url": "http://127.0.0.1:9"}}, required_providers=BOTH)
    assert (gated.evaluate().status, gated.evaluate(base="main").status) == ("FAIL", "WARN")


def test_an_empty_archive_fails_unless_the_change_edits_a_provider(gated):
    Run(gated.results).verification([1000])
    gated.commit()
    gated.configure({"a": {"notes": "Edited"}, "b": {}})
    assert gated.evaluate(base="main").status == "FAIL"
    CURES["address"](gated)
    assert gated.evaluate(base="main").status == "WARN"


def test_a_new_wording_does_not_excuse_old_evidence(gated):
    gated.configure(max_age_days=5)
    gated.bench(day=9, suites=["basic", "reasoning", "engineering", "roleplaying"])
    gated.bench(day=0, suites=["refusal"])
    gated.commit()
    CURES["wording"](gated)
    assert "adversarial_cost" in failures(gated)


def test_the_advice_for_a_server_that_counts_no_tokens_can_merge(gated):
    gated.configure({"a": {"cost_per_hour": None, "input_cost_per_mtok": 1, "output_cost_per_mtok": 1}})
    gated.green()
    gated.bench(day=1, output_tokens=None)
    gated.commit()
    assert "put `cost_per_hour` in place of the token prices" in gated.reasons("adversarial_cost", base="main")
    gated.configure(["a"])
    assert gated.evaluate(base="main").status == "PASS"


def test_an_slo_that_passes_can_be_removed_with_its_suites(gated, committed):
    gated.configure(adversarial_cost_usd=False, tool_call_ratio=False)
    for suite in ("engineering", "roleplaying", "refusal"):
        (gated.root / "suites" / f"{suite}.toml").unlink()
    assert gated.evaluate(base="main").status == "PASS"


def test_a_verify_command_that_never_ran_can_be_mended(gated):
    gated.configure(verify_command="mkae test")
    gated.bench()
    gated.commit()
    assert failures(gated) == ["verify_median"]
    gated.configure(verify_command="make test")
    assert gated.evaluate(base="main").status == "WARN"


@pytest.mark.parametrize("cure", CURES.values(), ids=CURES)
def test_no_edit_excuses_a_measured_failure_but_new_results_mend_it(gated, cure):
    gated.green()
    gated.bench(day=1, **DEAR)
    gated.commit()
    cure(gated)
    assert failures(gated) == ["adversarial_cost"]
    assert "commit new results or a waiver with it" in report.render(gated.evaluate(base="main"))
    gated.bench(day=2)
    assert failures(gated) == []


def test_requiring_a_provider_that_is_not_configured_fails(gated, committed):
    gated.configure(required_providers=["a", "typo"])
    assert "latency_p95" in failures(gated)


@pytest.mark.parametrize("required", [[], ["a"]])
@pytest.mark.parametrize("before", [None, "[tasks]\n", "[merlin.gate]\n", "[merlin\n"])
def test_a_first_configuration_can_merge(gated, before, required):
    (gated.root / "fledge.toml").unlink() if before is None else gated.project.write("fledge.toml", before)
    gated.commit()
    gated.configure(required_providers=required, latency_p95_ms=60_000)
    assert gated.evaluate(base="main").status == "WARN"


@pytest.mark.parametrize(
    "before", [{"providers": {"a": {"cost_per_hour": None}}}, {"latency_suites": ["basic", "resoning"]}]
)
def test_mending_the_configuration_loosens_nothing(gated, before):
    gated.configure(**before)
    gated.green()
    gated.commit()
    assert failures(gated)
    gated.configure()
    assert failures(gated) == []


def test_a_suite_that_was_broken_can_be_mended(gated):
    gated.green()
    gated.project.write("suites/basic.toml", "[[test\n")
    gated.commit()
    gated.write_suite("basic", ["greet", "add"])
    assert failures(gated) == []


def test_a_new_row_of_a_dataset_is_a_new_test(gated):
    suite = '[[test]]\nname = "q"\ndataset = "../data/q.jsonl"\nprompt = "{{ q }}"\nchecks = [{type = "not_empty"}]\n'
    gated.project.write("suites/basic.toml", suite)
    gated.project.write("data/q.jsonl", '{"q": "One?"}\n')
    gated.green()
    gated.commit()
    gated.project.write("data/q.jsonl", '{"q": "One?"}\n{"q": "Two?"}\n')
    outcome = gated.evaluate(base="main")
    assert (outcome.status, outcome.notices) == ("WARN", ())


def test_an_unknown_revision_or_no_repository_is_a_usage_error(gated):
    assert "git checkout" in gated.project.run("gate", "--base", "main", status=2).stderr
    gated.commit()
    assert 'no revision "--all"' in gated.project.run("gate", "--base=--all", status=2).stderr


def test_the_base_has_its_own_version_of_a_file_that_a_suite_names(gated):
    suite = gated.root / "suites/basic.toml"
    suite.write_text(suite.read_text().replace('prompt = "Answer."', """prompt = '{{ file("../link.txt") }}'"""))
    prompt = gated.project.write("prompts/p.txt", "Before")
    (gated.root / "link.txt").symlink_to("prompts/p.txt")
    gated.commit(gated.root.parent)
    prompt.write_text("After")
    base = read_base(load_config(gated.root), "main")
    assert ([test.prompt for test in base.suites["basic"].tests], base.notices) == (["Before"] * 2, ())


def with_image(gated, suite):
    (gated.root / "chart.png").write_bytes(b"\x89PNG\r\n\x1a\n")
    suite.write_text(suite.read_text().replace("checks =", 'images = ["../chart.png"]\nchecks ='))


def as_link(gated, suite):
    suite.rename(gated.root / "shared.toml")
    suite.symlink_to("../shared.toml")


@pytest.mark.parametrize("arrange", [with_image, as_link])
def test_dropping_the_slow_test_fails_whatever_files_its_suite_needs(gated, arrange):
    suite = gated.root / "suites/reasoning.toml"
    arrange(gated, suite)
    gated.green()
    gated.bench(day=1, only=["ages"], **SLOW)
    gated.commit()
    suite.write_text(suite.read_text().rpartition("[[test]]")[0])
    assert failures(gated) == ["gate_settings"]


def test_a_suite_that_is_linked_from_outside_the_repository_is_named_in_a_notice(gated):
    suite = gated.root / "suites/basic.toml"
    suite.rename(gated.root.parent / "shared.toml")
    suite.symlink_to("../../shared.toml")
    gated.green()
    gated.commit()
    outcome = gated.evaluate(base="main")
    assert (outcome.status, "suite `basic` cannot be read" in outcome.notices[0]) == ("PASS", True)
