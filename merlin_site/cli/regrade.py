"""`merlin regrade`: applies today's checks to stored replies."""

from collections import Counter

import click

from merlin_site.cli.options import json_option, judge_option, judges_if, names_option, pass_config, unsafe_exec_option
from merlin_site.config.settings import Config
from merlin_site.errors import refuse_unknown
from merlin_site.grading.grader import Grader
from merlin_site.grading.regrade import GradeChange, Regrading, prepare
from merlin_site.reports.table import Cell, Table, Text
from merlin_site.results.archive import Archive
from merlin_site.suites.catalog import load_suites
from merlin_site.suites.download import fetch
from merlin_site.text.terminal import note, print_json, say
from merlin_site.text.units import plural, points

_MOST_UNJUDGED = 10


@click.command()
@names_option("--suite", "names", help="Only these suites; their datasets are downloaded.")
@names_option("-p", "--provider", "providers", help="Only these providers.")
@click.option("--all", "everything", is_flag=True, help="Also where the checks are unchanged, as after an upgrade.")
@click.option("--dry-run", is_flag=True, help="List what would change, and write nothing.")
@judge_option
@unsafe_exec_option
@json_option
@pass_config
def command(
    config: Config,
    names: tuple[str, ...],
    providers: tuple[str, ...],
    everything: bool,
    dry_run: bool,
    unsafe_exec: bool,
    as_json: bool,
    judge: bool,
) -> None:
    """Apply today's checks to stored replies whose prompts are unchanged, and list each verdict that changed.

    No model is called without --judge, and no existing file is changed. The exit status is 1 if a reply could not
    be graded.

    \b
    merlin regrade --suite invoices --dry-run  see what a mended check would change
    merlin regrade                             record it, for every suite
    """
    archive = Archive(config.results_dir)
    known = sorted({*config.providers, *(entry.provider for entry in archive.entries if entry.provider)})
    refuse_unknown("provider", providers, known)
    suites = load_suites(config, names or None, fetch if names else None)
    grader = Grader.of(unsafe_exec=unsafe_exec)
    with judges_if(judge, config, unsafe_exec, stores=not dry_run) as judges:
        done = prepare(config, archive, suites, grader, providers=providers, everything=everything, judges=judges)
        archive.report_faults()
        if not dry_run:
            done.store_in(archive)
    for remark in done.remarks:
        note(remark)
    for left in done.unjudged[:_MOST_UNJUDGED]:
        note(f"{left.provider}, {left.suite}/{left.test}: ungraded: {left.reason}")
    if len(done.unjudged) > _MOST_UNJUDGED:
        note(f"And {len(done.unjudged) - _MOST_UNJUDGED:,} more, which --json lists.")
    for (suite, reason), count in Counter((kept.suite, kept.reason) for kept in done.kept).items():
        note(f"{suite}: {plural(count, 'test')} not regraded: {reason}")
    for name in sorted({name for name in suites if not suites[name].tests} & {e.suite for e in archive.entries}):
        note(f"{name}: not looked at, as its dataset is not downloaded; name the suite with --suite")
    rows = sum(len(record.tests) for record in done.records)
    if as_json:
        counts = {"regraded": rows, "changes": done.changes, "kept": done.kept, "reworded": done.reworded}
        print_json(counts | ({"unjudged": done.unjudged} if done.unjudged else {}))
    else:
        _print_text(done, f"{'Would regrade' if dry_run else 'Regraded'} {plural(rows, 'row')}")
    raise SystemExit(1 if done.kept or done.unjudged or (judges and judges.unavailable) else 0)


def _print_text(done: Regrading, what: str) -> None:
    Table(map(_row, done.changes)).print()
    say(f"{what}: {plural(len(done.changes), 'verdict')} changed.")
    if done.reworded:
        say(f"Left {plural(done.reworded, 'row')} of earlier prompts. To ask today's: merlin bench --stale")


def _row(change: GradeChange) -> list[Cell]:
    return [
        Text("Provider", change.provider),
        Text("Suite", change.suite),
        Text("Test", change.test, note=f"repeat {change.repeat}" if change.repeat > 1 else ""),
        Text("Run", change.run),
        Text("Was", f"{change.old_status} {points(change.old_score, change.old_points)}"),
        Text("Now", f"{change.status} {points(change.score, change.points)}"),
        Text("Why", change.reason),
    ]
