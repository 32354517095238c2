"""`merlin roster`."""

import shlex

import click
import msgspec

from merlin_site.cli.options import json_option, pass_config
from merlin_site.config.loading import load_config
from merlin_site.config.settings import FILE, Config
from merlin_site.decisions.comparison_wording import p_text
from merlin_site.decisions.history import History
from merlin_site.decisions.next_commands import trial_command
from merlin_site.decisions.roster import Advice, Challenge
from merlin_site.errors import UserError, suggest
from merlin_site.gate.inputs import Inputs
from merlin_site.gate.swap import SwapGate, gate_after_swap, gate_with
from merlin_site.reports.roster import print_roster
from merlin_site.reports.scores import trial_row
from merlin_site.reports.table import Cell, Table, Text
from merlin_site.text import units
from merlin_site.text.escaping import one_line
from merlin_site.text.terminal import note, print_json, say


@click.command()
@click.argument("only", metavar="[ROLE]", required=False)
@click.option(
    "--adopt", nargs=2, metavar="ROLE MODEL", help=f"Give the role to this provider or Ollama tag, in {FILE}."
)
@json_option
@pass_config
def command(config: Config, as_json: bool, only: str | None, adopt: tuple[str, str] | None) -> None:
    """Say who should hold each role, and what the team then takes. With ROLE, give the evidence.

    Every provider within the role's limits challenges the incumbent on the role's suites. A swap is advised on a
    trial's verdict, or on a significant paired win with Holm's correction for the number of challengers, and only
    if the team still fits in the vram_gb of [merlin.team].

    \b
    merlin roster
    merlin roster scout
    merlin roster --adopt scout qwen3:4b
    """
    if adopt and only:
        raise click.UsageError("--adopt names the role itself, as in: merlin roster --adopt scout qwen3:4b")
    only = adopt[0] if adopt else only
    if only is not None:
        config.role(only)
    history = History(config)
    advised = [advice for advice in history.advice() if only in (None, advice.role)]
    if adopt:
        _adopt(history, advised[0], adopt[1], as_json)
        return
    history.report_faults()
    for name, role in config.roster.items():
        if gone := [suite for suite in role.suites if suite in history.gone]:
            note(f"{FILE}: [merlin.roster.{name}]: no file holds {', '.join(gone)} any longer, so it is left out")
    if not config.roster:
        note(f'{FILE} has no roles; add one, as [merlin.roster.analyst] with provider = "NAME" and suites = ["NAME"]')
    if only is None and not as_json:
        print_roster(history)
        return
    inputs, team = Inputs.from_environment(), history.team()
    roles = [(advice, gate_after_swap(config, history.suites, history.archive, advice, inputs)) for advice in advised]
    if as_json:
        print_json([msgspec.structs.asdict(advice) | {"gate": gate, "team": team} for advice, gate in roles])
        return
    _print_role(*roles[0])
    say(f"\n{one_line(team.sentence)}")


def _adopt(history: History, advice: Advice, name: str, as_json: bool) -> None:
    from merlin_site.project.adoption import adopt
    from merlin_site.runner.selection import provider_or_tag

    config, role = history.config, advice.role
    model, inputs = provider_or_tag(config, name)[0], Inputs.from_environment()
    known = sorted({*config.providers, *history.with_trials().providers})
    if model in advice.unfit:
        fix = f"choose another model, or change the limit in [merlin.roster.{role}]"
        raise UserError(f"{model} is unfit as {role}: it {advice.unfit[model]}; {fix}")
    if model not in known and ":" not in model:
        raise UserError(f'unknown model "{model}"; {suggest(model, known)} (a new Ollama tag is written NAME:TAG)')
    if model != advice.incumbent and (refusal := history.selector.refusal(history.advice(), role, model)):
        raise UserError(refusal)
    team = history.selector.sentence({role: model})
    changes = [] if model == advice.incumbent else adopt(config, role, model)
    if changes and model not in (found.provider for found in advice.favoured):
        trial = f"{trial_command(role, model)} --against {shlex.quote(advice.incumbent)}"
        note(f"The stored results do not advise {model} as {role}. To test it: {trial}")
    config = load_config(config.root)
    holders = tuple(dict.fromkeys(other.provider for other in config.roster.values()))
    gate = gate_with(config, history.suites, history.archive, config.gate.required_providers or holders, model, inputs)
    if as_json:
        print_json({"role": role, "provider": model, "previous": advice.incumbent, "changes": changes, "gate": gate})
        return
    heading = f"Edited {FILE}." if changes else f"{model} already holds {role}."
    say("\n".join(map(one_line, [heading, *(f"  {change}" for change in changes), team, gate.sentence])))


def _print_role(advice: Advice, gate: SwapGate | None) -> None:
    lines = [f"{advice.role} ({', '.join(advice.suites) or 'no suites'})", f"  {advice.sentence}"]
    if gate:
        lines += [f"  The price of a swap. {advice.price}", f"  {gate.sentence}"]
    if advice.command:
        lines += [f"  {advice.next_step}", f"    {advice.command}"]
    say("\n".join(map(one_line, lines)))
    if advice.challenges:
        say()
        Table(map(_challenge_row, advice.challenges)).print()
    if advice.trials:
        say()
        Table(map(trial_row, advice.trials)).print()
    remarks = [f"The trial of {t.challenger} no longer counts: {t.outdated}." for t in advice.trials if t.outdated]
    remarks += [f"{name} is unfit: it {reason}." for name, reason in advice.unfit.items()]
    if remarks:
        say("\n".join(["", *map(one_line, remarks)]))


def _challenge_row(challenge: Challenge) -> list[Cell]:
    return [
        Text("Challenger", challenge.comparison.a),
        Cell("Wins", challenge.comparison.wins),
        Cell("Losses", challenge.comparison.losses),
        Cell("Ties", challenge.comparison.ties),
        Cell("Not compared", units.UNKNOWN if challenge.missing is None else challenge.missing),
        Cell("Corrected", p_text(challenge.p_adjusted)),
    ]
