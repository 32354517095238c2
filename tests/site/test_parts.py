"""The site's rules, on archives that need no build."""

import re

import markdown
import pytest

from merlin_site.chat.messages import Message
from merlin_site.config.loading import load_config
from merlin_site.decisions.ranking import rank
from merlin_site.reports.templating import outcome, page_name
from merlin_site.results.archive import Archive
from merlin_site.site import drilldown, gate_page, provider_pages, run_list, scorecard
from merlin_site.site.charts import Point, best_trade_offs
from merlin_site.site.content import Content
from merlin_site.site.headline import find_field
from merlin_site.site.html_slots import Bulk
from merlin_site.site.manual import mend_links
from merlin_site.suites.catalog import load_suites
from tests.archives import Run, model, row, rows
from tests.quizzes import WEATHER
from tests.site.showcase import write_suite

CHECK = 'checks = [{ type = "not_empty" }]'


@pytest.fixture
def run(project):
    project.write("fledge.toml", "[merlin.bench]\nbuiltin_suites = false")
    return lambda day=0: Run(project.root / "results", day)


def suites_of(project):
    return load_suites(load_config(project.root))


def content_of(project):
    return Content(load_config(project.root), suites_of(project), Archive(project.root / "results"))


def field_of(project):
    content = content_of(project)
    group = find_field(content.pools, content.groups).group
    return group.suites, [standing.provider for standing in group.ranked]


@pytest.fixture
def four_suites(project, run):
    """a and b ran all four, and c only the small one."""
    for name, tests in {"large": 30, "middle": 10, "edited": 5, "small": 2}.items():
        write_suite(project, name, tests)
    for name, suite in suites_of(project).items():
        for provider in "abc" if name == "small" else "ab":
            run().result(provider, name, rows(suite))


def test_advice_rests_on_the_comparison_with_most_evidence(project, four_suites):
    assert field_of(project) == (("edited", "large", "middle", "small"), ["a", "b"])


def test_an_edited_suite_drops_out_of_the_advice_and_the_rest_stay(project, run, four_suites):
    write_suite(project, "edited", 5, wanted="no")
    assert field_of(project) == (("large", "middle", "small"), ["a", "b"])
    run(1).result("a", "edited", rows(suites_of(project)["edited"]))
    assert field_of(project) == (("large", "middle", "small"), ["a", "b"])


def test_one_error_does_not_leave_two_providers_without_advice(project, run):
    for name in ("whole", "broken"):
        write_suite(project, name, 2)
    suites = suites_of(project)
    first, second = suites["broken"].tests
    for provider, status in {"a": "pass", "b": "error"}.items():
        run().result(provider, "whole", rows(suites["whole"]))
        run().result(provider, "broken", [row(first), row(second, status)])
    assert field_of(project) == (("whole",), ["a", "b"])


def test_a_best_trade_off_is_beaten_by_none_on_both_counts():
    points = [Point("dear", 9, 0.9), Point("same price", 1, 0.4), Point("cheap", 1, 0.5), Point("same rate", 10, 0.9)]
    points.append(Point("passes nothing", 0.1, 0))
    assert [point.label for point in best_trade_offs(points)] == ["cheap", "dear"]


@pytest.mark.parametrize(
    ("answers", "word"),
    [
        ([row("t", "fail", score=0.5)], "form"),
        ([row("t", "fail", score=0.5), row("t", "fail")], "fail"),
        ([row("t"), row("t", "timeout")], "mixed"),
        ([row("t", "timeout"), row("t", "error")], "timeout"),
        ([row("t"), row("t", "error")], "pass"),
        ([row("t", "ungraded")], "ungraded"),
    ],
)
def test_a_cell_of_the_matrix_sums_up_every_run(project, run, answers, word):
    for day, answer in enumerate(answers):
        run(day).result("a", "s", [answer])
    assert outcome(content_of(project).pools["a"].tests["s", "t"]) == word


def test_a_regression_names_a_new_model_and_passes_over_an_edited_test(project, run):
    run(0).result("a", "s", rows(["kept", "edited"]), model=model("a", digest="old"))
    run(1).result("a", "s", [row("kept", "fail"), row("edited", "fail", hash="new")], model=model("a", digest="new"))
    content = content_of(project)
    ((change,),) = provider_pages.changes(content.pools["a"], content.observations).paired
    assert (change.ours.key, change.their_mark, change.our_mark) == (("s", "kept"), 1, 0)
    assert provider_pages.what_else_changed(change) == ["digest changed from old to new"]


