"""The front page answers as `merlin roster` does, on a phone's first screen and in few words."""

import re

import pytest

from merlin_site.config.loading import load_config
from merlin_site.suites.catalog import load_suites
from tests.archives import Run, model, row
from tests.site.reading import on_disk, words
from tests.site.showcase import write_suite
from tests.trials import GB, Trials

LONG = "hf.co/some_organisation/A_Long_Model_Name_Instruct_GGUF:Q4_K_M"
SIZES = {"small:3b": 2, "mid:7b": 4.5, "coder:7b": 4, LONG: 3, "big:32b": 20, "weak:1b": 1}
HOLDERS = {"scout": "small:3b", "analyst": "mid:7b", "engineer": "coder:7b", "reviewer": "mid:7b"}
LABELS = {"coder:7b": "Our coder"}
OUTSIDE_TABLES = "page => (page.querySelectorAll('table').forEach(table => table.remove()), page.innerText)"


def fill(project):
    """Scout should swap, analyst has no room for a better model, engineer has held its role and reviewer is untried."""
    trials = Trials(project, SIZES, HOLDERS, team="vram_gb = 12")
    trials.add("scout", LONG)
    trials.add("analyst", "big:32b")
    trials.add("engineer", "weak:1b", "-")
    project.write("fledge.local.toml", '[merlin.providers."coder:7b"]\nlabel = "Our coder"')
    write_suite(project, "general", 64)
    tests = load_suites(load_config(project.root))["general"].tests
    for name, passes, last in [("mid:7b", 60, "error"), ("coder:7b", 48, "timeout"), ("small:3b", 48, "fail")]:
        statuses = ["pass"] * passes + ["fail"] * (63 - passes) + [last]
        held = model(name, vram_bytes=round(SIZES[name] * GB))
        Run(project.root / "results", 9).result(name, "general", map(row, tests, statuses), model=held)


@pytest.fixture(scope="module")
def team(built):
    return built(fill)


@pytest.fixture
def phone(team, browse):
    page = browse(on_disk(team), viewport={"width": 390, "height": 740})
    page.goto("index.html")
    return page


def test_each_role_has_the_answer_of_merlin_roster(team, phone):
    roles, said = team.json("roster"), team.run("roster").stdout.replace("coder:7b", "Our coder")
    assert [role["verdict"] for role in roles] == ["swap", "keep", "keep", "too few tests to tell"]
    for line, role in zip(phone.locator(".lineup tr").all(), roles, strict=True):
        name, (badge, *reason, _) = line.locator("th").text_content(), words(line, ".why").split()
        assert (name, words(line, "strong")) == (role["role"], LABELS.get(role["choice"], role["choice"]))
        assert badge == {"swap": "Swap", "keep": "Keep"}.get(role["verdict"], "Unsure")
        assert f"\n{name}: {' '.join(reason).replace('It ', role['choice'] + ' ')}\n" in said
    assert words(phone, ".total") == roles[0]["team"]["sentence"] == "The team takes 11.5 GB of its 12 GB."
    assert words(phone, ".team .command") == f"merlin roster --adopt scout {LONG}"
    assert words(phone, ".verdict strong") == team.json("gate", status=1)["status"]


def test_the_bar_draws_each_loaded_model_once_against_the_card(phone):
    shares = phone.locator(".memory span").evaluate_all(
        "parts => parts.map(part => [part.innerText, 12 * part.offsetWidth / part.parentNode.offsetWidth])"
    )
    assert dict(shares) == pytest.approx({"scout": 3, "analyst, reviewer": 4.5, "engineer": 4}, abs=0.1)


def test_the_team_its_memory_and_the_gate_are_on_a_phones_first_screen(phone):
    for part in (".lineup", ".memory", ".verdict"):
        box = phone.locator(part).bounding_box()
        assert box["y"] + box["height"] <= 740, part
        assert box["x"] + box["width"] <= 390, part


def test_the_evidence_is_one_click_away_and_uses_the_same_name(phone):
    phone.get_by_role("link", name="Evidence for engineer").click()
    phone.wait_for_url(re.compile("#role-engineer$"))
    assert "Keep Our coder: it has held the role in a trial against weak:1b." in words(phone, "#role-engineer")
    phone.get_by_role("link", name="Keep", exact=True).click()
    assert words(phone, "h1") == "Keep Our coder as engineer rather than weak:1b"
    assert "coder:7b" not in words(phone, ".leads")


def test_one_error_leaves_the_best_model_in_the_headline(phone):
    assert words(phone, ".bests .card >> nth=0") == "HIGHEST PASS RATE mid:7b 94%† of 64 tests."
    first = words(phone, ".ranking tbody tr:not(.group) >> nth=0")
    assert first.startswith("1 mid:7b 94%† 85–98% 1 error, counted as not passed (95% without it)")


def test_a_column_that_says_nothing_is_left_out(phone):
    heads = [text.split()[0] for text in phone.locator(".ranking thead th").all_text_contents()]
    assert heads == ["Rank", "Provider", "Pass", "Avg", "Tokens/s", "VRAM", "Runs"]


def test_outside_its_tables_the_page_has_under_200_words(team, eight, browse):
    for project in (team, eight):
        page = browse(on_disk(project))
        page.goto("index.html")
        assert 50 < len(page.locator("article").evaluate(OUTSIDE_TABLES).split()) < 200
