"""`merlin bench`."""

from datetime import datetime

import click

from merlin_site.cli.options import deadline_after, full_option, json_option, pass_config, unsafe_exec_option
from merlin_site.cli.selectors import selector_options
from merlin_site.config.settings import Config
from merlin_site.results.scratch import with_scratch_archive
from merlin_site.runner.selection import Selectors

_DATES = ["%Y-%m-%d", "%Y-%m-%dT%H:%M:%S", "%Y-%m-%dT%H:%M:%SZ"]


@click.command("bench")
@selector_options
@click.option("--max-minutes", type=click.FloatRange(0, min_open=True), metavar="N", help="Stop cleanly after this.")
@click.option("--dry-run", is_flag=True, help="Show what would run, and how long it took last time.")
@click.option("--scratch", is_flag=True, help="An experiment: print the replies, and keep them out of the archive.")
@full_option
@unsafe_exec_option
@click.option("--history", is_flag=True, help="Run nothing: show the statistics of every run so far.")
@click.option("--since", type=click.DateTime(_DATES), metavar="DATE", help="With --history: from this day on (UTC).")
@json_option
@pass_config
def command(
    config: Config,
    selectors: Selectors,
    pull: bool,
    resume: str | None,
    max_minutes: float | None,
    dry_run: bool,
    unsafe_exec: bool,
    history: bool,
    since: datetime | None,
    as_json: bool,
    scratch: bool,
    full: bool,
) -> None:
    """Run suites against models, or show their history.

    Selectors can be repeated or comma-separated. A wrong answer is data, and exits 0; the exit status is 1 when
    something could not be measured.

    \b
    merlin bench --model llama3.2:3b --suite hercules
    merlin bench --campaign hercules --pull
    merlin bench --resume
    merlin bench --scratch -p llama3.2:3b --test invoices/invoice_1
    merlin bench --history --suite coding --since 2026-01-01
    """
    if scratch and (history or selectors.gate or selectors.stale):
        raise click.UsageError("--history, --gate and --stale are about the archive; use them without --scratch")
    if full and not scratch:
        raise click.UsageError("--full goes with --scratch")
    if history:
        from merlin_site.cli.history import show_history

        if selectors != Selectors(suites=selectors.suites, providers=selectors.providers) or resume is not None:
            raise click.UsageError("--history takes only --suite, --provider, --since and --json")
        show_history(config, selectors.providers, selectors.suites, since, as_json)
        return
    if since:
        raise click.UsageError("--since goes with --history")
    # These are slow to import, and --history needs neither.
    from merlin_site.cli.benchmark import benchmark
    from merlin_site.runner.benchmark import Request
    from merlin_site.runner.session import Options

    options = Options(unsafe_exec=unsafe_exec, pull=pull, deadline=deadline_after(max_minutes))
    request = Request(
        selectors=selectors,
        options=options,
        resume=resume,
        dry_run=dry_run,
        as_json=as_json,
        scratch=scratch,
        full=full,
    )
    if not benchmark(with_scratch_archive(config) if scratch else config, request):
        raise click.exceptions.Exit(1)