def test_a_later_error_does_not_hide_the_reply_behind_a_score(project, run):
    run(0).result("a", "s", [row("t", reply="The graded reply.")])
    run(1).result("a", "s", [row("t", "error")])
    (page,) = drilldown.DrillDown(content_of(project)).pages()
    assert "The graded reply." in page.body
    assert "1 error, 1 passed" in page.body


def test_a_test_that_now_passes_also_shows_its_newest_failure(project, run):
    for day, status in enumerate(["fail", "fail", "fail", "pass", "pass"]):
        run(day).result("a", "s", [row("t", status, reply=f"Reply {day}.")])
    (page,) = drilldown.DrillDown(content_of(project)).pages()
    assert re.findall(r"Reply (\d)\.", page.body) == ["4", "2"]


def test_an_answer_shows_the_tools_that_were_offered(project, run):
    project.write("suites/s.toml", WEATHER)
    run().result("a", "s", rows(suites_of(project)["s"]))
    (page,) = drilldown.DrillDown(content_of(project)).pages()
    assert re.search(r"(?s)Tools offered: get&#95;weather.*city", page.body)


@pytest.mark.parametrize(
    ("provider", "suite", "test", "obstacle"),
    [
        ("m", "s", "s_0", None),
        ("renamed", "s", "s_0", "no longer has a provider named renamed"),
        ("moved", "s", "s_0", "stands for another model"),
        ("m", "deleted", "s_0", "No file holds the suite deleted"),
    ],
)
def test_a_command_that_cannot_work_is_not_offered(project, run, provider, suite, test, obstacle):
    project.write("fledge.local.toml", '[merlin.providers.moved]\ntype = "ollama"\nmodel = "new"')
    write_suite(project, "s", 1)
    run().result(provider, suite, [row(test)], model=model("m"))
    (page,) = drilldown.DrillDown(content_of(project)).pages()
    assert ("merlin bench" in page.body) == (obstacle is None)
    assert (obstacle or "merlin bench --model m --suite s") in page.body


def choices(project, run, passes, tests, **fields):
    """The first two pages, where each provider passed so many tests and the last is the quickest and smallest."""
    names = [f"t{n}" for n in range(tests)]
    for number, (provider, passed) in enumerate(passes.items()):
        held = model(provider, vram_bytes=fields.get(provider, 9 - number) * 10**9)
        run().result(provider, "s", rows(names, failing=names[passed:], latency_ms=900 - number), model=held)
    project.write("suites/s.toml", "".join(f'[[test]]\nname = "{n}"\nprompt = "?"\n{CHECK}\n' for n in names))
    content = content_of(project)
    gate = gate_page.public_outcome(content.config, content.suites, content.archive)
    pages = scorecard.pages(content, gate)
    return re.findall(r'class="choice">(?:<a [^>]*>)?([^<]*)', pages["choosing.md"]), pages["index.md"]


@pytest.mark.slow
def test_nobody_is_best_for_anything_while_the_tests_separate_no_one(project, run):
    named, index = choices(project, run, {"good": 5, "fair": 4, "poor": 2}, 6)
    assert named == ["No winner yet"] * 3
    assert "of the best" not in index


def test_a_model_far_behind_is_not_best_though_it_shares_first_place(project, run):
    assert choices(project, run, {"good": 12, "fair": 9, "none": 0}, 12)[0] == ["good"] * 3


@pytest.mark.slow
def test_two_models_that_tie_for_smallest_each_show_their_own_rate(project, run):
    _, index = choices(project, run, {"a": 69, "b": 65, "c": 10}, 100, a=4, b=4)
    assert "4.0 GB of VRAM, passing 69% and 65%." in index


def test_the_provider_after_four_in_first_place_is_fifth(project, run):
    names = [f"t{n}" for n in range(40)]
    for provider, passed in {"a": 40, "b": 38, "c": 37, "d": 36, "e": 32, "f": 0}.items():
        run().result(provider, "s", rows(names, failing=names[passed:]))
    project.write("suites/s.toml", "".join(f'[[test]]\nname = "{n}"\nprompt = "?"\n{CHECK}\n' for n in names))
    (group,) = rank(content_of(project).pools)
    assert [(s.rank_text, s.rank) for s in group.standings] == [("1=", 1)] * 4 + [("5", 2), ("6", 6)]


