"""Holds a test's conversation: its turns, and the tool loop within each."""

import json
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from merlin_site.chat.messages import Message, ToolCall
from merlin_site.checks import Check, arguments_match, schemas
from merlin_site.checks.patterns import PatternTimeoutError
from merlin_site.grading.editors import ToolEditor
from merlin_site.suites.records import Test, TestTable
from merlin_site.suites.workspace import Workspace

Ask = Callable[[Sequence[Message]], Message]


def converse(
    test: TestTable,
    ask: Ask,
    transcript: list[Message],
    workspace: Workspace | None = None,
    editor: ToolEditor | None = None,
) -> None:
    """Appends every message to `transcript`, which therefore survives an exception from `ask` or a tool.

    Without an `editor`, as for an agent or an example, nothing is said but the test's own prompts.
    """
    if test.system:
        transcript.append(Message(role="system", content=test.system))
    transcript += test.history if isinstance(test, Test) else ()
    for number, turn in enumerate(test.conversation, 1):
        prompt = editor.begin_turn(turn.prompt, wants_change=_reads_files(test.all_checks)) if editor else turn.prompt
        if prompt:  # Without one, the model goes on from the test's messages.
            transcript.append(Message(role="user", content=prompt, images=turn.images))
        if turn.reply is not None:
            transcript.append(Message(role="assistant", content=turn.reply, written=True))
            continue
        checks = (*turn.checks, *test.checks) if number == len(test.conversation) else turn.checks
        answered = _answer_turn(test, ask, transcript, workspace, editor, _reads_files(checks))
        if workspace:
            transcript[-1] = replace(transcript[-1], change=workspace.change())
        if not answered:
            return


def _reads_files(checks: Sequence[Check]) -> bool:
    return any(not check.reads_reply for check in checks)


def _answer_turn(
    test: TestTable,
    ask: Ask,
    transcript: list[Message],
    workspace: Workspace | None,
    editor: ToolEditor | None,
    wants_change: bool,
) -> bool:
    """Whether the model answered within `max_steps` requests. The calls of the last still take effect."""
    for step in range(1, test.max_steps + 1):
        reply, is_last = ask(tuple(transcript)), step == test.max_steps
        transcript.append(reply)
        if test.next_call:
            return True
        for call in reply.tool_calls:
            result = _tool_result(test, call, workspace)
            if not is_last:
                transcript.append(Message(role="tool", content=result, tool_call_id=call.id, tool_name=call.name))
        if reply.tool_calls:
            continue
        if not editor or reply.filtered:
            return True
        feedback = editor.respond(reply, wants_change=wants_change, is_last=is_last)
        if feedback is None or is_last:
            return True
        transcript.append(Message(role="user", content=feedback, feedback=True))
    return False


def refusal(test: TestTable, call: ToolCall) -> str | None:
    """The error that a call gets in place of its tool's result, if it does not fit the tool."""
    tool = next((tool for tool in test.tools if tool.name == call.name), None)
    if tool is None:
        return f"Error: there is no such tool. The tools are: {', '.join(tool.name for tool in test.tools) or 'none'}."
    if isinstance(call.arguments, str):
        return "Error: the arguments must be a JSON object."
    try:
        violation = schemas.violation(tool.parameters, call.arguments) if tool.parameters else None
    except (PatternTimeoutError, RecursionError, OverflowError):
        violation = "they are too complex to validate."
    return violation and f"Error: bad arguments: {violation}"


def _tool_result(test: TestTable, call: ToolCall, workspace: Workspace | None) -> str:
    if error := refusal(test, call):
        return error
    assert isinstance(call.arguments, dict)
    if workspace and (output := workspace.use(call.name, call.arguments)) is not None:
        return output
    tool = next(tool for tool in test.tools if tool.name == call.name)
    chosen = (canned.result for canned in tool.results if arguments_match(canned.arguments, call.arguments))
    result = next(chosen, tool.result)
    if result is None:
        return "Error: nothing was found for these arguments."
    return result if isinstance(result, str) else json.dumps(result, ensure_ascii=False)
