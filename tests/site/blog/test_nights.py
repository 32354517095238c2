"""A night of trials: its one post, the questions behind it, and its runs' READMEs and commits."""

import html
import re
import shutil
from pathlib import Path

import pytest

from merlin_site import History
from merlin_site.config.settings import Site
from merlin_site.site import failures
from merlin_site.site.blog import advice, blog_files
from merlin_site.site.drilldown import DrillDown
from merlin_site.site.provider_pages import tried_pages
from merlin_site.site.trial_pages import MAX_CHARACTERS, MAX_QUESTIONS
from tests.repositories import Clone, isolate_git
from tests.servers import Say
from tests.site.blog.campaigns import files
from tests.site.reading import dead_links, find, on_disk, words
from tests.site.test_parts import content_of
from tests.sums import SUITE, adder, lay_out_trial

REPOSITORY = Path(__file__).parents[3]
ODD = "<img src=x onerror=alert(1)> *b* {{ 1 }}\n</section>"


def posts(project):
    """By address, as Markdown with its text unescaped."""
    found = blog_files(History.open(project.root), project.root / "site_src/docs")
    return {Path(path).stem: html.unescape(text) for path, text in found.items() if path.endswith(".md")}


def hold_night(project, server, answer=None):
    """ "new" beats the holder, "third" beats "new", and "absent" is not installed."""
    lay_out_trial(project, server, answer or adder(old=0, new=0.5, third=1))
    project.write("fledge.local.toml", server.provider("absent"))
    return project.run("trial", "new", "absent", "third", status=1).stdout


@pytest.mark.slow
def test_one_post_tells_the_night_and_gives_the_rosters_advice_until_it_is_followed(project, server):
    hold_night(project, server)
    [(address, post)] = posts(project).items()
    assert "-night-" in address
    assert "# A night of trials: third leads as scout\n\nthird leads as scout: it beat new, which beat old.\n" in post
    assert "<b>absent</b>: " in post
    said = [
        line.strip() for line in project.run("roster").stdout.splitlines() if line.startswith(("scout:", "  merlin"))
    ]
    assert said == ["scout: third beat new, itself better than old.", "merlin roster --adopt scout third"]
    assert all(line in post for line in said)

    project.run("roster", "--adopt", "scout", "third")
    later = posts(project)[address]
    assert "it beat new, which beat old" in later
    assert said[0] in later.partition("The advice at the time")[2]
    assert "--adopt" not in later


@pytest.mark.slow
def test_an_overtaken_post_keeps_the_teams_limit_and_the_tests_of_its_time(project, server, monkeypatch):
    lay_out_trial(project, server, adder(old=0, new=1), role="[merlin.team]\nvram_gb = 2")
    server.models["new"] = {"size": 3 * 10**9, "size_vram": 3 * 10**9}
    project.run("bench", "-p", "old")
    project.write("suites/work.toml", SUITE.replace("Add", "Sum"))
    project.run("trial", "new")
    said = [line for line in project.run("roster").stdout.splitlines() if line.startswith(("scout:", "The team"))]
    assert said[0] == "scout: No room for the better new."

    lay_out_trial(project, server, adder(old=0, new=1))
    [post] = posts(project).values()
    assert all(line in post.partition("The advice at the time")[2] for line in said)
    monkeypatch.setattr(advice, "MAX_FILES", 1)
    assert "advice" not in "".join(posts(project).values())


@pytest.mark.slow
def test_a_later_night_meets_the_earlier_leader_and_takes_over_the_advice(project, server):
    lay_out_trial(project, server, adder(old=0, new=1, third=0, fourth=0))
    server.models["fourth"] = {}
    project.write("fledge.local.toml", server.provider("fourth"))
    project.run("trial", "new")
    project.run("trial", "third", "fourth")
    lone, night = (text for _, text in sorted(posts(project).items(), key=lambda post: "-night-" in post[0]))
    assert "new leads as scout: it beat old." in night
    assert ("--adopt scout new" in lone, "--adopt scout new" in night) == (False, True)


@pytest.mark.slow
def test_a_hidden_model_is_not_in_the_nights_post(project, server):
    hold_night(project, server)
    text = "".join(files(project, day=10**4, site=Site(hide_providers=("third", "absent"))).values())
    assert "new leads as scout" in text
    assert not [name for name in ("third", "absent") if name in text]


