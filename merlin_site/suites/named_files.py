"""The files that a test names with `prompt_file`, `system_file`, `tests_file` or `file("path")`."""

import hashlib
import re
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any

from merlin_site.checks import python_source
from merlin_site.config.decoding import Place, RecordError, convert
from merlin_site.config.project_files import project_text
from merlin_site.errors import UserError
from merlin_site.suites import fixtures, workspace
from merlin_site.suites.git_workspaces import GitTree
from merlin_site.suites.given_files import GivenFiles
from merlin_site.suites.records import GitWorkspace
from merlin_site.system.files import bundled
from merlin_site.system.trees import Tree

PROMPT_KEYS = {"prompt_file": "prompt", "system_file": "system"}
FILE_KEYS = PROMPT_KEYS | {"tests_file": "tests"}
"""Each key that names a file, and the key whose text that file holds."""
_FILES_FIX = 'put a path that holds a dot in "quotes", and give its text, { file = "..." } or { folder = "..." }'
_TEMPLATE = re.compile(r"\{[{%#]")
_BEGINS_WITH_FILE = re.compile(r"""\{\{-?[\s(]*file\(\s*["']""")
_BRACES = re.compile(r"\{\{.*?(?:\}\}|\Z)|\{%.*?(?:%\}|\Z)", re.DOTALL)
_FILE_CALL = re.compile(r"""\bfile\(\s*(["'])([^"'\\]+)\1\s*\)""")


def texts_in(value: object, place: Place = ()) -> Iterator[tuple[Place, str]]:
    """Every text in a table or a list, however deep, with its place."""
    if isinstance(value, str):
        yield place, value
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from texts_in(item, (*place, key))


def with_texts(value: Any, change: Callable[[Place, str], Any], place: Place = ()) -> Any:
    """A copy of a table or a list, with what `change` makes of each text and its place."""
    if isinstance(value, dict):
        return {key: with_texts(item, change, (*place, key)) for key, item in value.items()}
    if isinstance(value, list):
        return [with_texts(item, change, (*place, index)) for index, item in enumerate(value)]
    return change(place, value) if isinstance(value, str) else value


def is_template(value: object) -> bool:
    return isinstance(value, str) and _TEMPLATE.search(value) is not None


def awaits_a_row(source: object) -> bool:
    """Whether an entry of a check's `files` has a template for a path."""
    return isinstance(source, dict) and any(map(is_template, source.values()))


def quotes_a_file(value: object) -> bool:
    """Whether a text, or any text in a table, holds `{{ file("path") }}`. That makes it a template in any test."""
    return any(_BEGINS_WITH_FILE.search(text) for _, text in texts_in(value))


def _git_workspace(table: dict[str, Any]) -> GitWorkspace:
    try:
        return convert(table, GitWorkspace)
    except RecordError as error:
        fix = 'it is written like { git = "../repo", commit = "4b825dc" }, with a hash and not a branch'
        raise RecordError(("workspace",), f'"workspace": {error.problem}; {fix}') from error


