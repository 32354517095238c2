"""The blog as it is built, in Chromium."""

from xml.etree import ElementTree

import pytest

from merlin_site.results import plans
from tests.archives import SETTINGS, Run, model, rows
from tests.site.blog.campaigns import Campaign

ODD = '<img src=x onerror="document.title=1"> [a](javascript:0) | *b* `c` {: onclick=1} <!-- more -->'
BRIEF = f"We want **one** model.\n\n<script>document.title=1</script>\n\n{ODD}\n\n![far](far.png)\n\n```\n</div>\n\n# x"


def odd_campaign(project):
    """Every name and note that a plan can hold is markup."""
    run = Run(project.root / "results", 1, machine=ODD)
    planned = plans.PlannedProvider(model=model("m"), settings=SETTINGS, work={ODD: (ODD,)}, notes=f"{ODD}\n\n# x")
    run.plan(
        dict.fromkeys([ODD, "plain", "absent"], planned),
        {ODD: [ODD]},
        campaign=plans.PlannedCampaign(name=ODD, brief=BRIEF),
        roster={ODD: plans.PlannedRole(provider="plain", suites=(ODD,))},
    )
    run.result(ODD, ODD, rows([ODD]), model=model("m", vram_bytes=10**9, spill_bytes=10**9))
    run.result("plain", ODD, rows([ODD], status="fail"), model=model("m", vram_bytes=10**9, spill_bytes=0))
    run.skip("absent", f"{ODD}\n\n# x")
    return run


@pytest.fixture
def page(chromium):
    with chromium.new_page() as page:
        yield page


@pytest.mark.slow
def test_the_feed_leads_to_every_post_and_names_stay_text(project, page):
    project.write("fledge.toml", "[merlin.bench]\nbuiltin_suites = false")
    project.write("site_src/docs/blog/posts/mine.md", "---\ndate: 2026-06-01\n---\n# Café: small & quick\n\nMy words.")
    usual, odd = Campaign(project).measure_all(), odd_campaign(project)
    project.write(f"site_src/docs/blog/commentary/{usual.id}-results.md", "We are **keeping** it. ![Why](why.svg)")
    project.write(
        "site_src/docs/blog/commentary/why.svg", '<svg xmlns="http://www.w3.org/2000/svg" width="7" height="7"/>'
    )
    assert "blog/" not in project.run("site", "build").stderr
    blog = project.root / "site/blog"
    links = [link.get("href") for link in ElementTree.parse(blog / "feed.xml").findall("{*}entry/{*}link")]
    assert len(links) == 5

    texts = {}
    for link in ["index.html", *links]:
        page.goto(f"{blog.as_uri()}/{link}")
        content = page.locator(".md-content")
        assert (
            content.locator("img:not([alt=Why]), script, [onclick], [href^='javascript:'], h1:text-is('x')").count()
            == 0
        )
        if link == f"{usual.id}-results.html":
            assert content.get_by_alt_text("Why").evaluate("image => image.naturalWidth") == 7
        texts[link] = content.inner_text()
    assert all(words in texts["index.html"] for words in ("My words.", "fox:12b has the best", f"Results: {ODD}"))
    assert "We are keeping it." in texts[f"{usual.id}-results.html"]
    assert f"Was {ODD} worth the wait?" in texts[f"{odd.id}-results.html"]
    assert f"absent was skipped: {ODD}" in texts[f"{odd.id}-kickoff.html"]
