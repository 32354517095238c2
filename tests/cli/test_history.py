"""Which stored rows count: set-ups, renamed suites, other machines, side experiments and regressions."""

import csv
import re
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import pytest

from merlin_site.results.records import Machine, Settings
from merlin_site.suites.loading import load_suite
from tests.archives import Run, model, rows
from tests.quizzes import ONLY_OURS, lay_out, quiz
from tests.servers import ModelServer, Raw


def suite(project, name, count):
    """Writes a suite whose tests no other suite has, and returns them."""
    project.write("fledge.toml", ONLY_OURS)
    return load_suite(project.write(f"suites/{name}.toml", quiz(count, wanted=name))).tests


def answered(tests, passes, **fields):
    return rows(tests, failing={test.name for test in tests[passes:]}, **fields)


def run(project, day, **fields):
    return Run(project.root / "results", day, **fields)


def on(server):
    return Machine(name="testbed", server=server)


def figures(project, *args):
    return {found["provider"]: found for found in project.json("bench", "--history", *args)["providers"]}


def first_table(project):
    """The rank, provider and pass rate on each line of the first table of the history."""
    table = project.run("bench", "--history").stdout.split("\n\n")[0]
    return re.findall(r"(?m)^\W*?(\d+=?|—)\s+(\S+)\s+\d+\s+(\d+%)", table)


def site(project, name):
    return (project.root / "site" / name).read_text(encoding="utf-8-sig")


@pytest.mark.slow
def test_an_upgrade_of_the_server_is_stale_and_then_a_regression_until_it_is_rolled_back(project):
    with ModelServer() as server:

        def serve(version, passes):
            server.pages["/api/version"] = Raw(b'{"version": "%s"}' % version.encode())
            server.answer = lambda asked: "ok" if int(asked.prompt[1:]) <= passes else "no"

        lay_out(project, server.provider(), suite=104)
        serve("0.24", 99)
        assert "worse" not in project.run("bench").stdout
        assert project.json("bench", "--stale", "--dry-run")["providers"] == []
        serve("0.25", 30)
        assert project.json("bench", "--stale", "--dry-run")["providers"][0]["tests"] == 104
        last_line = project.run("bench", "--stale").stdout.splitlines()[-1]
        assert "69 tests worse and 0 better than on Ollama 0.24" in last_line

        assert project.json("bench")["providers"][0]["regression"], "running the worse set-up again cleared it"
        found = figures(project)["m:1b"]
        assert (found["pass_rate"], found["was"]) == pytest.approx((30 / 104, 99 / 104))
        assert found["regression"]["changes"] == [{"what": "server", "before": "Ollama 0.24", "after": "Ollama 0.25"}]
        assert "29%, was 95%" in project.run("bench", "--history").stdout
        compared = project.json("compare", "m:1b", "m:1b@previous")
        assert (compared["wins"], compared["losses"], compared["winner"]) == (0, 69, "m:1b@previous")
        project.run("site", "build")
        assert "was 95%" in site(project, "index.html")
        (page,) = (project.root / "site/providers").glob("*.html")
        assert "69 tests worse and 0 better than on Ollama 0.24" in page.read_text()

        serve("0.24", 99)
        project.run("bench", "--stale")
        found = figures(project)["m:1b"]
        assert (found["pass_rate"], found["was"], found["regression"]) == (pytest.approx(99 / 104), None, None)


def test_a_fall_with_no_change_of_set_up_stands_through_reruns_until_the_baseline_moves(project):
    tests = suite(project, "s", 20)
    runs = [run(project, day) for day in range(7)]
    for each, passes in zip(runs, (0, 20, 10, 10, 10, 10, 10), strict=True):
        each.result("a", "s", answered(tests, passes))
    found = figures(project)["a"]["regression"]
    assert (len(found["worse"]), found["before"], found["after"], found["changes"]) == (10, 1, 0.5, [])
    assert (found["earlier_run"], found["run"]) == (runs[1].id, runs[6].id)
    assert project.json("compare", "a", f"a@{runs[1].id}")["losses"] == 10
    assert project.json("compare", "a", "a@previous")["ties"] == 20

    provider = ONLY_OURS + '[merlin.providers.a]\ntype = "ollama"\nmodel = "a"\nbaseline = "{}"\n'
    project.write("fledge.toml", provider.format(runs[1].id))
    assert figures(project)["a"]["regression"]
    project.write("fledge.toml", provider.format(runs[2].id))
    assert figures(project)["a"]["regression"] is None
    project.write("fledge.toml", provider.format("last-week"))
    error = project.run("bench", "--history", status=2).stderr
    assert all(part in error for part in ("fledge.toml", "baseline", "last-week", runs[6].id))
    assert "last-week" in project.run("compare", "a", "a@last-week", status=2).stderr


