"""What each page says of the eight providers, in Chromium with JavaScript off."""

import csv
import json
import re

import pytest

from merlin_site.system.files import bundled
from tests.site.reading import find, on_disk, table, words
from tests.site.showcase import COMMIT, REPOSITORY

STATUS = "Ended, with 25 tests outstanding (24 skipped, 1 ended in an error)"


@pytest.fixture
def page(eight, browse):
    return browse(on_disk(eight), java_script_enabled=False)


def test_the_scorecard_ranks_those_that_ran_the_same_tests(page):
    page.goto("index.html")
    rows = table(page, "Scorecard")
    # At $3.60 an hour, a second costs $0.001. The intervals are Wilson's.
    assert rows[:4] == [
        ["30 tests of easy, tough"],
        ["1=", "ace:14b 7B", "100% 89–100%", "100% 1 of 1 run", "9.0 s", "55.0", "11.0 GB", "$0.2700", "1"],
        ["1=", "cloud 7B", "97% 83–99%", "96% 1 of 1 run", "2.0 s", "55.0", "—", "$0.0600", "1"],
        ["1=", "near:8b 7B", "93% 79–98%", "92% 1 of 1 run", "3.0 s", "55.0", "6.0 GB", "$0.0900", "2"],
    ]
    assert rows[4][:3] == ["1=", "flaky:7b 7B", "87%† 70–95% 1 error, counted as not passed (90% without it)"]
    assert rows[6][:5] == [
        "6",
        "slow:9b 7B",
        "60%* 42–75% 2 timeouts (64% without them)",
        "50%* 1 of 1 run",
        "12.0 s*",
    ]
    assert rows[8] == ["6 tests of easy"]
    assert rows[9][:4] + rows[9][6:7] == ["—", "huge:32b 7B", "67% 30–90%", "—", "11.0 GB + 8.0 GB spills"]
    assert "* Lowered by timeouts." in words(page)
    assert table(page, "Not ranked") == [["later", "Not measured yet"]]


def test_the_scorecard_and_the_report_give_the_verdict_of_merlin_gate(eight, page, tmp_path):
    assert eight.json("gate", "--report", tmp_path / "report.md", status=1)["status"] == "FAIL"
    page.goto("index.html")
    page.get_by_role("link", name="FAIL").click()
    assert "FAIL The release is stopped: 1 failure" in words(page)
    assert "no limit was broken" not in words(page)
    assert "Provider p95 latency ace:14b FAIL 9000 ms 8000 ms" in words(page)


def test_each_chart_marks_the_providers_that_none_beats_on_both_counts(page):
    page.goto("choosing.html")
    best = {
        "Time": ["tiny:1b", "flaky:7b†", "cloud", "ace:14b"],
        "VRAM": ["tiny:1b", "flaky:7b†", "near:8b", "ace:14b"],
    }
    for axis, providers in best.items():
        page.locator(".switch label", has_text=axis).click()
        shown = page.locator(".figure:visible")
        assert shown.locator("li").all_inner_texts() == providers
        assert shown.locator("svg:visible .mark-symbol path[fill='var(--chart-accent)']").count() == len(providers)


def test_the_heat_map_has_hard_suites_first_and_a_dash_where_nothing_ran(page):
    page.goto("suites/index.html")
    assert table(page, "Pass rate by suite and provider") == [
        ["Hard suites"],
        ["tough 24 tests", "100%", "96%", "92%", "87% 23 of 24 graded, 1 error", "77%", "50%*", "0%", "—"],
        ["Other suites"],
        ["easy 6 tests", "100%", "100%", "100%", "100%", "100%", "100%", "50%", "67%"],
    ]
    assert "Not benchmarked yet unused" in words(page)


def test_a_suite_shows_each_test_and_those_that_separate_no_one(page):
    page.goto("suites/easy.html")
    assert "Measures easy things" in words(page)
    assert {row[0] for row in table(page, "Ranking")} == {"1="}
    assert words(page, "#idle") == "Passed by all (3): easy_0 easy_1 easy_2"
    page.goto("suites/tough.html")
    tests = table(page, "Result by test and provider")
    assert tests[18] == ["tough_18", "✓", "✓", "✓", "✓", "50%", "✗", "✗"]
    assert tests[23] == ["tough_23", "✓", "✗", "✗", "Error", "✗", "Timed out", "✗"]


def test_a_provider_shows_its_history_and_what_got_worse(eight, page):
    page.goto(find(eight, "providers/mid*.html"))
    assert page.get_by_role("img", name="Pass rate, run by run").locator(".mark-symbol path").count() == 2
    assert table(page, "Regressions") == [
        ["tough_18", "tough", "100% 2026-05-02", "0% 2026-05-03", "Failed", "nothing recorded"]
    ]
    assert "merlin bench -p mid:7b" in words(page)


