"""The feed, hand-written posts and commentary."""

from xml.etree import ElementTree

import pytest

from merlin_site.config import Site
from merlin_site.errors import UserError
from tests.site.blog.campaigns import Campaign, files

POST = "---\ndate: 2026-06-01\n---\n\n# Why we kept the small one\n\nIt is *quick* & cheap.\n\nMore.\n"


def feed(project, **settings):
    return ElementTree.fromstring(files(project, **settings)["blog/feed.xml"])


def entries(project, **settings):
    return [
        {child.tag.partition("}")[2]: child.get("href", child.text) for child in entry}
        for entry in feed(project, **settings).findall("{*}entry")
    ]


def write(project, data, name="posts/small.md"):
    project.write(f"site_src/docs/blog/{name}", "").write_bytes(data if isinstance(data, bytes) else data.encode())


def test_an_empty_blog_has_a_valid_feed(project):
    found = feed(project)
    assert found.tag == "{http://www.w3.org/2005/Atom}feed"
    assert all(found.findtext(f"{{*}}{name}") for name in ("id", "title", "updated", "author/{*}name"))


@pytest.mark.slow
def test_the_feed_lists_generated_and_hand_written_posts_newest_first(project):
    run = Campaign(project, title="A & <b>B</b>\x07").measure_all()
    write(project, POST)
    written, results, kickoff = entries(project, site=Site(url="https://example.org/bench/"))
    assert written["link"] == "https://example.org/bench/blog/why-we-kept-the-small-one.html"
    assert (written["summary"], written["published"]) == ("It is quick & cheap.", "2026-06-01T00:00:00+00:00")
    assert results["title"] == "Results: A & <b>B</b>\\x07"
    assert results["summary"].startswith("fox:12b has the best pass rate")
    assert kickoff["link"].endswith(f"/blog/{run.id}-kickoff.html")
    assert [entry["id"] for entry in entries(project)] == [written["id"], results["id"], kickoff["id"]]
    assert len({written["id"], results["id"], kickoff["id"]}) == 3


def test_a_post_saved_on_windows_is_the_same_post(project):
    write(project, POST)
    clean = files(project)
    write(project, POST.replace("\n", "\r\n").encode("utf-8-sig"))
    assert files(project) == clean


def test_front_matter_can_give_the_title_slug_and_dates_or_mark_a_draft(project):
    dates = "date:\n  created: 2026-06-01 10:00:00+02:00\n  updated: 2026-07-01"
    write(project, f"---\ntitle: Mine\nslug: own\n{dates}\n---\nText.\n")
    write(project, "---\ndate: 2026-06-01\ndraft: true\n---\n# Not yet\n", "posts/draft.md")
    [entry] = entries(project)
    assert (entry["title"], entry["link"]) == ("Mine", "own.html")
    assert (entry["published"], entry["updated"]) == ("2026-06-01T08:00:00+00:00", "2026-07-01T00:00:00+00:00")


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