def test_a_row_of_the_picture_opens_the_questions_with_both_replies_as_text(project, server, browse):
    right = adder(old=0, new=0.5, third=1)

    def answer(asked):
        return Say(f"{ODD} {'x' * 9000} no idea") if asked.model == "old" else right(asked)

    hold_night(project, server, answer)
    project.run("site", "build")
    assert not [(page, link) for page, link in dead_links(project) if "-night-" in page or "-trial-" in page]
    page = browse(on_disk(project), viewport={"width": 390, "height": 800})
    page.goto(find(project, "blog/*-night-*.html"))
    rows, trials = page.locator(".leads a"), History.open(project.root).trials()
    assert [row.split(" ")[:3] for row in (words(page, f".leads a >> nth={n}") for n in range(rows.count()))] == [
        ["new", "against", "old"],
        ["third", "against", "new"],
    ]
    for row, trial in zip(rows.all(), trials, strict=True):
        left, width = row.locator(".drawn").evaluate(
            "bar => ['left', 'width'].map(key => parseFloat(getComputedStyle(bar, '::before')[key]) / bar.clientWidth)"
        )
        assert (200 * left - 100, 200 * (left + width) - 100) == pytest.approx((trial.low, trial.high), abs=1)
    rows.first.click()
    assert f"{trials[0].wins} questions that only new passed" in words(page)
    assert page.locator(".question").count() == min(MAX_QUESTIONS, trials[0].wins)
    prompt, ours, theirs = page.locator(".question[open] pre").all_inner_texts()
    assert ours == f"Answer: {sum(int(word.strip('.')) for word in prompt.split()[1::2])}"
    assert theirs.startswith(ODD)
    assert len(theirs) < MAX_CHARACTERS + 100
    assert page.evaluate("document.documentElement.scrollWidth") == 390


@pytest.mark.slow
def test_each_runs_readme_and_commit_tell_its_verdict_and_the_night(tmp_path, monkeypatch, server):
    isolate_git(monkeypatch, tmp_path)
    clone = Clone(tmp_path / "bench")
    hold_night(clone, server)
    clone.git("init")
    clone.run("publish")
    night = "third leads as scout: it beat new, which beat old."
    for plan in clone.stored("plan"):
        readme = (clone.root / "results" / plan["run"] / "README.md").read_text()
        assert night in readme
        assert "absent was skipped" in readme
        assert night in clone.git("log", "--format=%b", "--", f"results/{plan['run']}")
    assert sorted(clone.git("log", "--format=%s").splitlines()) == [
        "trial: Swap old for new as scout",
        "trial: absent skipped",
        "trial: third beats new as scout",  # On the answers that "new" gave in another run.
    ]


@pytest.mark.parametrize(
    ("folder", "address"),
    [
        ("tests/release/team", "2026-12-31T033459Z-trial-f9acf9-scout"),
        (".", "2026-12-29T105520Z-trial-3e92e9-verdict"),
    ],
)
@pytest.mark.slow
def test_the_posts_of_trials_that_the_last_release_stored_keep_their_addresses(project, folder, address):
    shutil.copytree(REPOSITORY / folder / "results", project.root / "results")
    assert f'slug: "{address}"' in files(project, day=10**4)[f"blog/posts/{address}.md"]


@pytest.mark.slow
def test_each_failure_in_a_trial_is_linked_to_its_reply(project, server):
    hold_night(project, server)
    content = content_of(project)
    pages = {p.path: p.body for p in (*failures.pages(content), *tried_pages(content, DrillDown(content)))}
    links = re.findall(
        r'href="\.\./(failures/old\.html)#([^"]+)">work/([^<]+)<', html.unescape(pages["providers/old.html"])
    )
    results = (result for result in project.stored("result") if result["provider"] == "old")
    replies = {row["name"]: row["reply"] for result in results for row in result["tests"]}
    assert len(links) == min(failures.MAX_LINKS, len(replies))
    for path, anchor, test in links:
        assert replies[test] in html.unescape(pages[path]).split(f' id="{anchor}"')[1].split("</details>")[0]
