"""Who should hold each role, in one short table. `merlin trial` and `merlin roster` both end with it."""

import shutil
import sys
import textwrap
from collections.abc import Callable, Collection

from msgspec import Struct

from merlin_site.config.settings import Config
from merlin_site.decisions.comparison_wording import interval_text, listed
from merlin_site.decisions.history import History
from merlin_site.decisions.roster import Advice
from merlin_site.decisions.team import Member
from merlin_site.decisions.trial_wording import next_step
from merlin_site.reports.table import Cell, Table, Text
from merlin_site.text import units
from merlin_site.text.escaping import one_line
from merlin_site.text.terminal import say


class Morning(Struct, frozen=True):
    """The answer, for the terminal and for a post."""

    table: Table
    lines: list[str]
    """A reason for each role, and then the team's total."""
    commands: dict[str, list[str]]
    """By the words that lead up to them."""


def morning(
    history: History, roles: Collection[str] | None = None, labelled: Callable[[str], str] = str
) -> Morning | None:
    """The rows of `roles`, by default all. The swaps and the total are always the whole team's."""
    team = history.team()
    members = {member.role: member for member in team.members}
    shown = [found for found in history.advice() if roles is None or found.role in roles or found.verdict == "swap"]
    if not shown:
        return None
    settling = dict.fromkeys(filter(None, (_settling(advice, history.config) for advice in shown)))
    steps = {"To adopt:": list(team.commands), "To learn more:": list(settling)}
    return Morning(
        Table(_row(advice, members[advice.role], labelled(advice.choice)) for advice in shown),
        [*(f"{advice.role}: {labelled(reason(advice))}" for advice in shown), team.sentence],
        {heading: commands for heading, commands in steps.items() if commands},
    )


def print_roster(history: History, roles: Collection[str] | None = None) -> None:
    if not (answer := morning(history, roles)):
        return
    answer.table.print()
    say()
    for line in answer.lines:
        _say(line)
    for heading, commands in answer.commands.items():
        say("\n".join(["", heading, *(f"  {one_line(command)}" for command in commands)]))
    say("\nFor the evidence: merlin roster ROLE")


def _say(text: str) -> None:
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize
    say(textwrap.fill(one_line(text), width, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False))


def _row(advice: Advice, member: Member, model: str) -> list[Cell]:
    won, size, before = advice.chosen, member.memory.size, member.incumbent_memory.size
    lead = time = ""
    memory = member.memory.text
    if won:
        lead = f"{won.lead:+z.0f} ({interval_text(won.low, won.high, '{} to {}')})"
        time = _signed_time(won.time_ms.difference) if won.time_ms else units.UNKNOWN
        if size is not None and before is not None:
            unit = "" if memory.endswith("GB") else " GB"
            memory += f" ({(size - before) / 1e9:+z.1f}{unit})"
    return [
        Text("Role", advice.role),
        Text("Advice", advice.verdict if advice.verdict in ("swap", "keep") else "unsure"),
        Text("Model", model),
        Cell("Lead", lead, unit="in points", needed=bool(won)),
        Cell("Time a test", time, needed=bool(won)),
        Cell("Memory", memory),
    ]


def _signed_time(ms: float) -> str:
    return f"{'-' if round(ms) < 0 else '+'}{units.duration(abs(ms))}"


def reason(advice: Advice) -> str:
    """Why the role gets its `choice`, in a line."""
    said = [_finding(advice)] if advice.chosen or not advice.no_room else []
    if advice.no_room:
        said.append(f"No room for the better {listed(list(advice.no_room))}.")
    if advice.incumbent_breaks and not advice.chosen:
        said.append(f"{advice.incumbent} itself {advice.incumbent_breaks}.")
    return " ".join(said)


def _finding(advice: Advice) -> str:
    if won := advice.chosen:
        finding = f"{won.provider} {'beat' if won.is_better else 'is cheaper and no worse than'} {won.against}"
        return (
            f"{finding}." if won.against == advice.incumbent else f"{finding}, itself better than {advice.incumbent}."
        )
    if advice.leader:
        return f"{advice.leader} leads, on too few tests to tell."
    if not (met := _challengers(advice)):
        return f"No current results compare another model with {advice.incumbent}."
    counts = {"tried": len(met), "unfit": len(met & advice.unfit.keys()), "undecided": len(advice.undecided)}
    return f"No challenger has won ({', '.join(f'{count} {word}' for word, count in counts.items() if count)})."


def _challengers(advice: Advice) -> set[str]:
    tried = {trial.challenger for trial in advice.trials if not trial.outdated}
    return tried | {challenge.provider for challenge in advice.challenges}


def _settling(advice: Advice, config: Config) -> str | None:
    """The one command that is most likely to change a role's advice."""
    if advice.chosen:
        return None
    if advice.undecided:
        step = next_step(advice.undecided[0], config)
        return step[1] if step else None
    untried = set(config.team.candidates) - {advice.incumbent, *advice.unfit}
    return "merlin trial --pull" if untried and not _challengers(advice) else advice.command
