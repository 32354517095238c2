"""A post is a function of the archive as it stood at its run's last result."""

from datetime import timedelta

import pytest

from merlin_site.config.settings import Provider
from merlin_site.results.archive import Archive
from merlin_site.results.records import Regrade, RegradedRow
from merlin_site.results.storing import store
from merlin_site.scores.answers import AnswerLog
from merlin_site.site import charts
from merlin_site.site.blog.snapshot import snapshots
from tests.archives import TOOL, Run, model, row, rows
from tests.site.blog.campaigns import TASKS, Campaign


def regrade_liars(run, file, provider, days):
    verdict = RegradedRow(name="liars", hash="hash-liars", status="pass", score=2, points=2)
    head = {"run": run.id, "started_at": run.at, "provider": provider, "suite": "trial", "tool": TOOL}
    original = file.relative_to(run.root).as_posix()
    store(run.root, Regrade(original=original, regraded_at=run.at + timedelta(days), tests=(verdict,), **head))


@pytest.mark.slow
def test_later_runs_regrades_suites_and_prices_leave_the_posts_alone(project):
    first = Campaign(project, providers=["cat:8b"])
    earlier = first.measure("cat:8b")
    run = Campaign(project, 1, ["ant:4b"])
    own = run.measure("ant:4b")
    before = [run.source("kickoff"), run.source("results")]

    Campaign(project, 2, roster="ant:4b").measure_all("------")
    Run(run.root, 3).plan(["ant:4b"], {"trial": ["rewritten"]})
    overlapping = [row("invoice", "fail", finished_at=run.at), row("merge", finished_at=run.at + timedelta(days=1))]
    Run(run.root, 0.5).result("cat:8b", "trial", overlapping)
    regrade_liars(first, earlier, "cat:8b", days=5)
    regrade_liars(run, own, "ant:4b", days=5)
    priced = {"ant:4b": Provider(type="ollama", model="ant:4b", cost_per_hour=9)}
    assert [run.source(kind, providers=priced) for kind in ("kickoff", "results")] == before


def test_a_new_model_meets_the_incumbent_and_the_campaigns_earlier_models(project):
    Campaign(project, providers=["bee:7b"]).measure("bee:7b")
    plain = Run(project.root / "results", 1)
    plain.result("cat:8b", "trial", rows(TASKS, failing=TASKS))
    plain.result("stranger", "trial", rows(TASKS))
    run = Campaign(project, 2, ["fox:12b"])
    run.measure("fox:12b")
    post = run.post("results")
    assert "bee:7b | 33% | 10–70% | 5/12 | from before this run (2026-05-01) |" in post
    assert "cat:8b | 0% | 0–39% | 0/6 | from before this run (2026-05-02) |" in post
    assert "stranger" not in post.partition("The advice at the time")[0]


def test_a_regrade_from_before_the_run_counts(project):
    first = Campaign(project, providers=["cat:8b"])
    regrade_liars(first, first.measure("cat:8b"), "cat:8b", days=1)
    run = Campaign(project, 2, ["ant:4b"])
    run.measure("ant:4b")
    assert "cat:8b | 83% |" in run.post("results")
    assert "cat:8b | 67% |" in first.post("results")


@pytest.mark.slow
def test_a_runs_figures_are_not_pooled_with_earlier_ones(project):
    Campaign(project).measure_all("------")
    assert "fox:12b | 83% |" in Campaign(project, 1).measure_all().post("results")


@pytest.mark.slow
def test_a_rerun_of_one_test_does_not_hide_the_rest_even_on_another_model(project):
    Campaign(project, providers=["cat:8b", "bee:7b"]).measure_all()
    rerun = Run(project.root / "results", 1)
    rerun.result("cat:8b", "trial", [row("liars", points=2)])
    rerun.result("bee:7b", "trial", [row("liars", points=2)], model=model("bee:7b", digest="new"))
    run = Campaign(project, 2, ["ant:4b"])
    run.measure("ant:4b")
    assert "cat:8b | 83% |" in run.post("results")
    assert "bee:7b | 33% |" in run.post("results")


def test_a_snapshot_reads_no_more_rows_as_history_grows(project):
    class Counting(Archive):
        runs = frozenset()

        def observations(self, entries=None):
            found = super().observations(entries)
            self.runs |= {seen.result.run for seen in found}
            return found

    for day in range(20):
        Run(project.root / "results", day).result("cat:8b", "trial", rows(TASKS))
    Campaign(project, 20, ["ant:4b"]).measure("ant:4b")
    archive = Counting(project.root / "results")
    list(snapshots(AnswerLog(archive)))
    assert len(archive.runs) == 3


def test_a_first_grading_fills_in_the_ranking_however_late(project):
    run = Campaign(project, providers=["cat:8b"])
    answers = [row(name, "ungraded" if name == "liars" else "pass", points=2) for name in TASKS]
    file = run.result("cat:8b", "trial", answers)
    assert "12/12" not in run.post("results")
    regrade_liars(run, file, "cat:8b", days=5)
    assert "12/12" in run.post("results")
    assert "ungraded" not in run.post("results")


@pytest.mark.slow
def test_a_post_is_written_once_and_again_when_its_rows_or_its_commentary_change(project, monkeypatch):
    run = Campaign(project, providers=["cat:8b", "bee:7b"])
    file = run.measure("cat:8b")
    run.measure("bee:7b")
    first = run.post("results")
    assert "cat:8b | 67% |" in first
    with monkeypatch.context() as patch:
        patch.delattr(charts, "trade_off")
        assert run.post("results") == first
    project.write(f"site_src/docs/blog/commentary/{run.id}-results.md", "A remark.")
    assert "A remark." in run.post("results")
    regrade_liars(run, file, "cat:8b", days=0)
    assert "cat:8b | 83% |" in run.post("results")
