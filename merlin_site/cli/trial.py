"""`merlin trial`."""

import click
from msgspec.structs import asdict

from merlin_site.cli.options import deadline_after, json_option, names_option, pass_config, unsafe_exec_option
from merlin_site.cli.replies import explain_ungraded
from merlin_site.config.settings import MAX_TRIAL_TESTS, Config
from merlin_site.decisions.history import History
from merlin_site.decisions.trial_wording import next_step, sentence
from merlin_site.decisions.trials import Trial
from merlin_site.results.records import GRADED
from merlin_site.runner.session import Options
from merlin_site.runner.trial import run_trial
from merlin_site.runner.trial_order import POPULATION
from merlin_site.runner.trial_planning import TrialRequest
from merlin_site.text import units
from merlin_site.text.escaping import one_line
from merlin_site.text.terminal import note, print_json, say


@click.command("trial")
@click.argument("model", required=False)
@names_option("--role", "roles", help="The role to try it for. Default: every role.")
@click.option("--against", metavar="PROVIDER", help="The provider or Ollama tag to beat, in place of a role's holder.")
@names_option("--suite", "suites", help="Take the tests from these suites, in place of the role's.")
@click.option("--pull", is_flag=True, help="Download an Ollama model that is not installed.")
@click.option(
    "--max-tests",
    type=click.IntRange(1, MAX_TRIAL_TESTS),
    metavar="N",
    help=f"The most tests for each role. Default: {POPULATION}.",
)
@click.option("--max-minutes", type=click.FloatRange(0, min_open=True), metavar="N", help="Stop cleanly after this.")
@click.option("--resume", is_flag=True, help="Continue the newest trial of MODEL, or else the newest unfinished one.")
@unsafe_exec_option
@json_option
@pass_config
def command(
    config: Config,
    model: str | None,
    roles: tuple[str, ...],
    against: str | None,
    suites: tuple[str, ...],
    pull: bool,
    max_tests: int | None,
    max_minutes: float | None,
    resume: bool,
    unsafe_exec: bool,
    as_json: bool,
) -> None:
    """Try a model against each role's holder, and stop as soon as the verdict is known.

    MODEL is a provider's name or an Ollama tag. The verdict is swap, no_worse, keep, unfit or undecided, and each
    exits 0. The exit status is 1 when a provider was lost, or too many tests could not be graded.

    \b
    merlin trial qwen3:4b --pull
    merlin trial qwen3:4b --role scout --max-minutes 20
    merlin trial qwen3:4b --against llama3.2:3b --suite analyst
    """
    if model is None and not resume:
        raise click.UsageError("name the MODEL to try, as in: merlin trial qwen3:4b")
    options = Options(unsafe_exec=unsafe_exec, pull=pull, deadline=deadline_after(max_minutes))
    request = TrialRequest(
        model=model, roles=roles, against=against, suites=suites, max_tests=max_tests, options=options, resume=resume
    )
    if not try_model(config, request, as_json):
        raise click.exceptions.Exit(1)


def try_model(config: Config, request: TrialRequest, as_json: bool = False) -> bool:
    """Whether everything that the trial needed could be measured."""
    done = run_trial(config, request)
    for trial in done.trials:
        if trial.left_out:
            _name_left_out(config, trial)
    if as_json:
        print_json([_as_json(config, trial) for trial in done.trials])
    else:
        say("\n\n".join(_as_text(config, trial) for trial in done.trials))
    return not done.lost_provider and not any(trial.too_many_left_out for trial in done.trials)


def _as_text(config: Config, trial: Trial) -> str:
    text = one_line(sentence(trial))
    if step := next_step(trial, config):
        text += "\n" + one_line(" ".join(step))
    return text


def _as_json(config: Config, trial: Trial) -> dict[str, object]:
    step = next_step(trial, config)
    return asdict(trial) | {"sentence": sentence(trial), "command": step and step[1]}


def _name_left_out(config: Config, trial: Trial) -> None:
    tests = f"{units.plural(len(trial.left_out), 'test')} that could not be graded for both"
    note(f"Left out {tests}: {units.listed(trial.left_out, 5)}.")
    log = History(config).with_trials()
    for seen in log.run(trial.run):
        if seen.row.status not in GRADED and f"{seen.result.suite}/{seen.row.name}" in trial.left_out:
            explain_ungraded(log.archive, seen)
            break
    if trial.too_many_left_out:
        note("That is too many for a fair verdict, so the trial stopped.")