def test_neither_a_second_change_nor_one_test_elsewhere_nor_a_renamed_file_clears_a_fall(project):
    tests = suite(project, "s", 20)
    for day, (server, passes) in enumerate([("Ollama 1", 20), ("Ollama 2", 5), ("Ollama 3", 5)]):
        run(project, day, machine=on(server)).result("a", "s", answered(tests, passes))
    run(project, 3, machine=on("Ollama 4")).result("a", "s", answered(tests[:1], 1))
    assert len(figures(project)["a"]["regression"]["worse"]) == 15
    (project.root / "suites/s.toml").rename(project.root / "suites/t.toml")
    run(project, 4, machine=on("Ollama 4")).result("a", "t", answered(tests, 5))
    assert figures(project)["a"]["regression"]["earlier"]["server"] == "Ollama 1"


@pytest.mark.parametrize("keep_old_file", [False, True])
def test_a_test_counts_once_whichever_files_have_held_it(project, keep_old_file):
    tests = suite(project, "old", 4)
    project.write("suites/new.toml", (project.root / "suites/old.toml").read_text())
    if not keep_old_file:
        (project.root / "suites/old.toml").unlink()
    holder = '[merlin.providers.b]\ntype = "ollama"\nmodel = "b"\n[merlin.roster.scout]\nprovider = "b"\n'
    project.write("fledge.toml", ONLY_OURS + holder)
    for day, name in enumerate(["old", "new"]):
        run(project, day).result("a", name, answered(tests, 4))
        run(project, day).result("b", name, answered(tests, 0))
    compared = project.json("compare", "a", "b")
    assert (compared["tests"], compared["p"], compared["winner"], compared["unpaired"]) == (4, 0.125, None, 0)
    (advice,) = project.json("roster")
    assert (advice["verdict"], advice["challenges"][0]["missing"]) == ("too few tests to tell", 0)
    found = figures(project)["a"]
    assert (found["tests"], sorted(found["suites"])) == (4, ["new", "old"])
    assert first_table(project) == [("1=", "a", "100%"), ("1=", "b", "0%")]


def test_a_run_dated_in_the_future_is_no_evidence(project):
    tests = suite(project, "s", 4)
    ahead = run(project, 0, at=datetime(2136, 1, 1, tzinfo=UTC))
    ahead.result("a", "s", answered(tests, 4))
    run(project, 0).result("a", "s", answered(tests, 1))
    assert figures(project)["a"]["pass_rate"] == 0.25
    assert ahead.id in project.run("bench", "--history").stderr
    assert [found["status"] for found in project.json("show", "a", "s")] == ["pass", "fail", "fail", "fail"]


def test_one_test_on_another_machine_displaces_no_full_run(project):
    tests = suite(project, "s", 10)
    run(project, 0, machine="tower").result("a", "s", answered(tests, 10, tokens_per_second=195))
    run(project, 1, machine="laptop").result("a", "s", answered(tests[:1], 1, tokens_per_second=1550, latency_ms=5))
    found = figures(project)["a"]
    assert (found["machine"], found["timed"], found["time_ms"]) == ("tower", 10, 10_000)
    assert found["tokens_per_second"] == pytest.approx(195)


def test_one_test_after_a_new_pull_leaves_the_full_figure_standing_but_stale(project):
    tests = suite(project, "s", 9)
    run(project, 0).result("a", "s", answered(tests, 7), model=model("a", digest="old"))
    run(project, 0).result("b", "s", answered(tests, 1))
    run(project, 1).result("a", "s", answered(tests[:1], 0), model=model("a", digest="new"))
    assert first_table(project) == [("1", "a", "78%"), ("2", "b", "11%")]
    found = figures(project)["a"]
    assert (found["stale"], found["changes"]) == (True, ["digest changed from old to new"])
    assert "digest changed from old to new" in project.run("compare", "a", "b").stdout


def test_an_extra_suite_on_the_best_model_changes_no_rank(project):
    tests, extra = suite(project, "s", 10), suite(project, "extra", 1)
    for name, passes in (("a", 10), ("b", 2), ("c", 1)):
        run(project, 0).result(name, "s", answered(tests, passes))
    run(project, 1).result("a", "extra", answered(extra, 0))
    assert first_table(project) == [("1", "a", "100%"), ("2=", "b", "20%"), ("2=", "c", "10%")]