def test_a_score_leads_to_the_conversation_the_reasons_the_command_and_the_file(eight, page):
    page.goto("index.html")
    page.get_by_role("link", name="93%").click()
    page.get_by_role("link", name="92%").click()
    page.wait_for_url(re.compile("/answers/"))
    answer = page.locator("#test-tough_22")
    for summary in answer.locator("summary").all():
        summary.click()
    texts = ["Be brief.", "What is in stock?", "I should look.", "id: 7", "12 cables", "\nThere are 12.", "12"]
    assert answer.locator("pre").all_text_contents() == [
        *texts,
        "merlin bench -p near:8b --suite tough --test tough_22",
    ]
    assert "contains The verdict is fail." in words(answer, ".checks")
    raw = eight.root / "site/answers" / answer.get_by_role("link", name=".json").get_attribute("href")
    assert raw.read_bytes() == next((eight.root / "results" / eight.filled.id).glob("near*/tough*")).read_bytes()


def test_the_advice_puts_quality_before_cost_and_speed(page):
    page.goto("choosing.html")
    choices = {kind: words(page, f"#{kind} .choice") for kind in ("accuracy", "cost", "speed", "vram")}
    assert choices == {"accuracy": "ace:14b", "cost": "cloud", "speed": "cloud", "vram": "near:8b"}
    assert "Regardless of accuracy the quickest is tiny:1b, at 800 ms and a pass rate of 10%" in words(page, "#speed")
    assert words(page, "#vram dl") == "4 GB card tiny:1b (10%) 6 GB card near:8b (93%) 12 GB card ace:14b (100%)"
    assert "Left out, as they have not run these tests in full: huge:32b." in words(page)
    assert "Swap tiny:1b for ace:14b" in words(page, ".role")
    assert "the gate would fail" in words(page, ".role")


def test_runs_lead_to_their_folder_commit_and_posts(eight, page):
    page.goto("runs.html")
    rows, run = table(page, "Runs"), eight.filled.id
    assert [row[0][:10] for row in rows] == ["2026-05-03", "2026-05-02", "2026-05-01"]
    assert rows[0][4:] == ["testbed", "0123456", "216", f"{STATUS} 2 timeouts · skipped huge:32b"]
    links = page.locator("tbody tr").first.locator("a").evaluate_all("links => links.map(a => a.getAttribute('href'))")
    posts = [f"blog/{run}-kickoff.html", f"blog/{run}-results.html"]
    assert links == [f"runs/{run}.html", *posts, f"{REPOSITORY}/commit/{COMMIT}"]
    for address in links[:2]:
        page.goto(address)
        assert STATUS in words(page)


def test_a_results_post_leads_to_its_runs_answers_and_data(eight, page):
    page.goto(find(eight, "blog/*-results.html"))
    page.get_by_role("link", name="its answers and its data").click()
    assert table(page, "Answers that passed")[1][:4] == ["tough", "24 of 24", "23 of 24", "20 of 23 1 error"]
    assert page.get_by_role("link", name=eight.filled.id).get_attribute("href").startswith(f"{REPOSITORY}/tree/")
    assert page.locator("a[href^='../raw/']").count() == 15
    page.get_by_role("link", name="22 of 24").click()
    assert words(page, "h1") == "near:8b on tough"


def test_a_visitor_picks_two_models_and_sees_where_they_differ(eight, page):
    page.goto("compare.html")
    assert table(page, "Head to head")[0][:4] == ["ace:14b", "", "1–0", "2–0"]
    page.get_by_title("near:8b against ace:14b").click()
    assert table(page, "ace:14b did better on 2 tests") == [[f"tough / tough_{n}", "✓", "✗"] for n in (22, 23)]
    assert "near:8b did better on 0 tests" in words(page)
    page.get_by_role("link", name="Failed").first.click()
    page.wait_for_url(re.compile("#test-tough_22$"))
    assert page.locator("#test-tough_22").is_visible()


def test_the_scorecard_opens_with_the_roles(page):
    page.goto("index.html")
    assert words(page, ".lineup") == "SCOUT ace:14b Swap It beat tiny:1b. Evidence 11.0 GB"


def test_downloads_links_every_table(page):
    page.goto("downloads.html")
    files = [f"{name}.{kind}" for name in ("scorecard", "suites", "tests", "speed", "runs") for kind in ("csv", "json")]
    assert page.locator("article a[download][href^='data/']").all_inner_texts() == files


def test_the_downloads_hold_the_same_figures(eight):
    data = eight.root / "site/data"
    lines = {line["provider"]: line for line in json.loads((data / "scorecard.json").read_bytes())}
    assert (lines["slow:9b"]["pass_rate"], lines["slow:9b"]["timeouts"], lines["flaky:7b"]["rank"]) == (0.6, 2, 1)
    assert (lines["huge:32b"]["interval_low"], lines["cloud"]["vram_bytes"]) == (pytest.approx(0.3, abs=1e-4), None)
    assert (lines["slow:9b"]["hard_pass_rate"], lines["huge:32b"]["hard_suites_run"]) == (0.5, 0)
    for name, count in {"scorecard": 8, "suites": 15, "tests": 216, "runs": 3}.items():
        rows = list(csv.DictReader((data / f"{name}.csv").read_text(encoding="utf-8-sig").splitlines()))
        assert [list(row) for row in rows] == [list(line) for line in json.loads((data / f"{name}.json").read_bytes())]
        assert len(rows) == count
        assert [
            column for column in rows[0] if f"`{column}`" not in (bundled("docs") / "downloads.md").read_text()
        ] == []