def test_a_huge_reply_loses_its_middle_and_its_prompt_stays_whole(project, run):
    said = (Message(role="user", content="q" * 5000), Message(role="assistant", content=f"Begin{'x' * 10**6}End"))
    run().result("a", "s", [row("t", transcript=said)])
    (page,) = drilldown.DrillDown(content_of(project)).pages()
    assert len(page.body) < 45_000
    assert re.search(r"q{5000}.*Beginx+\n\[… 965,008 characters left out.*xEnd", page.body, re.DOTALL)


def test_a_large_suite_is_paged_and_cut_before_a_small_one(project, run, monkeypatch):
    monkeypatch.setattr(drilldown, "MAX_TESTS", 152)
    monkeypatch.setattr(drilldown, "MAX_RAW_BYTES", 10_000)
    run().result("a", "large", rows([f"t{n}" for n in range(300)]))
    run().result("a", "small", rows(["x", "y"]))
    answers = drilldown.DrillDown(content_of(project))
    pages = {page.path: page.body for page in answers.pages()}
    assert [body.count('class="answer"') for body in pages.values()] == [100, 50, 2]
    assert answers.link("a", "large", "t149") == "answers/a.large.2.html#test-t149"
    assert "150 more tests are left out" in pages[answers.link("a", "large", "t150")]
    answers.copy_raw(project.root / "site")
    assert [path.name[:5] for path in (project.root / "site/raw").rglob("*.json")] == ["small"]


def test_every_run_is_on_some_page(project, run, monkeypatch):
    monkeypatch.setattr(run_list, "PAGE_RUNS", 2)
    for day in range(5):
        run(day).verification([100])
    content = content_of(project)
    listed = run_list.list_runs(content)
    pages = [
        run_list.first_page(content, listed, ()),
        *(page.body for page in run_list.older_pages(content, listed, ())),
    ]
    assert [re.findall(r"2026-05-0(\d) ", page) for page in pages] == [["5", "4"], ["3", "2"], ["1"]]


def test_names_that_differ_get_pages_that_differ_on_any_file_system():
    names = ["a:b", "a-b", "a/b", "Model", "model", "index", "..", "con", "模型", "模", "x" * 300]
    pages = [page_name(name).lower() for name in names]
    assert len(set(pages) - {"index", "con"}) == len(names)
    assert all(re.fullmatch(r"[\w-]{1,80}", page, re.ASCII) for page in pages)


@pytest.mark.parametrize(
    ("text", "set_aside"),
    [
        ("| A |\n|:--|\n| plain |\n| **bold** |\n", False),
        ("```\n<table><thead></thead></table>\n```\n", False),
        ('<div>\n<table class="data x">\n<tr><td>*1*</td></tr>\n\n</table>\n</div>\n', True),
        ("<table><thead><tr><th>*A*</th></tr></thead><tbody>\n</tbody></table>\n", True),
    ],
)
def test_a_block_that_is_set_aside_comes_back_as_markdown_would_have_made_it(tmp_path, text, set_aside):
    def convert(source):
        return markdown.markdown(source, extensions=["tables", "fenced_code"])

    bulk, source = Bulk(), f"Before.\n\n{text}\nAfter.\n"
    lightened = bulk.set_aside(source)
    (tmp_path / "page.html").write_text(convert(lightened), encoding="utf-8")
    bulk.put_back(tmp_path)
    assert (lightened != source) == set_aside
    assert (tmp_path / "page.html").read_text(encoding="utf-8").replace("\n", "") == convert(source).replace("\n", "")


def test_the_manuals_links_lead_to_the_sites_pages_or_name_the_file():
    text = "[Scores](scoring.md#ranks), [the gate](gate.md), `[x](y.md)`, [web](https://a.example/b.md)"
    mended = "[Scores](methodology.md#ranks), the gate (`docs/gate.md`), `[x](y.md)`, [web](https://a.example/b.md)"
    assert mend_links(text) == mended
