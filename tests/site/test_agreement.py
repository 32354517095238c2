"""Pages say what the commands say, and lead somewhere. None of these tests needs a build."""

import html
import re

import pytest
from markupsafe import Markup

from merlin_site import History
from merlin_site.chat.changes import WorkspaceChange
from merlin_site.chat.messages import Message, ToolCall
from merlin_site.config.loading import load_config
from merlin_site.decisions.ranking import rank
from merlin_site.results import plans, records
from merlin_site.results.storing import store
from merlin_site.site import pair_pages, provider_pages, run_list, run_pages, speed_page, suite_pages
from merlin_site.site.blog import blog_files
from merlin_site.site.drilldown import DrillDown
from merlin_site.site.labels import Labels
from merlin_site.system.trees import File
from tests.archives import SETTINGS, TOOL, Run, model, row, rows
from tests.quizzes import ONLY_OURS
from tests.site.showcase import write_suite
from tests.site.test_parts import content_of, suites_of

GB = 10**9
CAMPAIGN = plans.PlannedCampaign(name="spring")


def provider(name, more=""):
    return f'[merlin.providers.{name}]\ntype = "ollama"\nmodel = "{name}"\n{more}\n'


def run(project, day=0):
    return Run(project.root / "results", day)


def text(page):
    return Markup(re.sub(r"</t[dh]>", " | ", page)).striptags()


def results_post(project, campaign):
    posts = blog_files(History.open(project.root), project.root / "site_src/docs")
    return text(posts[f"blog/posts/{campaign.id}-results.md"])


def hold_campaign(project, role):
    """Two models run three suites, of which the role's holder has only run the first."""
    roster = f'[merlin.roster.scout]\nprovider = "holder"\n{role}\n'
    project.write("fledge.toml", ONLY_OURS + provider("holder") + provider("fine", 'label = "Fine 9B"') + roster)
    for name, tests in {"first": 8, "second": 4, "third": 4, "apart": 2}.items():
        write_suite(project, name, tests)
    suites = {name: suite for name, suite in suites_of(project).items() if name != "apart"}
    for holder in ("holder", "second_holder"):
        run(project).result(holder, "first", rows(suites["first"], status="fail"))
    campaign = run(project, 1)
    holders = {name: plans.PlannedRole(provider=name, suites=("apart",)) for name in ("holder", "second_holder")}
    holders["scout"] = plans.PlannedRole.of(load_config(project.root).roster["scout"])
    campaign.plan(["fine", "poor"], suites, campaign=CAMPAIGN, roster=holders)
    for name, suite in suites.items():
        campaign.result("fine", name, rows(suite), model=model("fine", vram_bytes=9 * GB))
        campaign.result("poor", name, rows(suite, status="fail"))
    return campaign


def test_a_post_ranks_its_own_models_on_all_its_tests_and_borrowed_ones_stand_apart(project):
    post = results_post(project, hold_campaign(project, 'suites = ["apart"]'))
    ranking, _, earlier = post.partition("From earlier runs")
    assert "Fine 9B has the best pass rate among 2 ranked models: 100% of 16 tasks" in ranking
    assert "holder" not in ranking
    assert "On the 8 tasks of first:" in earlier
    assert "holder | 0% |" in earlier
    assert "Fine 9B | 16.0 s | 16 |" in post
    assert "scout" not in post, "the run has no bearing on the role"


@pytest.mark.parametrize(("limit", "swaps"), [("", True), ("max_vram_gb = 8", False)])
@pytest.mark.slow
def test_a_post_gives_the_advice_that_merlin_roster_gave_at_the_time(project, limit, swaps):
    campaign = hold_campaign(project, f'suites = ["first"]\n{limit}')
    [reason] = [line for line in project.run("roster").stdout.splitlines() if line.startswith("scout:")]
    post = results_post(project, campaign)
    assert reason.replace("fine", "Fine 9B") in post
    assert post.index("Rankings") < post.index("scout:")
    assert ("merlin roster --adopt scout fine" in post) == swaps

    run(project, 2).result("holder", "first", rows(suites_of(project)["first"]))
    project.write(
        "fledge.toml", ONLY_OURS + provider("holder") + provider("fine", 'label = "Fine 9B"\noptions.top_k = 1')
    )
    write_suite(project, "first", 8, wanted="no")
    later = results_post(project, campaign)
    assert reason.replace("fine", "Fine 9B") in later.partition("The advice at the time")[2]
    assert "--adopt" not in later


