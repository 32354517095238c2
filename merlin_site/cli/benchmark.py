"""Runs a benchmark for `bench` and `demo`, and prints its scores."""

from msgspec.structs import replace

from merlin_site.cli.plan import print_work
from merlin_site.cli.replies import explain_ungraded, print_replies, replies_json
from merlin_site.cli.why import print_hint
from merlin_site.config.settings import Config
from merlin_site.decisions.history import History
from merlin_site.reports.scores import figures_json, print_regressions, print_run
from merlin_site.results.archive import Archive, Observation
from merlin_site.results.status import outstanding
from merlin_site.runner.benchmark import Pending, Request, is_speed_run, run_benchmark
from merlin_site.runner.run import Run
from merlin_site.scores.pooling import pool_providers
from merlin_site.system.files import shown
from merlin_site.text.terminal import note, print_json, say


def benchmark(config: Config, request: Request) -> bool:
    """Whether everything that was asked for was measured."""
    if not request.dry_run and is_speed_run(config, request):  # The workflow fills every run with this command.
        from merlin_site.cli.speed import measure_speed

        return measure_speed(config, request)
    done = run_benchmark(config, request)
    if isinstance(done, Pending):
        print_work(config, done, request.as_json)
        return done.complete
    return _report(config, done, request)


def _report(config: Config, run: Run, request: Request) -> bool:
    """Whether every selected test of the run was asked and graded."""
    plan = run.plan
    archive = Archive(config.results_dir)
    entries = archive.of_run(plan.run)
    observations = archive.observations(entries)
    pools = pool_providers(observations, plan.suites, config.providers)
    pools = {name: pools[name] for name in plan.providers if name in pools}
    # The plans say which tests each suite has, so a mistake in some suite's file cannot spoil the report.
    history = History(config, archive, {})
    if not request.scratch:
        pools = {name: replace(pool, regression=history.regression(name)) for name, pool in pools.items()}
    if request.as_json:
        report = {"run": plan.run if entries else None, "providers": figures_json(pools), "skipped": run.skipped}
        replies = {"replies": replies_json(archive, observations)} if request.scratch else {}
        print_json({**report, **replies})
    elif pools and request.scratch:
        print_replies(archive, sorted(observations, key=lambda seen: seen.result.suite), list(pools), request.full)
        say()
        print_run(pools)
        say("This experiment is not in the archive. To read it again, give --scratch to show or compare.")
    elif pools:
        print_run(pools)
        say(f"Results: {shown(config.results_dir / plan.run)}")
        print_regressions(pool.regression for pool in pools.values())
        for name in pools:
            print_hint(name, (seen for seen in observations if seen.result.provider == name))
    unmeasured = [seen for seen in observations if seen.row.status in ("error", "ungraded") if _chosen(seen, request)]
    first_of_each_kind = {(seen.result.provider, seen.row.status): seen for seen in reversed(unmeasured)}
    for seen in first_of_each_kind.values():
        explain_ungraded(archive, seen)
    if entries and any(outstanding(plan, observations, archive.skips(entries)).values()):
        note(f"The run still has tests to ask. Continue with: {request.resume_command(plan.run)}")
    return run.complete and not unmeasured


def _chosen(seen: Observation, request: Request) -> bool:
    """Another machine's share of a resumed run is not this command's to answer for."""
    return request.resume is None or request.selectors.wants(*seen.key)
