"""A sweep on the site."""

import re

import pytest

from merlin_site.site import provider_pages
from merlin_site.site.drilldown import DrillDown
from tests.config.test_sweeps import refuse_all_layers
from tests.quizzes import lay_out
from tests.site.reading import dead_links, on_disk, table
from tests.site.test_agreement import text
from tests.site.test_parts import content_of
from tests.sums import adder, lay_out_trial


def test_a_variants_page_plots_quality_against_speed_and_memory(project, server, browse):
    server.models = {"q4": {}, "q8": {"size": 2 * 10**9, "size_vram": 2 * 10**9}, "secret": {}}
    server.answer = lambda asked: "ok" if asked.model == "q8" or asked.prompt == "q1" else "no"
    hidden = server.provider("secret", sweep={"options.top_k": [1, 2]}) + '[merlin.site]\nhide_providers = ["secret"]\n'
    lay_out(project, server.provider("p", sweep={"model": ["q4", "q8"]}), hidden, suite=2)
    project.run("bench")
    project.run("site", "build")
    assert dead_links(project) == []
    assert [path.name for path in (project.root / "site").rglob("*.html") if "top_k" in path.read_text()] == []
    page = browse(on_disk(project))
    page.goto(f"providers/{next((project.root / 'site/providers').glob('p*q4*')).name}")
    assert [(row[0], row[1], row[-1]) for row in table(page, "Variants")] == [
        ("q8", "100%", "2.0 GB"),
        ("q4", "50%", "1.0 GB"),
    ]
    for axis in ("Average latency (seconds)", "VRAM (GB)"):
        assert page.locator(".chart-wide", has_text=axis).get_by_text("q8").is_visible()


@pytest.mark.slow
def test_a_trial_is_enough_for_the_plots_which_use_only_the_tests_that_all_variants_answered(project, server):
    refuse_all_layers(server)
    swept = server.provider("p", retries=0, sweep={"model": ["new", "third"], "options.num_gpu": [99, 10]})
    lay_out_trial(project, server, adder(old=0, new=0.5, third=1), swept.replace('model = "p"\n', ""))
    project.run("trial", "p")
    passed = {"p--new--num_gpu-10": {}, "p--third--num_gpu-10": {}}
    for result in project.stored("result"):
        passed.get(result["provider"], {}).update({row["name"]: row["status"] == "pass" for row in result["tests"]})
    new, third = passed.values()
    shared = new.keys() & third.keys()
    assert len(shared) < max(len(new), len(third))

    content = content_of(project)
    pages = {page.title: page.body for page in provider_pages.tried_pages(content, DrillDown(content))}
    said = text(pages["p--new--num_gpu-99"])
    assert f"On the same {len(shared)} tests of work." in said
    assert "third--num_gpu-10 | 100% |" in said
    rate = int(re.search(r"new--num_gpu-10 \| (\d+)%", said)[1])
    assert abs(rate - 100 * sum(new[test] for test in shared) / len(shared)) <= 0.5
    assert "for want of answers to these tests: new--num_gpu-99, third--num_gpu-99." in said
    assert [axis in said for axis in ("Average latency (seconds)", "VRAM (GB)")] == [True, True]
    assert "Variants" not in pages["old"]
