"""A trial's post, and its place on Choosing a provider."""

from collections import Counter
from xml.etree import ElementTree

import pytest

from merlin_site.config.settings import Site
from tests.site.blog.campaigns import files
from tests.site.reading import dead_links, on_disk, table, words
from tests.sums import adder, lay_out_trial

ODD = "<img src=x> *b*"


def titles(project, **settings):
    feed = ElementTree.fromstring(files(project, day=10**4, **settings)["blog/feed.xml"])
    return sorted(title.text for title in feed.findall("{*}entry/{*}title"))


@pytest.mark.slow
def test_each_role_gets_a_post_with_the_verdict_in_its_title_unless_a_model_is_hidden(project, server):
    second = '[merlin.roster.analyst]\nprovider = "third"\nsuites = ["work"]\nmax_vram_gb = 0.5'
    lay_out_trial(project, server, adder(old=0, new=1, third=1), role=second)
    project.run("trial", "new")
    assert titles(project) == ["Swap old for new as scout", "new is unfit as analyst"]
    assert titles(project, site=Site(hide_providers=("old",))) == ["new is unfit as analyst"]
    assert titles(project, site=Site(hide_providers=("new",))) == []


def test_the_choosing_page_leads_to_a_post_whose_figures_are_the_stored_ones(project, server, browse):
    lay_out_trial(project, server, adder(old=0.3, **{ODD: 0.9}))
    server.models[ODD] = {}
    project.write("fledge.local.toml", server.provider(ODD))
    [trial] = project.json("trial", ODD)
    project.run("site", "build")
    assert dead_links(project) == []
    page = browse(on_disk(project))
    page.goto("choosing.html")
    [[who, verdict, _, tests, _]] = table(page, "The newest trials for scout")
    assert (who, verdict, tests) == (f"{ODD} against old", "Swap", str(trial["tests"]))
    assert f"merlin roster --adopt scout '{ODD}'" in words(page)
    page.get_by_role("link", name="Swap", exact=True).click()
    assert words(page, "h1") == f"Swap old for {ODD} as scout"
    assert page.locator(".chart-wide .mark-area path").is_visible()
    [plan] = project.stored("plan")
    paired = {
        name for group in plan["contests"][0]["groups"] for name, place in group["tests"].items() if place <= int(tests)
    }
    passes = Counter(
        result["provider"]
        for result in project.stored("result")
        for row in result["tests"]
        if row["name"] in paired and row["status"] == "pass"
    )
    assert f"Tests Passed by {ODD} Passed by old All {tests} {passes[ODD]} {passes['old']}" in words(page)
    assert f"merlin roster --adopt scout '{ODD}'" in words(page)
    assert page.locator("article img").count() == 0
    page.goto("runs.html")
    [listed] = table(page, "Runs")
    assert (listed[1], listed[-1]) == ("trial scout", "Complete")
    page.goto("index.html")
    assert f"SCOUT {ODD} Swap It beat old." in words(page, ".lineup")
    assert not [phrase for phrase in ("No results yet", f"{ODD} Not measured yet") if phrase in words(page)]
    page.get_by_role("region", name="Not ranked").get_by_role("link", name=ODD).click()
    assert f"{ODD} against old as scout" in words(page, ".leads")
