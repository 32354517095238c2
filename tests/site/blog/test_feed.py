"""The feed, hand-written posts and commentary."""

import feedparser
import pytest

from merlin_site.config.settings import Site
from merlin_site.errors import UserError
from tests.site.blog.campaigns import Campaign, files

POST = "---\ndate: 2026-05-05\n---\n\n# Why we kept the small one\n\nIt is *quick* & cheap.\n\nMore.\n"


def feed(project, **settings):
    parsed = feedparser.parse(files(project, **settings)["blog/feed.xml"].encode())
    assert (parsed.bozo, parsed.version) == (False, "atom10")
    return parsed


def entries(project, **settings):
    return feed(project, **settings).entries


def write(project, data, name="posts/small.md"):
    project.write(f"site_src/docs/blog/{name}", "").write_bytes(data if isinstance(data, bytes) else data.encode())


def test_an_empty_blog_has_a_valid_feed(project):
    assert all(feed(project).feed[name] for name in ("id", "title", "updated", "author"))


@pytest.mark.slow
def test_the_feed_lists_generated_and_hand_written_posts_newest_first(project):
    run = Campaign(project, title="A & <b>B</b>\x07").measure_all()
    write(project, POST)
    written, results, kickoff = entries(project, site=Site(url="https://example.org/bench/"))
    assert written["link"] == "https://example.org/bench/blog/why-we-kept-the-small-one.html"
    assert (written["summary"], written["published"]) == ("It is quick & cheap.", "2026-05-05T00:00:00+00:00")
    assert results["title"] == "Results: A & <b>B</b>\\x07 (2026-05-01 12:00)"
    assert results["summary"].startswith("fox:12b has the best pass rate")
    assert kickoff["link"].endswith(f"/blog/{run.id}-kickoff.html")
    assert [entry["id"] for entry in entries(project)] == [written["id"], results["id"], kickoff["id"]]
    assert len({written["id"], results["id"], kickoff["id"]}) == 3


def test_a_post_saved_on_windows_is_the_same_post(project):
    write(project, POST)
    clean = files(project)
    write(project, POST.replace("\n", "\r\n").encode("utf-8-sig"))
    assert files(project) == clean


@pytest.mark.parametrize("date", ["2026-01-05 10:30", '"2026-01-05 10:30"', "\n  created: 2026-01-05 10:30"])
def test_a_time_needs_no_seconds(project, date):
    write(project, f"---\ndate: {date}\n---\n# Early\n")
    assert entries(project)[0]["published"] == "2026-01-05T10:30:00+00:00"
    assert "created: 2026-01-05 10:30:00\n" in files(project)["blog/posts/small.md"]


def test_front_matter_can_give_the_title_slug_and_dates_or_mark_a_draft(project):
    dates = "date:\n  created: 2026-06-01 10:00:00+02:00\n  updated: 2026-07-01"
    write(project, f"---\ntitle: Mine\nslug: own\n{dates}\n---\nText.\n")
    write(project, "---\ndate: 2026-06-01\ndraft: true\n---\n# Not yet\n", "posts/draft.md")
    [entry] = entries(project, day=90)
    assert (entry["title"], entry["link"]) == ("Mine", "own.html")
    assert (entry["published"], entry["updated"]) == ("2026-06-01T08:00:00+00:00", "2026-07-01T00:00:00+00:00")


@pytest.mark.parametrize(
    "body",
    [
        "# Why `phi4` *stays*\nIt is quick.\n\nMore.",
        "# Why `phi4` *stays*\n\n![A chart](chart.png)\n\nIt is [quick](a.md).",
        "Why `phi4` *stays*\n===\n\n```\n# code\n```\nIt is\nquick.",
    ],
)
def test_a_title_and_a_summary_are_the_words_that_a_reader_sees(project, body):
    write(project, f"---\ndate: 2026-05-05\n---\n{body}\n")
    [entry] = entries(project)
    assert (entry["title"], entry["summary"]) == ("Why phi4 stays", "It is quick.")


def test_a_post_waits_for_its_date_but_the_preview_shows_it_and_a_draft(project):
    write(project, "---\ndate: 2027-05-05\n---\n# Next year\n")
    write(project, "---\ndate: 2026-05-05\ndraft: true\n---\n# Not yet\n", "posts/draft.md")
    assert entries(project) == []
    assert "Next year" not in files(project)["blog/posts/small.md"]
    assert [entry["title"] for entry in entries(project, day=400)] == ["Next year"]
    assert [entry["title"] for entry in entries(project, drafts=True)] == ["Next year", "Not yet"]


@pytest.mark.parametrize("line", ['draft: "true"', "Draft: true", "draft: 1", "draft: false\nDRAFT: yes"])
@pytest.mark.parametrize("name", ["posts/small.md", "posts/small.markdown"])
def test_a_draft_is_left_out_however_it_is_marked(project, line, name):
    write(project, f"---\ndate: 2026-05-05\n{line}\n---\n# Not yet\n", name)
    assert entries(project) == []
    assert "Not yet" not in files(project)[f"blog/{name}"]


def test_a_post_that_says_it_is_no_draft_is_published(project):
    write(project, '---\ndate: 2026-05-05\nDraft: "False"\n---\n# Ready\n')
    assert [entry["title"] for entry in entries(project)] == ["Ready"]


def test_a_mistyped_draft_stops_the_build(project):
    project.write("fledge.toml", "[merlin.bench]\nbuiltin_suites = false")
    write(project, "---\ndate: 2026-05-05\ndarft: true\n---\n# Not yet\n")
    assert 'did you mean "draft"?' in project.run("site", "build", status=2).stderr


def test_two_runs_of_a_campaign_have_different_titles(project):
    Campaign(project), Campaign(project, 0.25)
    assert len({entry["title"] for entry in entries(project)}) == 2


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("# No front matter\n", "line 1: no front matter"),
        ("---\ntitle: Mine\n---\n", "needs a date"),
        ("---\ndate: 1 June\n---\n", "needs a date"),
        ("---\ndate: 2026-13-01\n---\n", "month"),
        ("---\ndate: 2026-06-01\ntitle: Results: mine\n---\n", "line 3: .*quotes"),
        ("---\ndate: 2026-06-01\nslug: ../../index\n---\n", "cannot name a page"),
        ("---\ndate: 2026-06-01\nslug: index\n---\n", "is taken"),
        (POST.encode("utf-16"), "line 1: not UTF-8"),
    ],
)
def test_a_faulty_post_is_named_with_its_fix(project, data, message):
    write(project, data)
    with pytest.raises(UserError, match=f"^site_src/docs/blog/posts/small.md: .*{message}"):
        files(project)


def test_commentary_goes_into_the_post_of_its_name(project, capsys):
    run = Campaign(project).measure_all()
    write(project, "We are **keeping** it.\r\n".encode("utf-8-sig"), f"commentary/{run.id}-results.md")
    write(project, "Lost words.", f"commentary/{run.id}-kickof.md")
    assert "Commentary We are keeping it." in run.post("results")
    assert f'did you mean "{run.id}-kickoff"?' in capsys.readouterr().err
    assert "Commentary" not in run.post("kickoff")
