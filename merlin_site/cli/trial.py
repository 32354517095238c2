"""`merlin trial`."""

import shlex

import click
from msgspec.structs import asdict

from merlin_site.cli.options import deadline_after, json_option, names_option, pass_config, unsafe_exec_option
from merlin_site.cli.replies import explain_ungraded
from merlin_site.cli.why import print_hint
from merlin_site.config.settings import MAX_TRIAL_TESTS, Config
from merlin_site.decisions.causes import newest_answers
from merlin_site.decisions.history import History
from merlin_site.decisions.trial_wording import next_step, sentence
from merlin_site.decisions.trials import Trial
from merlin_site.reports.roster import print_roster
from merlin_site.results.records import GRADED
from merlin_site.runner.session import Options
from merlin_site.runner.trial_night import run_trials
from merlin_site.runner.trial_order import POPULATION
from merlin_site.runner.trial_planning import TrialRequest
from merlin_site.runner.trial_turn import Field
from merlin_site.text import units
from merlin_site.text.escaping import one_line
from merlin_site.text.terminal import note, print_json, say


@click.command("trial")
@click.argument("models", metavar="[MODEL]...", nargs=-1)
@names_option("--role", "roles", help="The role to try them for. Default: every role.")
@click.option("--against", metavar="PROVIDER", help="The provider or Ollama tag to beat, in place of a role's holder.")
@names_option("--suite", "suites", help="Take the tests from these suites, in place of the role's.")
@click.option("--pull", is_flag=True, help="Download each Ollama model that is missing, when its turn comes.")
@click.option(
    "--max-tests",
    type=click.IntRange(1, MAX_TRIAL_TESTS),
    metavar="N",
    help=f"The most tests for each role. Default: {POPULATION}.",
)
@click.option("--max-minutes", type=click.FloatRange(0, min_open=True), metavar="N", help="Stop cleanly after this.")
@click.option("--resume", is_flag=True, help="Continue the last night, or the newest trial of MODEL.")
@unsafe_exec_option
@json_option
@pass_config
def command(
    config: Config,
    models: tuple[str, ...],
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
    """Try models for each role, and stop each trial as soon as its verdict is known.

    Each MODEL is a provider's name or an Ollama tag. Without one, every candidate of [merlin.team] that has no
    current verdict is tried. A model meets the role's leader, which is its holder until another beats it.

    The verdict is swap, no_worse, keep, unfit or undecided, and each exits 0. The exit status is 1 when a model
    could not be asked, or too many tests could not be graded.

    \b
    merlin trial qwen3:4b gemma3:4b granite4:3b --pull
    merlin trial --pull --max-minutes 480
    merlin trial qwen3:4b --role scout
    merlin trial qwen3:4b --against llama3.2:3b --suite analyst
    """
    options = Options(unsafe_exec=unsafe_exec, pull=pull, deadline=deadline_after(max_minutes))
    request = TrialRequest(
        models=models, roles=roles, against=against, suites=suites, max_tests=max_tests, options=options, resume=resume
    )
    if not try_model(config, request, as_json):
        raise click.exceptions.Exit(1)


def try_model(config: Config, request: TrialRequest, as_json: bool = False) -> bool:
    """Whether everything that the trials needed could be measured."""
    field = run_trials(config, request)
    trials, history = field.trials(), History(config)
    for trial in trials:
        if trial.left_out:
            _name_left_out(history, trial)
    if as_json:
        print_json([_as_json(history, trial) for trial in _verdicts(trials)])
    else:
        _print_answer(history, request, field, trials)
        suites = {suite for trial in trials for suite in trial.terms.suites}
        for name in dict.fromkeys(name for trial in trials for name in (trial.challenger, trial.against)):
            print_hint(name, newest_answers(history, name, suites))
    return not field.lost and not any(trial.too_many_left_out for trial in trials)


def _print_answer(history: History, request: TrialRequest, field: Field, trials: list[Trial]) -> None:
    """A night ends with the roster, unless its trials had another opponent or other suites than the roles have."""
    is_for_roles = all(
        (role := history.config.roster.get(trial.role or ""))
        and role.provider == trial.incumbent
        and (not role.suites or set(role.suites) == set(trial.terms.suites))
        for trial in trials
    )
    if field.night and is_for_roles:
        print_roster(history, request.roles or None)
    else:
        say("\n\n".join(_as_text(history, trial) for trial in trials))
    for name, reason in field.lost.items() if field.night else ():
        say(one_line(f"{name} could not be asked: {reason}"))


def _verdicts(trials: list[Trial]) -> list[Trial]:
    """One for each role and challenger: its meeting with the leader, unless a later one was won or is unfinished."""
    found: dict[tuple[str | None, str], Trial] = {}
    for trial in trials:
        key = (trial.role, trial.challenger)
        if key not in found or trial.favours_challenger or not trial.finished:
            found[key] = trial
    return list(found.values())


def _next_step(history: History, trial: Trial) -> tuple[str, str] | None:
    """A winner that another has passed is not to be adopted on its own trial's word, nor is one without room."""
    advised = history.advice() if trial.favours_challenger and history.config.team.vram_gb else []
    if any(advice.role == trial.role and trial.challenger in advice.no_room for advice in advised):
        return "The team has no room for it. For the advice:", "merlin roster"
    ladder = history.ladders().get(trial.role or "")
    if ladder and trial.favours_challenger and any(w.provider == trial.challenger for w in ladder.winners[1:]):
        return f"{ladder.leader} leads the role. For the advice:", shlex.join(["merlin", "roster", trial.role or ""])
    return next_step(trial, history.config)


def _as_text(history: History, trial: Trial) -> str:
    text = one_line(sentence(trial))
    if step := _next_step(history, trial):
        text += "\n" + one_line(" ".join(step))
    return text


def _as_json(history: History, trial: Trial) -> dict[str, object]:
    step = _next_step(history, trial)
    return asdict(trial) | {"sentence": sentence(trial), "command": step and step[1]}


def _name_left_out(history: History, trial: Trial) -> None:
    tests = f"{units.plural(len(trial.left_out), 'test')} that could not be graded for both"
    note(f"Left out {tests}: {units.listed(trial.left_out, 5)}.")
    log = history.with_trials()
    for seen in log.run(trial.run):
        if seen.row.status not in GRADED and f"{seen.result.suite}/{seen.row.name}" in trial.left_out:
            explain_ungraded(log.archive, seen)
            break
    if trial.too_many_left_out:
        note("That is too many for a fair verdict, so the trial stopped.")
