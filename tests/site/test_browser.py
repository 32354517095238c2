"""How the site behaves in Chromium. The `browse` fixture also fails on any error or outside request."""

import re
import shutil
import subprocess
import tarfile

import pytest
from playwright.sync_api import expect

from tests.site.reading import KINDS, dead_links, find, on_disk, table

PHONE = {"width": 360, "height": 740}
PROSE = "main => (main.querySelectorAll('pre, code').forEach(code => code.remove()), main.textContent)"
FOCUSED = "[document.activeElement.ariaLabel, document.activeElement.getBoundingClientRect().left]"
UNFOLD = "document.querySelectorAll('.more, #test-tough_0, #test-tough_0 details').forEach(d => d.open = true)"
AXE = "axe-core@4.14.1"
VIOLATIONS = """axe.run({
    runOnly: axe._audit.rules
        .filter(rule => rule.enabled && !rule.tags.some(tag => axe._audit.tagExclude.includes(tag)))
        .filter(rule => !["minor", "moderate"].includes(rule.impact))
        .map(rule => rule.id),
    resultTypes: ["violations"],
}).then(report => report.violations)"""
"""Of axe's usual rules, those that can find something serious."""


def test_no_link_is_dead(eight):
    assert dead_links(eight) == []
    assert "merlin-shell" not in (eight.root / "site/sitemap.xml").read_text()


@pytest.fixture
def places(eight, served):
    return {"disk": on_disk(eight), "sub-path": served}


@pytest.mark.parametrize(
    ("place", "options"),
    [("sub-path", {"color_scheme": "dark"}), ("disk", {"viewport": PHONE})],
    ids=["dark desk", "light phone"],
)
def test_every_kind_of_page_loads_fits_and_has_no_serious_barrier(eight, places, browse, axe, place, options):
    page, serious = browse(places[place], search=False, reduced_motion="reduce", **options), []
    for kind in KINDS:
        page.goto(find(eight, kind))
        assert page.title().endswith(" - Our models")
        assert page.locator("main h1").count() == 1
        assert "MERLIN-" not in page.content().upper().replace("MERLIN-SITE", "")
        assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"], kind
        page.evaluate(UNFOLD)
        page.evaluate(axe)
        for found in page.evaluate(VIOLATIONS):
            if found["impact"] in ("serious", "critical"):
                serious.append((kind, found["id"], found["nodes"][0]["html"], found["nodes"][0]["failureSummary"]))
        assert not re.search(r"(?m)^#+ |\*\*|\|-", page.locator("main").evaluate(PROSE)), f"Markdown in {kind}"
    assert serious == []


@pytest.mark.parametrize("place", ["disk", "sub-path"])
def test_search_finds_a_provider_from_the_root_and_from_a_plain_page(eight, places, browse, place):
    page = browse(places[place])
    for kind in ("writing-suites.html", "answers/slow*tough.html"):
        page.goto(find(eight, kind))
        page.get_by_role("textbox", name="Search").press_sequentially("flaky")
        page.locator(".md-search-result a", has_text="flaky:7b").first.click()
        expect(page.locator("article h1")).to_contain_text("flaky:7b")


def test_a_column_sorts_by_value_within_its_group_with_the_unknown_last(eight, browse):
    page = browse(on_disk(eight))
    page.goto("index.html")

    def sort_by(column):
        page.get_by_role("button", name=column).press("Enter")
        return [row[1].split(":")[0].split()[0] for row in table(page, "Scorecard") if row[1:]]

    assert sort_by("Avg latency") == ["tiny", "flaky", "cloud", "near", "mid", "ace", "slow", "huge"]
    assert sort_by("VRAM") == ["tiny", "flaky", "near", "mid", "slow", "ace", "cloud", "huge"]
    assert sort_by("VRAM") == ["ace", "slow", "mid", "near", "flaky", "tiny", "cloud", "huge"]
    assert page.locator("[aria-sort=descending]").inner_text() == "VRAM"
    page.get_by_role("link", name="97%").click()
    page.go_back()
    expect(page.locator("[aria-sort=descending]")).to_have_text("VRAM")
    assert table(page, "Scorecard")[2][1].startswith("slow")
    assert sort_by("Pass rate")[:3] == ["ace", "cloud", "near"]


def test_a_long_matrix_keeps_its_heads_in_view(eight, browse):
    page = browse(on_disk(eight), viewport={"width": 1280, "height": 500})
    page.goto("suites/tough.html")
    page.get_by_role("rowheader", name="tough_23").scroll_into_view_if_needed()
    page.locator(".scroll:has(.matrix)").evaluate("frame => frame.scrollIntoView({block: 'end'})")
    expect(page.get_by_role("rowheader", name="tough_0")).not_to_be_in_viewport()
    expect(page.locator(".matrix thead")).to_be_in_viewport()


def test_on_a_phone_the_keyboard_reaches_the_menu_and_no_hidden_link(eight, browse):
    page = browse(on_disk(eight), viewport={"width": 390, "height": 800}, reduced_motion="reduce")
    page.goto("index.html")
    reached = []
    for _ in range(8):
        page.keyboard.press("Tab")
        reached.append(page.evaluate(FOCUSED))
    assert [name for name, left in reached if not 0 <= left < 390] == []
    assert "Menu" in dict(reached)
    page.get_by_role("button", name="Menu").press("Enter")
    page.locator(".md-nav--primary").get_by_role("link", name="Runs").press("Enter")
    expect(page.locator("article h1")).to_contain_text("Runs")


def test_a_table_in_a_post_sorts_by_the_units_in_its_cells(eight, browse):
    page = browse(on_disk(eight))
    page.goto(find(eight, "blog/*-results.html"))
    times = page.locator("table", has_text="Tokens/s")
    times.get_by_role("button", name="Time").click()
    assert times.locator("tbody td:first-child").all_inner_texts()[:4] == ["tiny:1b", "flaky:7b", "cloud", "near:8b"]


def test_a_cell_opens_its_answer(eight, browse):
    page = browse(on_disk(eight))
    page.goto("suites/tough.html")
    page.get_by_role("link", name="Error").click()
    expect(page.locator("details[open]")).to_contain_text("the server refused")
    expect(page.locator("details[open]")).to_be_in_viewport()


def test_the_theme_follows_the_system_and_the_switch(eight, browse):
    page = browse(on_disk(eight), color_scheme="dark")
    page.goto("index.html")
    expect(page.locator("body")).to_have_css("background-color", "rgb(16, 22, 28)")
    page.get_by_title("Switch to the light theme").click()
    expect(page.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")


def test_on_a_phone_the_pass_rate_is_in_view_and_the_menu_opens(eight, browse):
    page = browse(on_disk(eight), search=False, viewport=PHONE)
    page.goto("index.html")
    rate = page.get_by_role("link", name="97%").bounding_box()
    assert rate["x"] + rate["width"] < PHONE["width"]
    page.locator(".md-header__button[for=__drawer]").click()
    page.locator(".md-nav--primary").get_by_role("link", name="Runs").click()
    expect(page.locator("article h1")).to_contain_text("Runs")


@pytest.fixture(scope="module")
def axe(need, tmp_path_factory):
    folder = tmp_path_factory.mktemp("axe")
    need(shutil.which("npm"), "npm is not installed")
    subprocess.run(["npm", "pack", "--prefer-offline", AXE], cwd=folder, capture_output=True, timeout=300)
    need(packed := list(folder.glob("*.tgz")), f"npm could not fetch {AXE}")
    with tarfile.open(packed[0]) as package:
        return package.extractfile("package/axe.min.js").read().decode()