def test_a_pair_uses_labels_and_gives_either_models_spill(project):
    project.write("fledge.toml", ONLY_OURS + provider("a", 'label = "Alpha"') + provider("b", 'label = "Beta"'))
    write_suite(project, "s", 8)
    suite = suites_of(project)["s"]
    run(project).result("a", "s", rows(suite), model=model("a", vram_bytes=5 * GB, spill_bytes=0))
    spilling = model("b", vram_bytes=11 * GB, spill_bytes=8_800_000_000)
    run(project).result("b", "s", rows(suite, status="fail"), model=spilling)
    content = content_of(project)
    [page] = pair_pages.pages(content, pair_pages.compare_all(content), DrillDown(content))
    assert "Alpha is better: Alpha has 8 wins" in text(page.body)
    assert "8.8 GB of Beta sits in system memory" in text(page.body)
    assert "merlin compare a b" in text(page.body)


def test_a_label_replaces_only_a_whole_name_and_never_part_of_a_command(project):
    labelled = [provider(name, f'label = "{name.upper()}"') for name in ("phi", "scout", "challenger")]
    project.write("fledge.toml", "".join(labelled) + '[merlin.roster.scout]\nprovider = "phi"')
    sentence = "No challenger beat {} or phi-mini or phi:4b as scout. Run merlin bench -p phi"
    assert Labels(load_config(project.root)).within(sentence.format("phi")) == sentence.format("PHI")


@pytest.mark.slow
def test_a_regression_has_one_figure_for_the_rate_afterwards(project):
    project.write("fledge.toml", ONLY_OURS + provider("a"))
    write_suite(project, "s", 20)
    tests, runs = suites_of(project)["s"].tests, [run(project, day) for day in range(4)]
    for each, passes in zip(runs, [19, 19, 2, 1], strict=True):
        each.result("a", "s", rows(tests, failing=[test.name for test in tests[passes:]]))
    run(project, 4).result("a", "s", [row(tests[0], "error")])
    assert "a passes 5%, was 95%" in project.run("bench", "--history").stdout
    for since in ([], ["--since", "2026-05-02"]):
        assert project.json("bench", "--history", *since)["providers"][0]["pass_rate"] == 0.05
    content = content_of(project)
    [page] = provider_pages.pages(content, DrillDown(content)).values()
    for found in (page, suite_pages.pages(content, DrillDown(content))["suites/s.md"]):
        assert "5% 1–24%was 95% · 1 error" in text(found)
    assert "its newest answers pass 5%, against 95% before" in text(page)

    project.write("fledge.toml", ONLY_OURS + provider("a", f'baseline = "{runs[2].id}"'))
    assert History.open(project.root).figure("a").pass_rate == 0.075, "accepting a fall must not raise the rate again"


@pytest.mark.parametrize(("cost", "shown"), [(None, False), (0.00002, False), (0.01, True)])
def test_costs_too_small_to_choose_by_have_no_column(project, cost, shown):
    project.write("fledge.toml", ONLY_OURS)
    write_suite(project, "s", 5)
    run(project).result("a", "s", rows(suites_of(project)["s"], cost_usd=cost))
    content = content_of(project)
    pages = [*provider_pages.pages(content, DrillDown(content)).values()]
    pages.append(suite_pages.pages(content, DrillDown(content))["suites/s.md"])
    assert [">Cost</th>" in page for page in pages] == [shown, shown]
    assert "Hard Suites" not in pages[0]