class NamedFiles:
    """Reads files by their path from a suite's folder, each only once."""

    def __init__(self, folder: Path, root: Path | None = None) -> None:
        is_shipped = root is not None and folder == bundled("suites") and not folder.is_relative_to(root)
        self.folder = folder
        self.root = folder if root is None or is_shipped else root
        """The folder that a file must lie inside."""
        self._texts: dict[str, str] = {}
        self._trees: dict[str, Tree] = {}
        self.workspaces: dict[object, Tree] = {}
        """Those that `complete` has read, by their hash."""
        self.graded_by: set[Path] = set()
        """The files and folders read so far that can hold an answer."""
        self.given = GivenFiles(folder, self.root, self.graded_by)

    def text(self, name: Any, *, is_prompt: bool = False) -> str:
        path = self._path(name, "file", is_prompt)
        if name not in self._texts:
            self._texts[name] = project_text(path, self.root)
        return self._texts[name]

    def tree(self, name: Any, *, is_prompt: bool = False) -> Tree:
        path = self._path(name, "folder", is_prompt)
        if name not in self._trees:
            self._trees[name] = fixtures.read_fixture(path, self.root, self.folder)
        return self._trees[name]

    def complete(self, table: dict[str, Any], made: Tree | None = None) -> dict[str, Any]:
        """The test with all that it names: each file's text, and its workspace's hash and tools.

        `made` is the workspace, where a row gives its files. A workspace that a row has yet to fill in is left.
        """
        done = self.given.complete(self.inlined(table, (*FILE_KEYS, "files")))
        if "workspace" not in table:
            return done
        if is_template(table["workspace"]):
            digest = table["workspace"]
        elif made is not None:
            self.workspaces[digest := fixtures.digest(made)] = made
        elif isinstance(table["workspace"], dict):
            commit = GitTree(_git_workspace(table["workspace"]), self.folder)
            self.workspaces[digest := commit.digest] = commit
        else:
            tree = self.tree(table["workspace"], is_prompt=True)
            self.workspaces[digest := fixtures.digest(tree)] = tree
        own = table.get("tools", [])
        tools = [*own, *workspace.TOOLS] if isinstance(own, list) else own
        return {"max_steps": workspace.MAX_STEPS} | done | {"workspace": digest, "tools": tools}

    def inlined(self, table: dict[str, Any], keys: Collection[str] = FILE_KEYS, place: Place = ()) -> dict[str, Any]:
        """The test with each file's text in place of its path. A path that a row has yet to fill in is left."""
        done = dict(table)
        if "files" in keys and table.get("type") == "command" and isinstance(table.get("files"), dict):
            done["files"] = self._hidden(table["files"], (*place, "files"))
        for key in filter(FILE_KEYS.__contains__, keys):
            if key in table and self._may_name(key, table, place) and not is_template(table[key]):
                done[FILE_KEYS[key]] = self._text_for(key, done.pop(key), table, place)
        for key in ("turns", "checks"):
            if isinstance(items := table.get(key), list):
                done[key] = [
                    self.inlined(item, keys, (*place, key, index)) if isinstance(item, dict) else item
                    for index, item in enumerate(items)
                ]
        return done

    def pinned(self, value: Any, named: set[str]) -> Any:
        """`value` with the hash of each `file("path")` in place of its path, which is added to `named`."""

        def pin(call: re.Match[str]) -> str:
            named.add(call[2])
            return f"file({hashlib.sha256(self.text(call[2]).encode()).hexdigest()})"

        return with_texts(value, lambda _, text: _BRACES.sub(lambda braces: _FILE_CALL.sub(pin, braces[0]), text))

    def _path(self, name: object, kind: str, is_prompt: bool) -> Path:
        if not isinstance(name, str) or not name:
            raise UserError(f"a {kind}'s path must be text in \"quotes\", from the suite's folder")
        if not is_prompt:
            self.graded_by.add(self.folder / name)
        return self.folder / name

    def _hidden(self, sources: dict[str, Any], place: Place) -> dict[str, Any]:
        """A check's `files`, with the text of each file and folder that it names."""
        texts: dict[str, Any] = {}
        try:
            for path, source in sources.items():
                if not isinstance(source, dict) or awaits_a_row(source):
                    texts[path] = source
                elif list(source) == ["file"]:
                    texts[path] = self.text(source["file"])
                elif list(source) == ["folder"]:
                    texts |= fixtures.hidden_texts(self.tree(source["folder"]), source["folder"], path)
                else:
                    raise UserError(f'"files" has a table for "{path}" that names no one file or folder; {_FILES_FIX}')
        except UserError as error:
            raise RecordError(place, str(error)) from error
        return texts

    @staticmethod
    def _may_name(key: str, table: dict[str, Any], place: Place) -> bool:
        """Anywhere else the key stays, and is refused as unknown."""
        if key == "tests_file":
            return table.get("type") == "python"
        return not place or (key == "prompt_file" and place[-2] == "turns")

    def _text_for(self, key: str, name: object, table: dict[str, Any], place: Place) -> str:
        if FILE_KEYS[key] in table:
            raise RecordError((*place, key), f'it has both "{FILE_KEYS[key]}" and "{key}"; remove one')
        try:
            text = self.text(name, is_prompt=key in PROMPT_KEYS)
            if key == "tests_file":
                python_source.validate_tests(text, str(name))
        except (UserError, ValueError) as error:
            raise RecordError((*place, key), str(error)) from error
        return text
