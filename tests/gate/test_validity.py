"""Reading, `check`, `publish` and `gate --base` agree on which records are valid."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from tests.archives import START, Run
from tests.projects import Project
from tests.repositories import git, isolate_git

FAR_AHEAD = (datetime.now(UTC) + timedelta(days=3650)).isoformat()


def edit(file, head=None, **fields):
    """Sets `fields` in the file's first row."""
    record = json.loads(file.read_bytes()) | (head or {})
    record["tests"][0] |= fields
    file.write_text(json.dumps(record))


@pytest.fixture
def green(gated, monkeypatch):
    """The files of a run, by suite, that an earlier and equally good run precedes."""
    isolate_git(monkeypatch, gated.root.parent)
    gated.configure(["a"], verify_median_ms=False)
    past = START - timedelta(days=400)
    gated.bench(run=Run(gated.results, at=past))
    return gated.bench(run=Run(gated.results, at=past + timedelta(days=1)))


@pytest.mark.parametrize(
    ("head", "fields"),
    [
        ({}, {"status": "fail"}),
        ({}, {"latency_ms": 1.7e308}),
        ({"started_at": FAR_AHEAD}, {}),
        ({"run": "2020-01-01T000000Z-other-000000"}, {}),
    ],
)
@pytest.mark.slow
def test_what_check_faults_is_not_published_and_may_be_deleted(gated, green, head, fields):
    file = green["basic"]
    edit(file, head, **fields)
    assert file.name in gated.project.run("check", status=1).stderr
    gated.git("init", "--initial-branch", "main")
    assert file.name in gated.project.run("publish", status=2).stderr
    published = git(gated.root, "ls-files")
    assert (file.name in published, green["refusal"].name in published) == (False, True)
    gated.commit()
    file.unlink()
    assert gated.project.json("gate", "--base", "main")["status"] == "PASS"
    green["refusal"].unlink()
    assert gated.project.json("gate", "--base", "main", status=1)["status"] == "FAIL"


@pytest.mark.parametrize(
    ("head", "fields"),
    [
        *(({}, {name: 1.7e308}) for name in ("latency_ms", "ttft_ms", "tokens_per_second", "cost_usd", "energy_j")),
        *(({}, {name: 10**400}) for name in ("input_tokens", "output_tokens", "tool_calls", "repeat")),
        ({}, {"score": 1.7e308, "points": 1.7e308}),
        ({"prices": {"cost_per_hour": 1.7e308}}, {}),
        ({"started_at": "0001-01-01T00:00:00+14:00"}, {}),
        ({}, {"finished_at": "9999-12-31T23:59:59-14:00"}),
    ],
)
def test_a_value_that_would_overflow_is_named_as_damage(gated, green, head, fields):
    edit(green["basic"], head, **fields)
    assert green["basic"].name in gated.project.run("check", status=1).stderr
    assert green["basic"].name in gated.project.run("bench", "--history", "--json").stderr


@pytest.mark.parametrize(("amount", "count"), [(1e30, 2**63 - 1), (5e-324, 2**63 - 1), (0, 0)])
def test_the_most_extreme_valid_values_break_no_command(gated, green, amount, count):
    amounts = dict.fromkeys(("latency_ms", "ttft_ms", "tokens_per_second", "cost_usd", "energy_j"), amount)
    counts = dict.fromkeys(("input_tokens", "output_tokens", "tool_calls"), count)
    for file in gated.results.glob("*/*/*.json"):
        edit(file, **amounts, **counts, score=amount, points=amount)
    assert "Left out" not in gated.project.run("bench", "--history").stderr
    assert gated.project.json("bench", "--history")["providers"]
    assert gated.project.json("gate", status=None)["status"] in ("PASS", "WARN", "FAIL")


def test_check_names_a_deleted_plan(gated):
    run = Run(gated.results)
    plan = run.plan(["a"], {"basic": ["greet", "add"]})
    gated.bench(run=run, suites=["basic"])
    assert "plan.json" not in gated.project.run("check").stderr
    plan.unlink()
    assert f"{run.id}/plan.json" in gated.project.run("check").stderr


@pytest.mark.slow
def test_a_shallow_clone_is_named_and_not_blamed_for_what_the_base_gained(gated, green):
    gated.commit()
    gated.git("switch", "--create", "change")
    gated.commit()
    gated.git("switch", "main")
    gated.bench(run=Run(gated.results, at=START - timedelta(days=300)))
    gated.commit()
    root = gated.root.with_name("shallow")
    gated.git("clone", "--depth", 1, "--no-single-branch", "--branch", "change", gated.root.as_uri(), root)
    clone = Project(root)
    refusal = clone.run("gate", "--base", "origin/main", status=2).stderr
    assert "shallow clone" in refusal
    assert "shallow clone" in clone.run("gate", "--base", "HEAD~1", status=2).stderr
    git(root, "fetch", "--unshallow")
    assert clone.json("gate", "--base", "origin/main")["status"] == "PASS"
