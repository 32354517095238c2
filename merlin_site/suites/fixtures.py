"""Reads the folders that a test names: its workspace, and the hidden files of its `command` checks."""

import codecs
import hashlib
import json
from pathlib import Path
from typing import Any

from merlin_site.checks.commands import Command, FileSource
from merlin_site.config.decoding import RecordError
from merlin_site.config.project_files import inside_project
from merlin_site.errors import UserError
from merlin_site.suites.records import TestTable
from merlin_site.system.files import MAX_FILE_BYTES, shown
from merlin_site.system.trees import File, TooLargeError, Tree, folders_above, inner_path, read_tree

MAX_FILES = 2000


def read_fixture(path: Path, root: Path, suite_folder: Path) -> Tree:
    """The same in every checkout: text has LF line ends, and a file is executable if it begins with #!."""
    real = inside_project(path, root)
    if not real.is_dir():
        raise UserError(f"there is no folder {shown(path)}; give its path from the suite's folder")
    if suite_folder.resolve().is_relative_to(real):
        raise UserError(f"{shown(path)} holds the suite itself, with its checks; name a folder beside or below it")
    try:
        files, passed_over = read_tree(real, max_bytes=MAX_FILE_BYTES, max_files=MAX_FILES, only_sources=True)
    except TooLargeError as error:
        raise UserError(f"{shown(path)} holds {error}; make it smaller") from error
    except OSError as error:
        raise UserError(f"{error.filename}: {error.strerror}; check its permissions") from error
    if passed_over:
        fix = "put a plain file with a short name in its place"
        raise UserError(f"{shown(path / passed_over[0])} is a link or a special file, or has an unusable name; {fix}")
    for name in files:
        if ".env" in name.lower():
            inside_project(path / name, root)
    return {name: _as_in_git(file) for name, file in files.items() if not name.endswith("/")}


def tree_of(texts: dict[str, Any]) -> Tree:
    """The workspace that a row gives as the text of each file, by its path."""
    try:
        paths = [inner_path(path) for path in texts]
    except ValueError as error:
        raise RecordError((), f"in the workspace, {error}") from error
    if len(paths) > MAX_FILES:
        raise RecordError((), f"the workspace holds more than the limit of {MAX_FILES:,} files; make it smaller")
    folders = {folder for path in paths for folder in folders_above(path)}
    for path, text in zip(paths, texts.values(), strict=True):
        if path in folders or paths.count(path) > 1:
            raise RecordError((), f'in the workspace, "{path}" is the path of two things; rename one')
        if not isinstance(text, str):
            raise RecordError((), f'in the workspace, "{path}" is not text; give each file\'s text by its path')
    return {path: _as_in_git(File.of(text)) for path, text in zip(paths, texts.values(), strict=True)}


def _as_in_git(file: File) -> File:
    if file.text is None:
        return File(file.data, file.executable)
    data = file.data.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")
    return File(data, executable=data.startswith(b"#!"))


def digest(tree: Tree) -> str:
    contents = {path: hashlib.sha256(file.data).hexdigest() for path, file in tree.items()}
    return hashlib.sha256(json.dumps(contents, sort_keys=True).encode()).hexdigest()


def hidden_texts(tree: Tree, folder: str, path: str) -> dict[str, str | None]:
    """The files of a folder that a check's `files` puts at `path`."""
    if binary := next((name for name in tree if tree[name].text is None), None):
        raise UserError(f"{folder}/{binary}: not UTF-8 text, as a hidden file must be; remove it")
    if not tree:
        raise UserError(f"the folder {folder} holds no files; add them")
    return {f"{path or '.'}/{name}": file.text for name, file in tree.items()}


def refuse_unusable_commands(test: TestTable) -> None:
    for check in (check for check in test.all_checks if isinstance(check, Command)):
        if any(isinstance(source, FileSource) for source in check.files.values()):
            raise RecordError((), 'a path in "files" holds braces that no row fills in; write it out')
        if not check.answer_file and not test.workspace:
            fix = 'add "answer_file" to the check, or "workspace" to the test'
            raise RecordError((), f"a command check has nothing of the model's to run; {fix}")
        if (check.files or test.workspace) and not check.shows_its_end:
            fix = 'have them print a last line, such as "All checks passed", and give that line as "pattern"'
            raise RecordError((), f"an answer could end this command with status 0 before its tests have run; {fix}")
