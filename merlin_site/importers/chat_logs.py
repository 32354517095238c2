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

    Messages that stand alone make one conversation, up to the next system message.
    """
    loose: list[dict[str, Any]] = []
    start, size = "", 0
    for place, data in _records(path):
        try:
            record: Any = msgspec.json.decode(data) if len(data) <= MAX_FILE_BYTES else None
        except (ValueError, RecursionError):
            drop("not readable as JSON in UTF-8", place)
            continue
        match record:
            case {"message": {"role": _} as message} | ({"role": _} as message):
                if message["role"] == "system" and loose and loose[-1]["role"] != "system":
                    yield start, {"messages": loose}
                    loose = []
                start, size = (start, size + len(data)) if loose else (f"from {place}", len(data))
                if size > MAX_FILE_BYTES:
                    drop(TOO_LARGE, place)
                else:
                    _add(message, loose)
            case [*messages]:
                yield place, {"messages": messages}
            case (
                {"request": {"messages": list()} as request}
                | {"body": {"messages": list()} as request}
                | ({"messages": list()} as request)
            ):
                yield place, request | {"messages": [*request["messages"], *_reply(record.get("response"))]}
            case _:
                drop(TOO_LARGE if len(data) > MAX_FILE_BYTES else 'no list of "messages"', place)
    if loose:
        yield start, {"messages": loose}


def _add(message: dict[str, Any], messages: list[dict[str, Any]]) -> None:
    """Some agents log each block of a reply on a line of its own."""
    match [*messages[-1:], message]:
        case [{"role": "assistant", "content": list(earlier)}, {"role": "assistant", "content": list(blocks)}]:
            earlier += blocks
        case _:
            messages.append(message)


def _reply(response: object) -> list[Any]:
    match response:
        case {"choices": [{"message": message}, *_]} | ({"role": "assistant"} as message):
            return [message]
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
    is_wrapper = len(lists) == 1 and not document.keys() & {"messages", "role", "request", "body"}
    return msgspec.json.decode(lists[0], type=list[msgspec.Raw]) if is_wrapper else [data]
