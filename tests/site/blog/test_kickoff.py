"""The kickoff post, in each state of a run."""

from merlin_site.results import plans
from tests.archives import Run, rows
from tests.site.blog.campaigns import MODELS, Campaign, files


def test_only_a_campaign_gets_posts(project):
    run = Run(project.root / "results")
    run.plan(["a"], {"s": ["x"]})
    run.result("a", "s", rows(["x"]))
    assert list(files(project)) == ["blog/feed.xml"]


def test_a_plan_alone_gives_the_brief_the_models_the_design_and_the_status(project):
    run = Campaign(project, machine="Hercules")
    post = run.post("kickoff")
    assert "<strong>one</strong>" in run.source("kickoff")
    assert "8 models through 6 tasks from the trial suite, worth 12 points. No result is in yet." in post
    assert "gnu:14b | 9.0 GB | Fits (estimate) | Notes on gnu:14b |" in post
    assert "yak:32b | 19.0 GB | About 7.1 GB spills (estimate) |" in post  # 19 + 1 - 12.9
    assert "invoice | Add up an invoice | the final number, a required pattern | 2 |" in post
    assert "Started: 2026-05-01 12:00 UTC Machine: planned for Hercules First result: none yet" in post
    assert "Status: Planned, with 48 tests outstanding" in post
    assert "Expected time: unknown" in post
    assert run.post("results") is None


def test_the_campaigns_vram_outweighs_the_planning_machines(project):
    assert "19.0 GB | Fits (estimate)" in Campaign(project, vram_gb=24).post("kickoff")


def test_a_measurement_replaces_the_estimate(project):
    run = Campaign(project)
    run.measure("yak:32b")
    run.measure("ant:4b", cpu=True)
    post = run.post("kickoff")
    assert "19.0 GB | 8.5 GB spills; 11.0 GB in VRAM |" in post
    assert "ant:4b | 3.0 GB | None: ran on the CPU |" in post


def test_a_half_done_run_shows_its_first_result_and_what_is_outstanding(project):
    run = Campaign(project, providers=["bee:7b", "ant:4b", "cat:8b", "doe:8b"])
    run.measure("ant:4b")
    run.measure("bee:7b", "+-")
    run.give_up("cat:8b")
    post = run.post("kickoff")
    assert "Machine: tower (RTX 3060, 12 GiB of VRAM, Ollama 0.12)" in post
    assert "First result: ant:4b scored 8/12, 67% of the points" in post
    assert "Under way, with 16 tests outstanding (10 not asked, 6 skipped) Waiting: bee:7b and doe:8b" in post
    assert "bee:7b | under way | 2 of 6 | 2/4 |" in post
    assert "cat:8b was skipped: the model is not pulled" in post
    assert run.post("results") is None


def test_a_run_that_nobody_has_touched_for_a_week_is_abandoned(project):
    run = Campaign(project, providers=["bee:7b"])
    run.measure("bee:7b", "+-")
    assert "under way" in run.post("kickoff", day=6)
    post = run.post("kickoff", day=8)
    assert "under way" not in post.lower()
    assert all(fact in post for fact in ("Abandoned, with 4 tests outstanding", f"merlin bench --resume {run.id}"))


def test_an_unfinished_first_result_says_so(project):
    run = Campaign(project)
    run.measure("ant:4b", "++")
    assert "4/4, 100% of the points, on the 2 of 6 tasks that have been graded" in run.post("kickoff")


def test_the_expected_time_comes_from_earlier_runs_and_covers_only_what_they_timed(project):
    Campaign(project).measure("ant:4b")
    run = Campaign(project, 1, ["ant:4b", "bee:7b"], repeat=3)
    Campaign(project, 2).measure("bee:7b")
    assert "Expected time: about 36.0 s for ant:4b, without loading" in run.post("kickoff")


def test_a_dataset_is_summed_up_instead_of_listed(project):
    run, tests = Run(project.root / "results"), [f"row{number}" for number in range(500)]
    run.plan(["a"], {"big": tests, "small": ["only"]}, campaign=plans.PlannedCampaign(name="c"))
    run.result("a", "big", rows(tests, failing=["row7"]))
    run.result("a", "small", rows(["only"]))
    kickoff, results, _ = files(project).values()
    assert '<td align="right">500</td><td align="right">1</td>' in kickoff
    assert '<td>big</td><td align="center">499/500</td>' in results
    assert all("only" in post and "row499" not in post for post in (kickoff, results))


def test_a_finished_run_links_to_its_results(project):
    run = Campaign(project).measure_all()
    assert f"({run.id}-results.md)" in run.source("kickoff")
    assert run.post("kickoff").count("| finished | 6 of 6 |") == len(MODELS)
