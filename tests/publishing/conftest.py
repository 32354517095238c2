"""A remote with one commit, a clone of it, and a run to publish."""

from datetime import timedelta

import pytest

from merlin_site.results.plans import PlannedCampaign
from tests.archives import START, Run, row
from tests.repositories import Origin, isolate_git

PAST = START - timedelta(days=400)


@pytest.fixture
def origin(tmp_path, monkeypatch):
    isolate_git(monkeypatch, tmp_path)
    origin = Origin(tmp_path)
    first = origin.clone("first")
    for name in ("fledge.toml", "staged.txt", "edited.txt"):
        first.write(name, "# As committed\n")
    first.push("Start")
    return origin


@pytest.fixture
def clone(origin):
    return origin.clone("clone")


def planned(clone, providers=("llama", "qwen"), folder="results"):
    run = Run(clone.root / folder, at=PAST, name="hercules")
    run.plan(providers, {"tool_use": ["a", "b", "c"]}, campaign=PlannedCampaign(name="hercules", title="Which model?"))
    return run


def answer(run, provider="llama"):
    return run.result(provider, "tool_use", [row("a", points=2.0), row("b", "fail"), row("c")])


def tracked(clone, path):
    return path.relative_to(clone.root).as_posix()
