"""Prints stored conversations and their verdicts, for `show` and `bench --scratch`."""

import json
import shutil
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest

from msgspec.structs import asdict

from merlin_site.chat.messages import Message
from merlin_site.chat.replies import QUIRKS
from merlin_site.results.archive import Archive, Observation
from merlin_site.results.records import Row
from merlin_site.system.files import shown
from merlin_site.text import units
from merlin_site.text.escaping import one_line, plain
from merlin_site.text.terminal import log_is_shared, note, say

# The margin keeps a reply from passing itself off as a verdict.
_MARGIN = "  | "
_GUTTER = "   "
_LONGEST_PROMPT = 1200
_KEPT_AT_EACH_END = 400
_NARROWEST_COLUMN = 24


def _rows(archive: Archive, observations: Sequence[Observation]) -> list[Row]:
    """With a private suite's text where that can be shown, and otherwise with a note on why it is missing."""
    lacking = (seen.result for seen in observations if seen.result.private if log_is_shared() or seen.text_is_elsewhere)
    why = "is kept out of this log" if log_is_shared() else "is not on this machine"
    for suite, machine in dict.fromkeys((result.suite, result.machine.name) for result in lacking):
        note(f'The text of the private suite {suite} {why}. To read it, run "merlin show" on {machine}.')
    return list(archive.rows(observations, private_text=not log_is_shared()))


def replies_json(archive: Archive, observations: Sequence[Observation]) -> list[dict[str, object]]:
    return [
        {"file": seen.path, "run": seen.result.run, "provider": seen.result.provider, "suite": seen.result.suite}
        | asdict(row)
        for seen, row in zip(observations, _rows(archive, observations), strict=True)
    ]


def explain_ungraded(archive: Archive, seen: Observation) -> None:
    """Says on standard error why the row has no grade."""
    (row,) = _rows(archive, [seen])
    reason = next((check.summary for check in row.checks if check.passed is None), row.error)
    note(f"{seen.result.provider}, {seen.result.suite}/{row.name}: {row.status}: {reason}")


def by_question(observations: Iterable[Observation]) -> list[list[Observation]]:
    """The rows of every provider for one repeat of one test, in the order in which the tests first appear."""
    groups: dict[tuple[str, str, int], list[Observation]] = {}
    for seen in observations:
        groups.setdefault((seen.result.suite, seen.row.name, seen.row.repeat), []).append(seen)
    return list(groups.values())


def print_replies(archive: Archive, observations: Sequence[Observation], providers: Sequence[str], full: bool) -> None:
    """Two providers stand side by side, and any other number one below the other."""
    whole = dict(zip(map(id, observations), _rows(archive, observations), strict=True))
    several_suites = len({seen.result.suite for seen in observations}) > 1
    blocks = []
    for group in by_question(observations):
        name = f"{group[0].result.suite}/{group[0].row.name}" if several_suites else group[0].row.name
        answers = {seen.result.provider: whole[id(seen)] for seen in group}
        paths = {seen.result.provider: archive.root / seen.path for seen in group}
        if len(providers) == 2:
            blocks.append(_side_by_side(name, {provider: answers.get(provider) for provider in providers}, full))
            continue
        for provider, row in answers.items():
            heading = _heading(f"{name}, {provider}" if len(providers) > 1 else name, row)
            blocks.append([heading, one_line(f"  {shown(paths[provider])}"), *_body(row, 0, full)])
    say("\n\n".join("\n".join(lines) for lines in blocks))


def _side_by_side(name: str, answers: dict[str, Row | None], full: bool) -> list[str]:
    """What both were told comes once, above the columns."""
    rows = [row for row in answers.values() if row]
    shared = 0
    for first, *others in zip(*(row.transcript for row in rows), strict=False):
        if not _is_given(first) or any(other != first for other in others):
            break
        shared += 1
    columns = [
        [_heading(provider, row), *_body(row, shared, full)] if row else [f"{provider}: not asked"]
        for provider, row in answers.items()
    ]
    differ = ["  The two were graded on different versions of the test."] if len({r.hash for r in rows}) > 1 else []
    return [one_line(name), *differ, *_conversation(rows[0].transcript[:shared], full), *_in_columns(columns)]


def _in_columns(columns: list[list[str]]) -> Iterator[str]:
    from rich.cells import set_cell_size
    from rich.console import Console
    from rich.text import Text

    width = max(_NARROWEST_COLUMN, (shutil.get_terminal_size((160, 24)).columns - len(_GUTTER)) // 2)
    console = Console()

    def folded(line: str) -> list[str]:
        margin = _MARGIN if line.startswith(_MARGIN) else ""
        first, *rest = Text(plain(line.removeprefix(margin))).wrap(console, width - len(_MARGIN), tab_size=4)
        return [margin + first.plain, *((margin or " " * len(_MARGIN)) + part.plain for part in rest)]

    left, right = ([part for line in column for part in folded(line)] for column in columns)
    for ours, theirs in zip_longest(left, right, fillvalue=""):
        yield (set_cell_size(ours, width) + _GUTTER + theirs).rstrip()


def _heading(name: str, row: Row) -> str:
    facts = [row.status.upper(), units.points(row.score, row.points), units.duration(row.latency_ms)]
    if row.truncated:
        facts.append("truncated")
    if row.repeat > 1:
        facts.append(f"repeat {row.repeat}")
    facts += [QUIRKS.get(quirk, quirk) for quirk in row.quirks]
    if row.judged:
        facts.append(row.judged.text)
    return one_line(f"{name}: {', '.join(facts)}")


def _body(row: Row, start: int, full: bool) -> Iterator[str]:
    yield from _conversation(row.transcript[start:], full)
    for check in row.checks:
        mark = {True: "passed", False: "FAILED", None: "not run"}[check.passed]
        turn = "" if check.turn is None else f" (turn {check.turn})"
        yield one_line(f"  {mark} {check.type}{turn}{' (minor)' if check.minor else ''}: {check.summary}")
    if row.error and not row.checks:
        yield one_line(f"  {row.error}")


def _conversation(messages: Iterable[Message], full: bool) -> Iterator[str]:
    for message in messages:
        for label, text in _parts(message):
            yield f"  {label}:"
            if full or not _is_given(message) or len(text) <= _LONGEST_PROMPT:
                yield from _quoted(text or "(empty)")
                continue
            yield from _quoted(text[:_KEPT_AT_EACH_END])
            yield f"  ({len(text) - 2 * _KEPT_AT_EACH_END:,} characters left out; --full shows them)"
            yield from _quoted(text[-_KEPT_AT_EACH_END:])


def _is_given(message: Message) -> bool:
    """Whether the model was told this, rather than wrote it."""
    return message.role != "assistant" or message.written


def _quoted(text: str) -> list[str]:
    return [_MARGIN + line for line in plain(text).removesuffix("\n").split("\n")]


def _parts(message: Message) -> list[tuple[str, str]]:
    role = "assistant (written)" if message.written else message.role
    thinking = [("thinking", message.thinking)] if message.thinking else []
    calls = [("tool call", f"{c.name} {json.dumps(c.arguments, ensure_ascii=False)}") for c in message.tool_calls]
    change = [("change to the workspace", message.change.diff)] if message.change else []
    images = [("image", f"SHA-256 {image}") for image in message.images]
    return [*images, *thinking, *([(role, message.content)] if message.content or not calls else []), *calls, *change]
