"""`merlin suites`: lists the suites, or the tests of some."""

import click

from merlin_site.cli.options import json_option, names_option, pass_config
from merlin_site.config.settings import Config
from merlin_site.reports.table import Cell, Table, Text
from merlin_site.results.outlines import outline
from merlin_site.suites.catalog import load_suites
from merlin_site.suites.records import Suite, Test
from merlin_site.system.files import bundled, shown
from merlin_site.text.terminal import print_json
from merlin_site.text.units import UNKNOWN


@click.command()
@names_option("--suite", "names", help="List the tests of these suites.")
@json_option
@pass_config
def command(config: Config, names: tuple[str, ...], as_json: bool) -> None:
    """List the suites: the project's own, and the built-in ones. Nothing is downloaded.

    \b
    merlin suites                 every suite
    merlin suites --suite coding  the names of its tests, for bench --test
    """
    suites = load_suites(config, names or None).values()
    if as_json:
        print_json([_as_data(suite) for suite in suites])
    elif names:
        Table(_test_row(suite, test) for suite in suites for test in suite.tests).print()
    else:
        Table(map(_suite_row, suites)).print()


def _as_data(suite: Suite) -> dict[str, object]:
    facts = {key: getattr(suite, key) for key in ("name", "description", "hard", "default")}
    return facts | {"path": str(suite.path), "tests": outline(suite).tests}


def _suite_row(suite: Suite) -> list[Cell]:
    notes = {
        "hard": suite.hard,
        "only when named": not suite.default,
        "downloads": suite.downloads,
        shown(suite.path): suite.path.parent != bundled("suites"),
    }
    count = f"{len(suite.tests):,}" if suite.tests else UNKNOWN
    noted = ", ".join(word for word, true in notes.items() if true)
    return [Text("Suite", suite.name), Text("Tests", count), Text("Notes", noted), Text("Measures", suite.description)]


def _test_row(suite: Suite, test: Test) -> list[Cell]:
    points = Cell("Points", f"{test.points:g}")
    return [Text("Suite", suite.name), Text("Test", test.name), Text("Description", test.description), points]
