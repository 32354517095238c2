"""`merlin speed`."""

import click

from merlin_site.cli.options import deadline_after, json_option, names_option, pass_config, resume_option
from merlin_site.config.settings import Config
from merlin_site.decisions.history import History
from merlin_site.reports.speed import print_curves
from merlin_site.results.status import samples_left
from merlin_site.runner.benchmark import Request
from merlin_site.runner.selection import Selectors
from merlin_site.runner.session import Options
from merlin_site.runner.speed import CONTEXTS, REPEAT, parse_contexts, providers_in, run_speed, stored_samples
from merlin_site.system.files import shown
from merlin_site.text import units
from merlin_site.text.terminal import note, say


@click.command("speed")
@names_option("-p", "--provider", "providers", help="Only these providers. Default: all that run by default.")
@names_option("--model", "models", metavar="TAG", help="Ollama models, which need no configuration.")
@names_option(
    "--context",
    "contexts",
    metavar="SIZE",
    help=f"Sizes in tokens, where 1k is 1,024. Default: {','.join(map(units.context, CONTEXTS))}.",
)
@click.option("--repeat", type=click.IntRange(1, 100), metavar="N", help=f"Samples of each size. Default: {REPEAT}.")
@click.option("--pull", is_flag=True, help="Fetch the Ollama models that are missing.")
@resume_option("a speed run")
@click.option("--max-minutes", type=click.FloatRange(0, min_open=True), metavar="N", help="Begin no sample after this.")
@click.option("--history", is_flag=True, help="Run nothing: show the newest stored figures.")
@json_option
@pass_config
def command(
    config: Config,
    providers: tuple[str, ...],
    models: tuple[str, ...],
    contexts: tuple[str, ...],
    repeat: int | None,
    pull: bool,
    resume: str | None,
    max_minutes: float | None,
    history: bool,
    as_json: bool,
) -> None:
    """Measure speed, memory and recall at several sizes of context.

    Every prompt is new, so that no cache helps. A size that the model cannot hold is reported as that, and exits 0;
    the exit status is 1 when something could not be measured.

    \b
    merlin speed --model llama3.2:3b
    merlin speed -p qwen2.5:14b --context 8k,16k,24k,32k --repeat 5
    merlin speed --history
    """
    if history:
        if models or contexts or repeat or pull or max_minutes or resume is not None:
            raise click.UsageError("--history takes only --provider and --json")
        stored = History(config)
        found = [curve for curve in stored.speed() if not providers or curve.provider in providers]
        stored.report_faults()
        if not found:
            note(f"No speed has been measured{' for ' + ', '.join(providers) if providers else ''}; run: merlin speed")
        print_curves(config, found, as_json)
        return
    if resume is not None and (models or contexts or repeat):
        raise click.UsageError("--resume follows the run's plan; only --provider narrows it")
    request = Request(
        selectors=Selectors(providers=providers, models=models, repeat=repeat or REPEAT),
        contexts=parse_contexts(contexts, "--context") or CONTEXTS,
        as_json=as_json,
        resume=resume,
        options=Options(pull=pull, deadline=deadline_after(max_minutes)),
    )
    if not measure_speed(config, request):
        raise click.exceptions.Exit(1)


def measure_speed(config: Config, request: Request) -> bool:
    """Whether every sample that was asked for was taken."""
    if (plan := run_speed(config, request)) is None:
        note("No speed run is unfinished.")
        print_curves(config, [], request.as_json)
        return True
    names, history = providers_in(plan, request), History(config)
    found = [curve for name in names for curve in history.speed(plan.run) if curve.provider == name]
    history.report_faults()
    print_curves(config, found, request.as_json)
    if not request.as_json:
        say(f"Results: {shown(config.results_dir / plan.run)}")
    left = samples_left(plan, stored_samples(config, plan))
    if any(left.values()):
        note(f"The run still has samples to take. Continue with: merlin speed --resume {plan.run}")
    return not any(left[name] for name in names)
