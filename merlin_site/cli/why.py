"""`merlin why`."""

import shlex
from collections.abc import Iterable

import click

from merlin_site.cli.options import json_option, pass_config
from merlin_site.cli.show import require_results
from merlin_site.config.settings import FILE, Config
from merlin_site.decisions.causes import Cause, causes, hint, newest_answers
from merlin_site.decisions.history import History
from merlin_site.reports.table import Cell, Table, Text
from merlin_site.results.archive import Observation
from merlin_site.text.escaping import one_line
from merlin_site.text.terminal import print_json, say
from merlin_site.text.units import plural


@click.command("why")
@click.argument("provider")
@click.argument("suite", required=False)
@json_option
@pass_config
def command(config: Config, provider: str, suite: str | None, as_json: bool) -> None:
    """Sort a provider's newest failures by cause, and name the settings that would cure them.

    The answers of trials count too. Without SUITE, every suite is looked at.

    \b
    merlin why qwen3:4b
    merlin why qwen3:4b engineer --json
    """
    history = History(config)
    try:
        log = history.with_trials()
        require_results(log, "provider", provider, log.providers)
        require_results(log, "suite", suite, log.suites_of(provider))
        answers = newest_answers(history, provider, [suite] if suite else None)
    finally:
        history.report_faults()
    found = causes(answers)
    if as_json:
        print_json(list(map(_as_json, found)))
        return
    failures = sum(len(cause.answers) for cause in found)
    say(one_line(f"{provider} failed {failures:,} of its newest {plural(len(answers), 'answer')}."))
    Table(map(_row, found)).print()
    place = one_line(f"{config.table_of(provider)} in {FILE}")
    if provider in config.parents:
        place += ", or in its sweep if the key is there"
    for cause in (cause for cause in found if cause.remedy):
        say(f"For {len(cause.curable):,} of {cause.cause}, set {cause.remedy} in {place}.")
    if found:
        say(one_line(f"To read one: {shlex.join(['merlin', 'show', provider, *_example(found[0])])}"))


def print_hint(provider: str, answers: Iterable[Observation]) -> None:
    if line := hint(provider, answers):
        say(one_line(f"{line} {shlex.join(['merlin', 'why', provider])}"))


def _example(cause: Cause) -> tuple[str, str]:
    return (cause.curable or cause.answers)[0].key[1:]


def _row(cause: Cause) -> list[Cell]:
    count, example = Cell("Count", f"{len(cause.answers):,}"), Text("Example", " ".join(_example(cause)))
    return [Text("Cause", cause.cause), count, Text("The answer", cause.meaning), example]


def _as_json(cause: Cause) -> dict[str, object]:
    suite, test = _example(cause)
    facts = {"cause": cause.cause, "count": len(cause.answers), "example": {"suite": suite, "test": test}}
    return facts | {"remedy": cause.remedy, "curable": len(cause.curable)}
