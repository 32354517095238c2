"""Search, hiding and wide tables, on models with the names that real ones have."""

import pytest
from playwright.sync_api import expect

from merlin_site.config.loading import load_config
from merlin_site.results import plans
from merlin_site.suites.catalog import load_suites
from tests.archives import Run, model, rows
from tests.site.reading import find, on_disk
from tests.site.showcase import write_suite

MODELS = ["phi4:latest", "phi4-mini:latest", "qwen2.5:14b", "qwen2.5:32b", "qwen2.5-coder:14b", "llama3.1:8b"]
LONG = "hf.co/some_organisation/A_Very_Long_Model_Name_Instruct_2026_Distilled_GGUF:Q4_K_M"
SECRET = "unreleased:70b"
NOT_INSTALLED = f'"absent" is not installed (installed: {SECRET}, private:1b); add --pull, or run "ollama pull absent"'


def fill(project):
    gate = '[merlin.gate]\nrequired_providers = ["absent"]\nlatency_suites = ["planning"]'
    absent = '[merlin.providers.absent]\ntype = "ollama"\nmodel = "absent"'
    hide = f'[merlin.site]\nhide_providers = ["{SECRET}"]'
    project.write("fledge.toml", f"[merlin.bench]\nbuiltin_suites = false\n{hide}\n{gate}\n{absent}")
    write_suite(project, "planning", 3)
    project.write("suites/puzzles.toml", '[[test]]\nname = "talk_order"\nprompt = "?"\nchecks = [{type = "not_empty"}]')
    write_suite(project, "large", 260)
    unlike = '[[test]]\nname = "{0}"\nprompt = "{0}"\nchecks = [{{type = "not_empty"}}]\n'
    project.write("suites/asia.toml", unlike.format("翻译测试") + unlike.format("にほんごの要約"))
    suites, run = load_suites(load_config(project.root)), Run(project.root / "results")
    campaign = plans.PlannedCampaign(name="spring", title="The heron screening")
    run.plan([*MODELS, LONG, SECRET, "absent"], suites, campaign=campaign)
    run.skip("absent", NOT_INSTALLED)
    for name in (*MODELS, LONG, SECRET):
        held = model(name, other_residents=(SECRET, "private:1b"), vram_bytes=11 * 10**9, spill_bytes=8 * 10**9)
        for suite in suites:
            run.result(name, suite, rows(suites[suite], cost_usd=0.01), model=held)


@pytest.fixture(scope="module")
def named(built):
    return built(fill)


@pytest.mark.parametrize("place", ["disk", "server"])
def test_search_finds_a_model_a_test_and_a_post_first(named, serve, browse, place):
    page = browse(on_disk(named) if place == "disk" else serve(named))
    page.goto("index.html")
    search, first = page.get_by_role("textbox", name="Search"), page.locator(".md-search-result__item h1").first
    wanted = {name: name for name in (*MODELS, LONG)} | {"talk_order": "puzzles", "puzzles/talk_order": "puzzles"}
    wanted |= {"翻译测试": "asia", "large_259": "large", "にほんごの要約": "asia"}
    for query, title in (wanted | {"Results: The heron screening": "Results: The heron screening"}).items():
        search.fill("")
        expect(first).to_have_count(0)
        search.fill(query)  # As pasting does, this presses no key.
        expect(first).to_contain_text(title)


def test_no_file_names_a_hidden_model_or_one_that_was_only_installed(named):
    files = {path: path.read_bytes() for path in (named.root / "site").rglob("*") if path.is_file()}
    assert [path.name for path, data in files.items() if b"unreleased" in data or b"private:1b" in data] == []
    assert b"is not installed; add --pull" in files[named.root / "site/index.html"]
    assert sum("raw" in path.parts for path in files) == 28


def test_the_scorecard_fits_a_laptop_however_long_a_name_is(named, browse):
    page = browse(on_disk(named), viewport={"width": 1280, "height": 800})
    page.goto("index.html")
    assert page.get_by_role("region", name="Scorecard").evaluate("frame => frame.scrollWidth <= frame.clientWidth")


def test_a_pairs_page_can_be_read_on_a_phone_however_long_a_name_is(named, browse):
    page = browse(on_disk(named), viewport={"width": 390, "height": 800})
    page.goto(find(named, "compare/hf*llama*.html"))
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert min(value.bounding_box()["width"] for value in page.locator(".facts dd").all()) > 200


@pytest.mark.parametrize("name", ["phi4", "Phi4:Latest", "phi4:lates", "latest"])
def test_hiding_nearly_the_name_of_a_provider_is_refused(project, name):
    Run(project.root / "results").result("phi4:latest", "basic", rows(["a"]))
    project.write("fledge.toml", f'[merlin.site]\nhide_providers = ["{name}"]')
    assert '"phi4:latest" would be published' in project.run("site", "build", status=2).stderr
    assert not (project.root / "site").exists()


def test_hiding_a_name_that_is_near_nothing_is_refused_too(project):
    project.write("fledge.toml", '[merlin.bench]\nbuiltin_suites = false\n[merlin.site]\nhide_providers = ["gone"]')
    assert 'no provider is named "gone"' in project.run("site", "build", status=2).stderr
