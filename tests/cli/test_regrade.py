"""`merlin regrade`: today's checks on stored replies."""

import pytest

from merlin_site.config.loading import load_config
from merlin_site.grading.examples import play
from merlin_site.grading.grader import Grader
from merlin_site.grading.regrade import prepare
from merlin_site.results.archive import Archive
from merlin_site.results.outlines import outline
from merlin_site.scores.pooling import pool_providers
from merlin_site.suites.catalog import load_suites
from merlin_site.suites.loading import load_suite
from tests.archives import Run, row
from tests.suites.samples import NO_BUILTINS, SUM

LENIENT = SUM.replace("equals", "number")


@pytest.fixture
def record(project):
    """Writes a suite, and stores one row of its test for each pair of a reply and a status."""
    project.write("fledge.toml", NO_BUILTINS)

    def store(*outcomes, provider="llama", suite=SUM):
        (test,) = load_suite(project.write("suites/mine.toml", suite)).tests
        rows = [
            row(test, status, repeat=repeat, reply=reply, transcript=tuple(play(test, reply)) if reply else ())
            for repeat, (reply, status) in enumerate(outcomes, 1)
        ]
        return Run(project.root / "results").result(provider, "mine", rows)

    return store


def statuses(project):
    return [seen.row.status for seen in Archive(project.root / "results").observations()]


def test_a_mended_check_changes_verdicts_and_no_existing_file(project, record):
    file = record(("It is 4.", "fail"), ("4", "pass"), ("5", "fail"))
    original = file.read_bytes()
    project.write("suites/mine.toml", LENIENT)
    assert "Would regrade 3 rows: 1 verdict changed." in project.run("regrade", "--dry-run").stdout
    assert project.stored("regrade") == []
    lines = project.run("regrade").stdout.splitlines()
    assert lines[2].split() == ["llama", "mine", "sum", file.parts[-3], "fail", "0/1", "pass", "1/1"]
    assert statuses(project) == ["pass", "pass", "fail"]
    assert file.read_bytes() == original
    assert project.json("regrade") == {"regraded": 0, "changes": [], "kept": [], "reworded": 0}
    ((new,), (old,)) = project.stored("regrade"), project.stored("result")
    assert (new["run"], new["started_at"]) == (old["run"], old["started_at"])
    project.run("check")
    file.unlink()
    assert "the result that it regrades" in project.run("check", status=1).stderr


def test_undoing_the_edit_restores_the_verdict(project, record):
    record(("It is 4.", "fail"))
    for suite, status in ((LENIENT, "pass"), (SUM, "fail")):
        project.write("suites/mine.toml", suite)
        assert [change["status"] for change in project.json("regrade")["changes"]] == [status] == statuses(project)


def test_a_reply_to_another_prompt_is_left(project, record):
    record(("It is 4.", "fail"))
    project.write("suites/mine.toml", LENIENT.replace("2 + 2", "1 + 3"))
    assert "Left 1 row of earlier prompts" in project.run("regrade").stdout
    assert project.stored("regrade") == []


def regrade(config, archive, suites):
    done = prepare(config, archive, suites, Grader())
    done.store_in(archive)
    return done.changes


def test_timeouts_still_count_after_a_regrade(project, record):
    record(("It is 4.", "fail"), ("", "timeout"), ("", "error"))
    project.write("suites/mine.toml", LENIENT.replace("prompt", "points = 4\nprompt"))
    config = load_config(project.root)
    suites = load_suites(config)
    assert [change.score for change in regrade(config, Archive(config.results_dir), suites)] == [4]
    pools = pool_providers(Archive(config.results_dir).observations(), {"mine": outline(suites["mine"])}, {})
    score = pools["llama"].tests["mine", "sum"]
    assert (score.rate, score.score, score.points, score.stale) == (0.5, 2, 4, False)
    assert statuses(project) == ["pass", "timeout", "error"]


def test_an_ungraded_row_is_graded_under_the_same_checks(project, record):
    record(("4", "ungraded"))
    assert [(c["old_status"], c["status"]) for c in project.json("regrade")["changes"]] == [("ungraded", "pass")]


@pytest.mark.slow
def test_a_graded_row_never_becomes_ungraded_and_its_fellows_stay_with_it(project, record):
    record(("a" * 80 + "!", "fail"), ("aa", "fail"), ("", "timeout"))
    project.write("suites/mine.toml", SUM.replace("equals", "regex").replace('"4"', '"^(a|aa)+$"'))
    assert "mine: 1 test not regraded: The pattern needed more" in project.run("regrade", status=1).stderr
    assert project.stored("regrade") == []


def test_all_applies_unchanged_checks_again(project, record):
    record(("4", "fail"), ("5", "fail"))
    assert project.json("regrade")["regraded"] == 0
    assert project.json("regrade", "--all")["regraded"] == 1
    assert statuses(project) == ["pass", "fail"]


def test_providers_can_be_chosen(project, record):
    record(("It is 4.", "fail"))
    record(("It is 4.", "fail"), provider="qwen")
    project.write("suites/mine.toml", LENIENT)
    assert 'did you mean "qwen"?' in project.run("regrade", "-p", "qwn", status=2).stderr
    assert [change["provider"] for change in project.json("regrade", "-p", "qwen")["changes"]] == ["qwen"]


def test_rows_of_a_dataset_that_is_not_downloaded_are_kept(project):
    source = f'dataset = "http://127.0.0.1:9/r.csv"\nsha256 = "{"a" * 64}"\nrows = 1\nprompt'
    project.write("fledge.toml", NO_BUILTINS)
    (test,) = load_suite(project.write("suites/mine.toml", SUM.replace("prompt", source))).tests
    Run(project.root / "results").result("llama", "mine", [row(test, "fail")])
    project.write("suites/mine.toml", LENIENT.replace("prompt", source))
    assert "name the suite with --suite" in project.run("regrade", status=1).stderr
    assert statuses(project) == ["fail"]
    project.write("suites/mine.toml", LENIENT.replace("prompt", source.replace("rows = 1", "")))
    assert "mine: not looked at" in project.run("regrade").stderr


def test_a_first_grading_clears_the_error_that_the_release_stored(project):
    project.write("fledge.toml", NO_BUILTINS)
    (test,) = load_suite(project.write("suites/mine.toml", SUM)).tests
    error = 'the run stopped before this reply was graded; run "merlin regrade"'
    waiting = row(test, "ungraded", error=error, transcript=tuple(play(test, "4")))
    Run(project.root / "results").result("llama", "mine", [waiting])
    assert waiting.awaits_grading
    project.run("regrade")
    (shown,) = project.json("show", "llama", "mine")
    assert (shown["status"], shown["error"]) == ("pass", None)
