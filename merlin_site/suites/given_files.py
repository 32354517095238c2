"""Reads the messages and the images that a test names, and puts their hashes in their place."""

from pathlib import Path
from typing import Any

import msgspec

from merlin_site.chat.messages import Message
from merlin_site.config.decoding import read_bytes
from merlin_site.config.project_files import inside_project, project_text
from merlin_site.errors import UserError
from merlin_site.suites.given_messages import Conversation, Pictures, added_image, read_conversation
from merlin_site.suites.records import Limit, TestKeys, Text
from merlin_site.system.files import MAX_FILE_BYTES


class _Keys(TestKeys, frozen=True, kw_only=True):
    system: str = ""
    messages: tuple[dict[str, Any], ...] = ()
    messages_file: Text | None = None
    messages_count: Limit | None = None


class _Images(TestKeys, frozen=True, kw_only=True):
    images: tuple[Text, ...] = ()


class GivenFiles:
    """Each file is read only once. A conversation's file can hold later replies, so it is added to `graded_by`."""

    def __init__(self, folder: Path, root: Path, graded_by: set[Path]) -> None:
        self._folder, self._root, self._graded_by = folder, root, graded_by
        self.pictures: Pictures = {}
        self._images: dict[str, str] = {}
        self._files: dict[str, Conversation] = {}
        self._histories: dict[str | None, tuple[Message, ...]] = {}

    def history(self, digest: str | None) -> tuple[Message, ...]:
        return self._histories.get(digest, ())

    def complete(self, table: dict[str, Any]) -> dict[str, Any]:
        table = self._with_images(table)
        if isinstance(turns := table.get("turns"), list):
            table = table | {"turns": [self._with_images(turn) if isinstance(turn, dict) else turn for turn in turns]}
        return self._with_messages(table) if table.keys() & {"messages", "messages_file", "messages_count"} else table

    def _with_images(self, table: dict[str, Any]) -> dict[str, Any]:
        if "images" not in table:
            return table
        for name in (names := _Images.of(table).images):
            if name not in self._images:
                data = read_bytes(inside_project(self._folder / name, self._root), MAX_FILE_BYTES)
                try:
                    self._images[name] = added_image(data, self.pictures)
                except ValueError as error:
                    raise UserError(f"{name}: {error}") from error
        return table | {"images": tuple(self._images[name] for name in names)}

    def _with_messages(self, table: dict[str, Any]) -> dict[str, Any]:
        keys = _Keys.of(table)
        if bool(keys.messages) == bool(keys.messages_file):
            raise UserError('give the conversation once, in "messages" or in "messages_file"')
        try:
            written = {"messages": keys.messages}
            whole = self._file(keys.messages_file) if keys.messages_file else read_conversation(written, self.pictures)
        except ValueError as error:
            raise UserError(str(error)) from error
        count = keys.messages_count or len(whole.messages)
        if not 0 < count <= len(whole.messages):
            raise UserError(f'the conversation has {len(whole.messages)} messages; add some, or lower "messages_count"')
        given = whole.messages[:count]
        last = next((at for at in reversed(range(count)) if given[at].role != "tool"), 0)
        if len(given[last].tool_calls) > count - last - 1:
            raise UserError("the messages end before each tool call has its result; add the results")
        if given[-1].role not in ("user", "tool") and not (table.get("prompt") or table.get("turns")):
            raise UserError('the messages leave the model nothing to answer; add a "prompt", or remove the last one')
        opening = next((at for at, message in enumerate(given) if message.role != "system"), count)
        system = "\n\n".join(filter(None, [keys.system, *(message.content for message in given[:opening])]))
        self._histories[digest := whole.hashes[count - 1]] = given[opening:]
        rest = {key: value for key, value in table.items() if key not in _Keys.__struct_fields__}
        return {"tools": whole.tools} | rest | {"system": system, "messages_file": digest}

    def _file(self, name: str) -> Conversation:
        if name not in self._files:
            self._graded_by.add(self._folder / name)
            try:
                data = msgspec.json.decode(project_text(self._folder / name, self._root))
                request = {"messages": data} if isinstance(data, list) else data
                self._files[name] = read_conversation(request, self.pictures)
            except (ValueError, RecursionError) as error:
                raise UserError(f"{name}: {error}") from error
        return self._files[name]
