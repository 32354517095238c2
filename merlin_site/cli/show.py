"""`merlin show`."""

from collections.abc import Collection
from functools import partial

import click

from merlin_site.cli.options import full_option, json_option, pass_config, scratch_option
from merlin_site.cli.replies import by_question, print_replies, replies_json
from merlin_site.config.settings import Config, split_names
from merlin_site.decisions.history import History
from merlin_site.errors import UserError, suggest
from merlin_site.results.archive import Observation
from merlin_site.results.scratch import with_scratch_archive
from merlin_site.scores.answers import AnswerLog
from merlin_site.system.files import shown
from merlin_site.text.terminal import note, print_json


@click.command("show")
@click.argument("provider")
@click.argument("suite", required=False)
@click.argument("test", required=False)
@click.option("--failed", is_flag=True, help="Only what did not pass, for either provider.")
@click.option("--run", metavar="RUN", help="The replies of this run. Default: each test's newest.")
@full_option
@scratch_option
@json_option
@pass_config
def command(
    config: Config,
    provider: str,
    suite: str | None,
    test: str | None,
    as_json: bool,
    failed: bool,
    run: str | None,
    full: bool,
    scratch: bool,
) -> None:
    """Show the newest prompts, replies and verdicts.

    Two providers with a comma between them are shown side by side. Without SUITE, every suite is shown.

    \b
    merlin show llama3.2:3b hercules
    merlin show llama3.2:3b hercules code_debug
    merlin show llama3.2:3b,qwen3:8b hercules --failed
    """
    history = History(with_scratch_archive(config) if scratch else config).with_trials()
    providers = split_names([provider]) or (provider,)
    if suite in history.providers and not any(suite in history.suites_of(name) for name in providers):
        raise UserError(f'"{suite}" is a provider; to see both, join them with a comma: {provider},{suite}')
    try:
        groups = by_question(_chosen(history, providers, suite, test, run))
    finally:
        history.report_faults()
    rows = [seen for group in groups if not failed or any(s.row.status != "pass" for s in group) for seen in group]
    if as_json:
        print_json(replies_json(history.archive, rows))
    elif rows:
        print_replies(history.archive, rows, providers, full)
    else:
        note("Every one of these replies passed.")


def require_results(history: AnswerLog, noun: str, name: str | None, known: Collection[str]) -> None:
    if name is not None and name not in known:
        fix = suggest(name, sorted(known)) if known else 'run "merlin bench" first'
        raise UserError(f'{shown(history.archive.root)}: no results for the {noun} "{name}"; {fix}')


def _chosen(
    history: AnswerLog, providers: tuple[str, ...], suite: str | None, test: str | None, run: str | None
) -> list[Observation]:
    """Every repeat of each test, from `run` or else from the newest run that holds it, on whichever set-up."""
    rows, require = [], partial(require_results, history)
    for provider in providers:
        require("provider", provider, set(history.providers))
        if run is None:
            require("suite", suite, set(history.suites_of(provider)))
            for name in [suite] if suite else history.suites_of(provider):
                rows += [seen for answers in history.newest(provider, name).values() for seen in answers.newest]
        else:
            of_run = history.in_run(provider, run, "--run")
            require("suite", suite, {seen.result.suite for seen in of_run})
            rows += [seen for seen in of_run if suite in (None, seen.result.suite)]
    require("test", test, {seen.row.name for seen in rows})
    return [seen for seen in rows if test in (None, seen.row.name)]
