"""Model text, and any name from a file, stays text."""

import csv
import json
import shlex

import pytest
from playwright.sync_api import expect

from merlin_site.chat.messages import Message, ToolCall
from merlin_site.checks.verdict import Verdict
from merlin_site.config.loading import load_config
from merlin_site.results import plans, records
from merlin_site.suites.catalog import load_suites
from tests.archives import Run, model, row, rows
from tests.site.reading import dead_links, every_page, find, on_disk
from tests.site.showcase import write_suite

NAME = "=1+1 <img src=x onerror=alert(1)> [a](javascript:alert(2)) | *b* `c` \"' {: onclick=alert(3)} ../.."
REPLY = (
    f"\n</pre></details><script>alert(4)</script>\n```\n\n# x\n\n{NAME}\n&lt; {{{{ 7 * 7 }}}} <h1>MERLIN-BODY</h1> "
    'MERLIN-TITLE <div data-merlin-bulk="0"></div> <iframe src=x></iframe> 日本語 🙂'
)
ACTIVE = "img, script, iframe, [onclick], [onerror], [href^='javascript:'], em, h1:text-is('x')"


def fill(project):
    name = json.dumps(NAME)
    project.write(
        "fledge.toml",
        f"""
        [merlin.bench]
        builtin_suites = false
        [merlin.site]
        title = {name}
        repo_url = "https://git.example/bench"
        [merlin.providers]
        {name} = {{ type = "ollama", model = {name}, notes = {json.dumps(REPLY, ensure_ascii=False)} }}
        other = {{ type = "ollama", model = "other", label = {json.dumps(f"# {NAME}")} }}
        [merlin.roster.{name}]
        provider = {name}
        """,
    )
    write_suite(project, "kept", 1)  # The charts leave out a suite that no file holds, such as the oddly named one.
    kept = load_suites(load_config(project.root))["kept"]
    call = ToolCall(name=NAME, arguments=REPLY)
    said = (
        Message(role="user", content=REPLY),
        Message(role="assistant", content=REPLY, thinking=REPLY, tool_calls=(call,)),
        Message(role="tool", content=REPLY, tool_name=NAME),
    )
    checks = (Verdict(type=NAME, passed=False, reason=REPLY, extracted=REPLY),)
    test = plans.TestOutline(name=NAME, description=REPLY, points=1, ask_hash="a", hash=f"hash-{NAME}")
    for day, status in enumerate(["pass", "fail"]):
        run = Run(project.root / "results", day, machine=records.Machine(name=NAME, gpu=NAME, server=REPLY))
        run.plan([NAME, "other"], {NAME: plans.SuiteOutline(description=REPLY, tests=(test,))})
        run.skip(f"- {NAME}", REPLY)
        run.result("other", NAME, [row(NAME, reply="\x1b[31m\u202e")], model=model("other", vram_bytes=10**9))
        run.result("other", "kept", rows(kept), model=model("other", vram_bytes=10**9))
        set_up = {
            "model": model(NAME, digest=NAME, parameters=NAME, vram_bytes=2 * 10**9),
            "settings": records.Settings(type=NAME, options={NAME: REPLY}),
            "tool": records.Tool(version="0", commit=NAME),
        }
        run.result(NAME, NAME, [row(NAME, status, transcript=said, checks=checks, error=REPLY)], **set_up)
        run.result(NAME, "kept", rows(kept), **set_up)


@pytest.fixture(scope="module")
def odd(built):
    return built(fill)


def test_no_page_holds_markup_from_a_name_or_a_reply(odd, browse):
    page = browse(on_disk(odd), search=False)
    for address in every_page(odd):
        page.goto(address)
        assert page.title().endswith(NAME)
        assert page.locator("header img, nav img").count() == 0
        if address not in ("checks.html", "writing-suites.html"):
            assert page.locator("article").locator(ACTIVE).count() == 0, address
    for address in ("index.html", "choosing.html", "gate.html", "runs.html", "suites/index.html"):
        page.goto(address)
        assert "[a](javascript:alert(2)) | *b*" in page.locator("article").text_content(), address
    assert dead_links(odd) == []


def test_a_reply_is_shown_character_for_character(odd, browse):
    page = browse(on_disk(odd))
    page.goto(find(odd, "answers/1-1*1-1*.html"))
    assert page.locator("article pre").all_text_contents() == [REPLY] * 7
    page.goto(find(odd, "answers/1-1*kept*.html"))
    command = page.locator("article pre").last.text_content()
    assert shlex.split(command) == ["merlin", "bench", "-p", NAME, "--suite", "kept", "--test", "kept_0"]
    page.goto(find(odd, "answers/other*1-1*.html"))
    assert page.locator("article pre").first.text_content() == r"\x1b[31m\u202e"


def test_search_results_and_charts_show_names_as_text(odd, browse):
    page = browse(on_disk(odd))
    page.goto("choosing.html")
    assert any(
        label.startswith("=1+1 <img") for label in page.locator("article .chart :is(text, li)").all_text_contents()
    )
    page.get_by_role("textbox", name="Search").press_sequentially("onerror")
    expect(page.locator(".md-search-result__list")).to_contain_text("<img src=x onerror=alert(1)>")
    assert page.locator(".md-search-result__list").locator(ACTIVE).count() == 0


def test_a_spreadsheet_finds_no_formula(odd):
    for name in ("scorecard", "suites", "tests", "runs"):
        path = odd.root / f"site/data/{name}.csv"
        with path.open(encoding="utf-8-sig", newline="") as file:
            cells = [cell for line in csv.reader(file) for cell in line]
        assert f"'{NAME}" in cells
        assert not [cell for cell in cells if cell.startswith(("=", "+", "-", "@"))]
    assert json.loads((odd.root / "site/data/tests.json").read_bytes())[0]["provider"] == NAME
