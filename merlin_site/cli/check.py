"""`merlin check`: validates configuration, suites and results."""

import click

from merlin_site.cli.options import json_option, judge_option, judges_if, names_option, pass_config, unsafe_exec_option
from merlin_site.config.settings import Config
from merlin_site.project.audit import Audit, audit
from merlin_site.suites.download import fetch
from merlin_site.system.files import bundled
from merlin_site.text.terminal import note, print_json, say
from merlin_site.text.units import plural

MAX_SHOWN = 100
_EXIT_STATUS = {"error": 2, "fault": 1, "warning": 0}


def _print_schema(ctx: click.Context, param: click.Parameter, name: str | None) -> None:
    if name:
        click.echo((bundled("schemas") / f"{name}.schema.json").read_bytes(), nl=False)
        ctx.exit()


@click.command()
@names_option("--suite", "suites", help="Check only these suites, and download their datasets.")
@click.option(
    "--schema",
    type=click.Choice(["suite", "fledge", "result"]),
    callback=_print_schema,
    expose_value=False,
    help="Check nothing: print this kind of file's JSON Schema, for an editor.",
)
@judge_option
@unsafe_exec_option
@json_option
@pass_config
def command(config: Config, suites: tuple[str, ...], unsafe_exec: bool, as_json: bool, judge: bool) -> None:
    """Validate configuration, suites and results, and grade every test's examples.

    No model is called without --judge. It also warns of a test that a lazy answer passes. The exit status is 2 if
    the configuration or a suite cannot be used, 1 for a wrongly graded example or a damaged result, and 0 with only
    warnings. A built-in suite is checked only when it is named.

    \b
    merlin check                   the project, with its own suites
    merlin check --suite invoices  the suite that you are writing
    """
    with judges_if(judge, config, unsafe_exec, stores=False) as judges:
        found = audit(config, suites, fetch, unsafe_exec=unsafe_exec, judges=judges)
    for problem in sorted(found.problems, key=lambda problem: problem.level == "warning")[:MAX_SHOWN]:
        note(f"Warning: {problem.message}" if problem.level == "warning" else problem.message)
    if len(found.problems) > MAX_SHOWN:
        note(f"And {len(found.problems) - MAX_SHOWN:,} more, which --json lists.")
    if as_json:
        print_json(found)
    else:
        say(_summary(found))
        if left := ",".join(found.not_downloaded):
            say(f"Datasets at a URL were not downloaded. To check them: merlin check --suite {left}")
        if found.not_judged:
            say(f"No judge was asked about {plural(found.not_judged, 'judged test')}. To ask: merlin check --judge")
    raise SystemExit(max((_EXIT_STATUS[problem.level] for problem in found.problems), default=0))


def _summary(found: Audit) -> str:
    warnings = sum(problem.level == "warning" for problem in found.problems)
    return (
        f"Checked {plural(found.suites, 'suite')}, {plural(found.tests, 'test')}, {plural(found.examples, 'example')} "
        f"and {plural(found.result_files, 'result file')}: "
        f"{plural(len(found.problems) - warnings, 'fault')}, {plural(warnings, 'warning')}."
    )