def test_each_models_line_says_where_it_stops_being_usable_and_its_curve_has_its_own_colour(project):
    project.write("fledge.toml", ONLY_OURS)
    at_32k = {
        "nearly": {"spill_bytes": 10**8},
        "spiller": {"spill_bytes": 3 * GB},
        "crasher": {"status": "error", "error": "the runner stopped", "ttft_ms": None},
        "forgetter": {"recalled": (False,) * 9},
    }
    speed = run(project)
    for name, fault in at_32k.items():
        for tokens, fields in {8192: {}, 32768: fault}.items():
            held = model(name, vram_bytes=10 * GB, spill_bytes=fields.pop("spill_bytes", 0))
            known = {"run": speed.id, "started_at": speed.at, "machine": speed.machine, "tool": TOOL}
            known |= {"provider": name, "model": held, "settings": SETTINGS, "context_tokens": tokens}
            store(speed.root, records.SpeedSample(**(known | {"status": "measured", "ttft_ms": 90.0} | fields)))
    content = content_of(project)
    page, printed = speed_page.page(content), project.run("speed", "--history").stdout
    for name, line in {
        "nearly": "is usable up to 32k (where it spills 100 MB), the largest size tried.",
        "spiller": "is usable up to 8k, and spills 3.0 GB at 32k.",
        "crasher": "is usable up to 8k, and ends in an error at 32k.",
        "forgetter": "is usable up to 8k, and recalls 0 of 9 codes at 32k.",
    }.items():
        assert f"{name} {line}" in text(page)
        assert f"It {line}" in printed
    assert len(set(re.findall(r'<path d="M[^>]*stroke="var\(--chart-series-(\d)\)"', page))) == 4


def test_a_past_run_links_to_answers_only_while_the_site_shows_them_all(project):
    project.write("fledge.toml", ONLY_OURS + '[merlin.site]\nrepo_url = "https://git.example/bench"')
    write_suite(project, "s", 3)
    tests = suites_of(project)["s"].tests
    run(project, 0).result("a", "s", rows(tests))
    run(project, 1).result("a", "s", rows(tests[2:]))
    content = content_of(project)
    pages = run_pages.pages(content, run_list.list_runs(content), (), DrillDown(content))
    rerun, first = (html.unescape(re.search(r'<a href="([^"]*)">\d of \d', page.body)[1]) for page in pages)
    assert rerun == "../answers/a.s.html#test-s_2"
    assert first.startswith("../raw/")


def test_a_change_and_a_written_file_can_be_read(project):
    project.write("fledge.toml", ONLY_OURS)
    change = WorkspaceChange.between({"q.sql": File(b"-- old note\n")}, {"q.sql": File(b"++ new\n")})
    call = ToolCall(name="write_file", arguments={"path": "a.py", "content": 'def f():\n    return "é"\n'})
    said = (Message(role="assistant", content="", tool_calls=(call,), change=change),)
    run(project).result("a", "s", [row("t", transcript=said)])
    [page] = DrillDown(content_of(project)).pages()
    assert 'path: "a.py"\ncontent:\n  def f():\n      return "é"' in html.unescape(page.body)
    assert "<b>--- a/q.sql</b>\n<b>+++ b/q.sql</b>" in page.body
    assert "<del>--- old note</del>\n<ins>+++ new</ins>" in page.body


def test_an_outage_costs_a_model_its_rank_and_not_its_pass_rate(project):
    project.write("fledge.toml", ONLY_OURS)
    write_suite(project, "s", 40)
    tests = suites_of(project)["s"].tests
    for name, errors in {"few": 4, "out": 5, "none": 0}.items():
        run(project).result(name, "s", [*rows(tests[errors:]), *rows(tests[:errors], status="error")])
    [group] = rank(content_of(project).pools)
    found = [(s.provider, s.rank_text, s.figure.rate_text) for s in group.standings]
    assert found == [("none", "1=", "100%"), ("few", "1=", "90%†"), ("out", "—", "100%")]
