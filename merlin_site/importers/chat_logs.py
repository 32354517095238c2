"""Finds the conversations in a log of JSON or JSON Lines."""

import codecs
import io
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import msgspec

from merlin_site.config.decoding import read_bytes
from merlin_site.errors import UserError
from merlin_site.system.files import MAX_FILE_BYTES, shown
from merlin_site.text.progress import progress_bar

MAX_LOG_BYTES = 256 * 2**20
_QUIET_BYTES = 2**22
"""A shorter log is read too soon to need a sign of progress."""
TOO_LARGE = f"a conversation is limited to {MAX_FILE_BYTES // 2**20} MiB"


def requests_in(path: Path, drop: Callable[[str, str], None]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each conversation with its place, as a request whose `messages` end with the reply, if that was logged.

    Messages that stand alone make one conversation, up to the record that begins another.
    """
    loose: list[Any] = []
    start, size = "", 0
    for place, data in _records(path):
        try:
            record: Any = msgspec.json.decode(data) if len(data) <= MAX_FILE_BYTES else None
        except (ValueError, RecursionError):
            drop("not readable as JSON in UTF-8", place)
            continue
        if loose and _begins_another(record, loose[-1]):
            yield start, {"messages": loose}
            loose = []
        if message := _message(record):
            start, size = (start, size + len(data)) if loose else (f"from {place}", len(data))
            if size > MAX_FILE_BYTES:
                drop(TOO_LARGE, place)
            else:
                _add(message, loose)
        elif request := _request(record):
            yield place, request
        else:
            drop(TOO_LARGE if len(data) > MAX_FILE_BYTES else 'neither a message nor a list of "messages"', place)
    if loose:
        yield start, {"messages": loose}


def _begins_another(record: object, last: dict[str, Any]) -> bool:
    match record:
        case {"parentUuid": None} | {"type": "session_meta"}:  # How Claude Code and Codex begin a session.
            return True
        case {"role": "system"} | {"message": {"role": "system"}}:
            return bool(last["role"] != "system")
    return False


def _message(record: Any) -> Any:
    """None for a record that is no message. In the Responses API, each call and each result is an item of its own."""
    match record:
        case {"role": _}:
            return record
        case {"message": inner} | {"type": "response_item", "payload": inner}:
            return _message(inner)
        case {"type": "function_call" | "custom_tool_call", "call_id": id, "name": name}:
            arguments = record.get("arguments", {"input": record.get("input")})
            return {"role": "assistant", "content": [{"type": "tool_use", "id": id, "name": name, "input": arguments}]}
        case {"type": "function_call_output" | "custom_tool_call_output", "call_id": id, "output": output}:
            return {"role": "tool", "tool_call_id": id, "content": output}
    return None


def _add(message: dict[str, Any], messages: list[Any]) -> None:
    """Agents log each block of a reply apart. A call's result may even come before the reply's next call."""
    if message["role"] == "assistant" and isinstance(message.get("content"), list):
        reply: Any = next((earlier for earlier in reversed(messages) if earlier["role"] == "assistant"), {})
        has_same_id = message.get("id") and message["id"] == reply.get("id")
        if isinstance(reply.get("content"), list) and (reply is messages[-1] or has_same_id):
            reply["content"] += message["content"]
            return
    messages.append(message)


def _request(record: Any) -> dict[str, Any] | None:
    if not isinstance(record, dict):
        return {"messages": record} if isinstance(record, list) else None
    request, reply = record.get("request") or record.get("body") or record, _reply(record.get("response"))
    match request:
        case {"messages": list(messages), "model_parameters": dict(settings)}:  # LiteLLM's.
            return settings | {"messages": [*messages, *reply]}
        case {"messages": list(messages)}:
            return {**request, "messages": [*messages, *reply]}
        case {"input": str() | list() as given} if not request.get("previous_response_id"):
            items: list[Any] = [{"role": "user", "content": given}] if isinstance(given, str) else given
            messages = []
            for message in filter(None, map(_message, [*items, *reply])):
                _add(message, messages)
            return {**request, "system": request.get("instructions"), "messages": messages}
    return None


def _reply(response: object) -> list[Any]:
    match response:
        case {"choices": [{"message": message}, *_]} | {"message": {"role": _} as message} | ({"role": _} as message):
            return [message]
        case {"output": list(items)}:
            return items
        case {"body": body}:
            return _reply(body)
    return []


def _records(path: Path) -> Iterator[tuple[str, Any]]:
    """They are decoded one at a time, since a whole log would take several times its size in memory."""
    data = read_bytes(path, MAX_LOG_BYTES).removeprefix(codecs.BOM_UTF8)
    if b"\0" in data[:8]:
        raise UserError(f"{shown(path)}: not UTF-8 text; save the file as UTF-8")
    records: Iterator[tuple[str, Any]]
    try:
        records = ((f"record {number}", record) for number, record in enumerate(_items(data), 1))
    except (ValueError, RecursionError) as error:
        if data[:1000].lstrip().partition(b"\n")[0].strip() in (b"[", b"{"):
            raise UserError(f"{shown(path)}: {error}; mend it, or write one conversation on each line") from error
        lines = io.BytesIO(data if b"\n" in data else data.replace(b"\r", b"\n"))
        records = ((f"line {number}", line) for number, line in enumerate(lines, 1) if line.strip())
    done = 0
    with progress_bar(f"Reading {path.name}", in_bytes=True) as bar:
        for place, record in records:
            yield place, record
            if (done := done + len(record)) > _QUIET_BYTES:
                bar.update(done, len(data))


def _items(data: bytes) -> list[Any]:
    """Of a JSON document: its list, the list that it wraps, or else the document itself."""
    document: Any = msgspec.json.decode(data, type=list[msgspec.Raw] | dict[str, msgspec.Raw])
    if isinstance(document, list):
        return document
    lists = [value for value in document.values() if bytes(memoryview(value)[:1]) == b"["]
    is_wrapper = len(lists) == 1 and not document.keys() & {"messages", "input", "role", "request", "body"}
    return msgspec.json.decode(lists[0], type=list[msgspec.Raw]) if is_wrapper else [data]
