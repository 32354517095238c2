"""The headline names the quickest only among times that can be compared."""

import pytest
from msgspec.structs import replace

from merlin_site.config.loading import load_config
from merlin_site.results.archive import Archive
from merlin_site.site.content import Content
from merlin_site.site.headline import find_field
from merlin_site.suites.catalog import load_suites
from tests.archives import SETTINGS, Run, rows
from tests.quizzes import lay_out


def speed_of(project):
    config = load_config(project.root)
    content = Content(config, load_suites(config), Archive(project.root / "results"))
    return find_field(content.pools, content.groups).speed


@pytest.mark.parametrize(("machine", "concurrency"), [("faster", 1), ("testbed", 4)])
def test_a_time_from_another_machine_or_concurrency_is_left_out(project, machine, concurrency):
    lay_out(project, suite=3)
    quiz, results = load_suites(load_config(project.root))["quiz"], project.root / "results"
    settings = replace(SETTINGS, concurrency=concurrency)
    Run(results, 0, machine=machine).result("apart", "quiz", rows(quiz, latency_ms=10), settings=settings)
    Run(results, 1).result("slow", "quiz", rows(quiz, latency_ms=900))
    assert not speed_of(project)
    Run(results, 2).result("quick", "quiz", rows(quiz, latency_ms=500))
    speed = speed_of(project)
    assert ([standing.provider for standing in speed.least], speed.unmeasured) == (["quick"], ("apart",))
