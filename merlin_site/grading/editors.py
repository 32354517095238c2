"""What merlin says to a model in a workspace. After changing any of it, raise `WORKSPACE_WORDING` in `hashing.py`."""

import re
from pathlib import PurePosixPath
from posixpath import dirname

from merlin_site.chat.messages import Message
from merlin_site.grading.file_blocks import FileBlocks
from merlin_site.suites.git_workspaces import MAX_SHOWN_CHARS
from merlin_site.suites.workspace import Workspace, named_in
from merlin_site.system.trees import sources
from merlin_site.text.units import listed

_FIRST_SHOWN_CHARS = 8000
_MOST_LISTED = 100
_MOST_LISTED_NEARBY = 20
_CHARS_PER_TOKEN = 3
_WHOLE_FILES = "Reply with each file that you change: its path on one line, then the whole new file in a code block."
_DELETING = 'To take a file out of the project, put the line "Delete: PATH" in your reply, outside any code block.'
_REMOVED = re.compile(r"\b(?:delete|remove|drop|move|rename|merge|rid of)((?: \S+){1,3})", re.IGNORECASE)


class ToolEditor:
    """The model makes its changes with the workspace's tools."""

    how_to_see = "Read them with a tool."

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._task = workspace, ""
        self._shown: set[str] = set()
        self._before, self._reminded = workspace.files, False

    @property
    def extra_tokens(self) -> int:
        """What a reply needs beyond the test's limit."""
        return 0

    @property
    def how_to_change(self) -> str:
        return "Make the change yourself, by calling a tool. When the work is done, reply with one sentence."

    def begin_turn(self, prompt: str, *, wants_change: bool) -> str:
        """The turn's message. The first shows a small project whole, and of a larger one what the prompt names."""
        is_first, self._task = not self._task, f"{self._task}\n{prompt}"
        self._before, self._reminded = self._workspace.files, False
        if not is_first:
            return prompt
        files = sources(self._workspace.files)
        is_small = sum(len(path) + len(file.data) for path, file in files.items()) <= _FIRST_SHOWN_CHARS
        if chosen := list(self._workspace.to_show):
            parts, most = self._show(chosen, MAX_SHOWN_CHARS), _MOST_LISTED_NEARBY
        else:
            parts = self._show(sorted(files) if is_small else named_in(prompt, files), _FIRST_SHOWN_CHARS)
            most = _MOST_LISTED
        named, near = named_in(prompt, files) if chosen else [], set(map(dirname, chosen))
        if others := sorted(files.keys() - self._shown, key=lambda p: (p not in named, dirname(p) not in near, p)):
            parts.append(f"The project also has {listed(others, most)}. {self.how_to_see}")
        return "\n\n".join([*parts, prompt, self.how_to_change] if wants_change else [*parts, prompt])

    def respond(self, reply: Message, *, wants_change: bool, is_last: bool) -> str | None:
        """Acts on a reply that calls no tool, and gives what the model is told next. None ends the turn."""
        if not wants_change or sources(self._workspace.files) != sources(self._before):
            return None
        reminder = "No file has changed. Call edit_file or write_file now to make the change."
        return reminder if self._may_remind() else None

    def _may_remind(self) -> bool:
        """A model that changes nothing is told so once."""
        was_reminded, self._reminded = self._reminded, True
        return not was_reminded

    def _show(self, paths: list[str], room: int) -> list[str]:
        """Those that fit, each as a block under its path."""
        parts = []
        for path in paths:
            text = self._workspace.files[path].text
            if text is not None and len(text) <= room:
                room -= len(text)
                self._shown.add(path)
                fence = "`" + max(["``", *re.findall("`+", text)], key=len)
                parts.append(f"{path}\n{fence}{PurePosixPath(path).suffix[1:]}\n{text.rstrip()}\n{fence}")
        return parts


class BlockEditor(ToolEditor):
    """The model writes each changed file whole, and merlin runs the visible tests for it."""

    how_to_see = "To see any of those, reply with only their paths."

    @property
    def extra_tokens(self) -> int:
        files = self._workspace.fixture
        return sum(len(files[path].data) for path in self._shown & files.keys()) // _CHARS_PER_TOKEN

    @property
    def how_to_change(self) -> str:
        """A model that is told how to delete, and has nothing to delete, writes the line into its code."""
        removed = "".join(_REMOVED.findall(self._task))
        may_delete = named_in(removed, self._workspace.files) or re.search(r"\b(?:file|module)s?\b", removed)
        return f"{_DELETING}\n{_WHOLE_FILES}" if may_delete else _WHOLE_FILES

    def respond(self, reply: Message, *, wants_change: bool, is_last: bool) -> str | None:
        workspace, before = self._workspace, self._workspace.files
        blocks = FileBlocks(reply.content, before, self._shown, self._task, cut_short=reply.truncated)
        problems = [f"{path} was not saved: {fault}." for path, fault in blocks.refused.items()]
        workspace.files = {path: file for path, file in before.items() if path not in blocks.deleted}
        for path, text in blocks.written.items():
            result = workspace.use("write_file", {"path": path, "content": text}) or ""
            if result.startswith("Error"):
                problems.append(result)
            else:
                self._shown.add(path)
        if is_last:
            return None
        has_changed = workspace.files != before
        wanted = list(blocks.refused) if has_changed else named_in(reply.content, sources(before))
        unseen = [path for path in wanted if path in workspace.files and path not in self._shown]
        if not wants_change and len(reply.content.split()) > 3 * len(unseen):  # An answer that merely names them.
            return None
        if shown := self._show(unseen, MAX_SHOWN_CHARS):
            return "\n\n".join([*problems, *shown, _WHOLE_FILES] if wants_change else shown)
        if not wants_change:
            return None
        if not has_changed:
            if not self._may_remind():
                return None
            problems += [f"{path} is too long to show, or is not text." for path in unseen]
            problems.append("Your reply changed no file, so the task is not done yet.")
            if output := workspace.failing_tests():
                problems.append(f"The tests fail:\n\n{output}\n")
            return "\n".join([*problems, _WHOLE_FILES])
        self._reminded = False
        if not problems and (output := workspace.failing_tests()):
            problems.append(f"Your change is saved, but the tests fail:\n\n{output}\n")
        return "\n".join([*problems, _WHOLE_FILES]) if problems else None
