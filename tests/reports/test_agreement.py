"""The terminal, a run's README, the gate's report and the site give a figure one name and one form."""

import re

import pytest
from markupsafe import Markup

from merlin_site.config.loading import load_config
from merlin_site.gate.limits import Limit
from merlin_site.gate.slos import pass_rate
from merlin_site.publishing.summary import readme, summarise
from merlin_site.results.archive import Archive
from merlin_site.site import gate_page, speed_page
from merlin_site.site.content import Content
from merlin_site.text.units import percent
from tests.archives import Run, row
from tests.release.record import lay_out


def in_terminal(text):
    """The first table, as a dictionary for each row."""
    head, _, *lines = re.search(r"(?m)^.*\n──+\n(.*  .*\n)+", text)[0].splitlines()
    head, *rows = (re.split(r"  +", line.strip()) for line in [head, *lines])
    return [dict(zip(head, cells, strict=True)) for cells in rows]


def in_markdown(text):
    table = re.search(r"(?m)(^\|.*\n)+", text)[0]
    head, _, *rows = ([Markup(cell).striptags() for cell in line.split("|")[1:-1]] for line in table.splitlines())
    return [dict(zip(head, cells, strict=True)) for cells in rows]


def on_page(text):
    table = re.search(r"(?s)<table.*?</table>", text)[0]
    head, *rows = (re.findall(r"(?s)<t[hd][ >].*?</t[hd]>", line) for line in table.split("<tr>")[1:])
    names = [Markup(cell).striptags() for cell in head]
    rows = ([cell.replace("<small>", " (").replace("</small>", ")") for cell in cells] for cells in rows)
    return [dict(zip(names, (Markup(cell).striptags() for cell in cells), strict=True)) for cells in rows]


def readme_of(project, kind):
    [folder] = (project.root / "results").glob(f"*-{kind}-*")
    return readme(summarise(Archive(folder.parent), folder.name, Archive(folder.parent)))


@pytest.fixture
def team(project, server):
    return lay_out(project, server, "team")


@pytest.mark.slow
def test_the_three_tables_of_speed_are_the_same(team):
    content = Content(load_config(team.root), {}, Archive(team.root / "results"))
    page = on_page(speed_page.page(content))
    printed = in_terminal(team.run("speed", "--history").stdout)
    assert printed == in_markdown(readme_of(team, "speed"))
    assert printed == [{name: text for name, text in cells.items() if name != "Provider"} for cells in page]
    assert (printed[0]["First token"], printed[0]["Load"], printed[0]["Tokens in"]) == ("3 ms", "1 ms", "1,958")
    assert [cells["VRAM"] for cells in printed] == ["4.5 GB", "5.0 GB (+ 1.0 GB spills)"]


def test_a_latency_that_includes_a_timeout_is_marked_as_on_the_site(project):
    project.write("fledge.toml", "")
    answers = [row("a", latency_ms=1000), row("b", "timeout", latency_ms=9000)]
    Run(project.root / "results").result("slow", "old", answers)
    [printed] = in_terminal(project.run("bench", "--history", "--suite", "old").stdout)
    [stored] = in_markdown(readme_of(project, "bench"))
    for cells in (printed, stored):
        assert (cells["Pass rate"], cells["Avg latency"]) == ("50%*", "5.0 s*")


def test_the_roster_gives_a_trials_lead_beside_its_interval(team):
    printed = team.run("roster", "scout").stdout
    [trial] = in_terminal(printed[printed.index("Trial of") :])
    assert trial["Lead in points"] == "+75 (between +5 and +100)"


def test_the_heading_of_the_gates_first_column_stays_in_view_with_its_cells(project):
    project.write("fledge.toml", "")
    outcome = gate_page.public_outcome(load_config(project.root), {}, Archive(project.root / "results"))
    assert '<th scope="col" class="name">SLO</th>' in gate_page.page(outcome)


def test_the_gate_rounds_a_pass_rate_as_the_site_does():
    assert Limit(pass_rate.SLO, 0.5, 0.9).value_text(10 / 16) == percent(10 / 16) == "63%"
