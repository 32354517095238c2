"""`merlin roster`."""

import click
import msgspec

from merlin_site import units
from merlin_site.cli.options import json_option, pass_config
from merlin_site.config import FILE, Config
from merlin_site.gate.inputs import Inputs
from merlin_site.gate.swap import SwapGate, gate_after_swap
from merlin_site.scores.history import History
from merlin_site.scores.roster import Advice, Challenge
from merlin_site.scores.wording import p_text
from merlin_site.terminal import note, one_line, print_json, print_table, say


@click.command()
@json_option
@pass_config
def command(config: Config, as_json: bool) -> None:
    """Say for each role whether to swap its model, keep it, or run more tests.

    Every provider with results challenges the incumbent on the role's suites. A swap is advised only on a
    significant paired win, with Holm's correction for the number of challengers.

    \b
    merlin bench --campaign roster; merlin roster
    """
    history = History(config)
    advised = history.advice()
    history.report_faults()
    for name, role in config.roster.items():
        if gone := [suite for suite in role.suites if suite in history.gone]:
            note(f"{FILE}: [merlin.roster.{name}]: no file holds {', '.join(gone)} any longer, so it is left out")
    if not config.roster:
        note(f'{FILE} has no roles; add one, as [merlin.roster.analyst] with provider = "NAME" and suites = ["NAME"]')
    inputs = Inputs.from_environment()
    roles = [(advice, gate_after_swap(config, history.suites, history.archive, advice, inputs)) for advice in advised]
    if as_json:
        print_json([msgspec.structs.asdict(advice) | {"gate": gate} for advice, gate in roles])
        return
    for index, (advice, gate) in enumerate(roles):
        if index:
            say()
        _print_role(advice, gate)


def _print_role(advice: Advice, gate: SwapGate | None) -> None:
    lines = [f"{advice.role} ({', '.join(advice.suites) or 'no suites'})", f"  {advice.sentence}"]
    if gate:
        lines += [f"  The price of a swap. {advice.price}", f"  {gate.sentence}"]
    if advice.command:
        lines += [f"  {advice.next_step}", f"    {advice.command}"]
    say("\n".join(map(one_line, lines)))
    if advice.challenges:
        say()
        headers = ["Challenger", "Wins", "Losses", "Ties", "Not compared", "Corrected"]
        print_table(headers, map(_row, advice.challenges))


def _row(challenge: Challenge) -> list[str]:
    found, missing = challenge.comparison, units.UNKNOWN if challenge.missing is None else challenge.missing
    return [found.a, *map(str, (found.wins, found.losses, found.ties, missing)), p_text(challenge.p_adjusted)]