@pytest.mark.parametrize("tiny_ran_the_rest", [False, True])
def test_three_tiny_models_on_a_dataset_do_not_take_the_headline(project, tiny_ran_the_rest):
    tests, dataset = suite(project, "s", 10), suite(project, "dataset", 300)
    run(project, 0).result("big", "s", answered(tests, 10))
    run(project, 0).result("mid", "s", answered(tests, 2))
    for name in ("x", "y", "z"):
        if tiny_ran_the_rest:
            run(project, 0).result(name, "s", answered(tests, 0))
        run(project, 1).result(name, "dataset", answered(dataset, 30))
    assert first_table(project)[:2] == [("1", "big", "100%"), ("2=" if tiny_ran_the_rest else "2", "mid", "20%")]


@pytest.mark.slow
def test_the_sites_headline_survives_side_experiments_and_a_reproduced_test(project):
    tests, dataset = suite(project, "s", 10), suite(project, "dataset", 300)
    run(project, 0).result("big", "s", answered(tests, 10))
    run(project, 0, machine="Testbed").result("mid", "s", answered(tests, 2))
    for name in ("x", "y", "z"):
        run(project, 1).result(name, "dataset", answered(dataset, 30))
    run(project, 2, machine="laptop").result("big", "s", answered(tests[:1], 1, latency_ms=5))
    project.run("site", "build")
    cards = re.sub("<.*?>", " ", site(project, "index.html")).split()
    assert "Highest pass rate big 100% of 10 tests" in " ".join(cards)
    assert "Quickest of the best big 1.0 s" in " ".join(cards)
    first = next(csv.DictReader(site(project, "data/scorecard.csv").splitlines()))
    assert (first["provider"], first["machine"], first["timed"]) == ("big", "testbed", "10")


def test_latencies_at_two_concurrencies_are_kept_apart(project):
    tests = suite(project, "s", 4)
    run(project, 0).result("a", "s", answered(tests, 4, latency_ms=100))
    run(project, 1).result(
        "a", "s", answered(tests, 2, latency_ms=800), settings=Settings(type="ollama", concurrency=8)
    )
    found = figures(project)["a"]
    assert (found["latency_avg_ms"], found["timed"], found["pass_rate"]) == (800, 4, 0.75)


def test_a_machines_name_is_the_same_in_any_case(project):
    tests = suite(project, "s", 4)
    run(project, 0, machine="hercules").result("a", "s", answered(tests, 4, latency_ms=100))
    run(project, 1, machine="Hercules").result("a", "s", answered(tests, 4, latency_ms=300))
    run(project, 2, machine="HERCULES").result("b", "s", answered(tests, 4, latency_ms=500))
    assert project.json("compare", "a", "b")["time_ms"] == {"a": 800, "b": 2000, "difference": -1200}


def test_a_misspelt_suite_in_a_role_is_the_same_error_from_the_roster_and_the_site(project):
    run(project, 0).result("a", "stress_test", answered(suite(project, "stress_test", 2), 2))
    role = '[merlin.providers.a]\ntype = "ollama"\nmodel = "a"\n[merlin.roster.scout]\nprovider = "a"\n'
    project.write("fledge.toml", ONLY_OURS + role + 'suites = ["stres_test"]\n')
    error = project.run("roster", status=2).stderr
    assert all(part in error for part in ("merlin.roster.scout", '"stres_test"', '"stress_test"'))
    assert project.run("site", "build", status=2).stderr == error


@pytest.mark.slow
def test_the_notebook_example_in_the_manual_runs(project):
    example = re.search(r"(?s)```python\n(.*?)```", (Path(__file__).parents[2] / "docs/api.md").read_text())[1]
    tests = suite(project, "s", 4)
    run(project, 0).result("a", "s", answered(tests, 3))
    done = subprocess.run([sys.executable, "-c", example], cwd=project.root, capture_output=True, text=True, check=True)
    assert done.stdout.split()[:3] == ["a", "0.75", "1000.0"]


def test_the_package_does_not_load_history_until_it_is_asked_for():
    program = "import sys, merlin_site.cli; assert 'merlin_site.decisions.history' not in sys.modules"
    subprocess.run([sys.executable, "-c", program], check=True)
