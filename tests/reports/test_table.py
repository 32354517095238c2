"""One table, written three ways."""

from markdown_it import MarkdownIt
from markupsafe import Markup

from merlin_site.reports.table import Cell, Table, Text
from merlin_site.reports.templating import _environment

MARKUP = "<b>a</b> | *b* [red]c[/red] `d`"


def html(table):
    return _environment("site", markdown=False).from_string("{{ show(table, 'T') }}").render(table=table)


def test_every_part_of_a_cell_stays_text(capsys):
    table = Table([[Text(MARKUP, MARKUP, note=MARKUP, caveat=MARKUP, unit=MARKUP), Text("Names", names=[MARKUP])]])
    table.print()
    assert capsys.readouterr().out.count(MARKUP) == 6
    for page in (html(table), MarkdownIt().enable("table").render(table.markdown())):
        assert "<b>" not in page
        assert Markup(page).striptags().count(MARKUP) == 6


def test_a_column_is_left_out_unless_a_cell_needs_it():
    table = Table([Text("Model", "m"), Cell("Errors", n, needed=n > 0), Cell("Cost", needed=False)] for n in (0, 2))
    assert table.markdown() == "| Model | Errors |\n|---|--:|\n| m | 0 |\n| m | 2 |"


def test_a_table_without_rows_prints_nothing(capsys):
    Table().print()
    assert (capsys.readouterr().out, Table().markdown(), html(Table())) == ("", "", "")
