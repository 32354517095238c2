"""`merlin show`."""

import json
import textwrap

import click
from msgspec.structs import asdict

from merlin_site import units
from merlin_site.cli.options import json_option, pass_config
from merlin_site.config import Config
from merlin_site.errors import UserError, suggest
from merlin_site.files import shown
from merlin_site.messages import Message
from merlin_site.replies import QUIRKS
from merlin_site.results.archive import Observation
from merlin_site.results.records import Row
from merlin_site.scores.answers import AnswerLog
from merlin_site.scores.history import History
from merlin_site.terminal import one_line, print_json, say


@click.command("show")
@click.argument("provider")
@click.argument("suite")
@click.argument("test", required=False)
@json_option
@pass_config
def command(config: Config, provider: str, suite: str, test: str | None, as_json: bool) -> None:
    """Show the newest prompts, replies and verdicts.

    \b
    merlin show llama3.2:3b hercules
    merlin show llama3.2:3b hercules code_debug
    """
    history = History(config).with_trials()
    newest = _newest(history, provider, suite, test)
    rows = list(zip(newest, history.archive.rows(newest), strict=True))
    if as_json:
        print_json([{"file": seen.path, "run": seen.result.run, **asdict(row)} for seen, row in rows])
    else:
        say("\n\n".join("\n".join(_lines(config, seen, row)) for seen, row in rows))


def _newest(history: AnswerLog, provider: str, suite: str, test: str | None) -> list[Observation]:
    """Every repeat of each test, from the newest run that holds it, on whichever set-up."""
    newest = history.newest(provider, suite)
    history.report_faults()
    for noun, name, known in (
        ("provider", provider, history.providers),
        ("suite", suite, history.suites_of(provider)),
        ("test", test, list(newest)),
    ):
        if name is not None and name not in known:
            fix = suggest(name, sorted(known)) if known else 'run "merlin bench" first'
            raise UserError(f'{shown(history.archive.root)}: no results for the {noun} "{name}"; {fix}')
    return [seen for name, answers in newest.items() if test in (None, name) for seen in answers.newest]


def _lines(config: Config, seen: Observation, row: Row) -> list[str]:
    facts = [row.status.upper(), units.points(row.score, row.points), units.duration(row.latency_ms)]
    if row.truncated:
        facts.append("truncated")
    if row.repeat > 1:
        facts.append(f"repeat {row.repeat}")
    facts += [QUIRKS.get(quirk, quirk) for quirk in row.quirks]
    lines = [one_line(f"{row.name}: {', '.join(facts)}"), one_line(f"  {shown(config.results_dir / seen.path)}")]
    for message in row.transcript:
        for label, text in _parts(message):
            # The margin keeps a reply from passing itself off as a verdict.
            lines += [f"  {label}:", textwrap.indent(text or "(empty)", "  | ", lambda _: True)]
    for check in row.checks:
        mark = {True: "passed", False: "FAILED", None: "not run"}[check.passed]
        turn = "" if check.turn is None else f" (turn {check.turn})"
        lines.append(one_line(f"  {mark} {check.type}{turn}{' (minor)' if check.minor else ''}: {check.summary}"))
    if row.error and not row.checks:
        lines.append(one_line(f"  {row.error}"))
    return lines


def _parts(message: Message) -> list[tuple[str, str]]:
    thinking = [("thinking", message.thinking)] if message.thinking else []
    calls = [("tool call", f"{c.name} {json.dumps(c.arguments, ensure_ascii=False)}") for c in message.tool_calls]
    return [*thinking, *([(message.role, message.content)] if message.content or not calls else []), *calls]
