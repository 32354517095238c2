"""The suite that an import is making. It is written as plain TOML, and never over anything."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

from merlin_site.config.settings import Config
from merlin_site.errors import RunError, UserError
from merlin_site.suites.catalog import suite_paths
from merlin_site.suites.records import MAX_SUITE_BYTES, MAX_TESTS, name_fault
from merlin_site.system.files import shown, write_atomically
from merlin_site.text.terminal import say
from merlin_site.text.units import listed, plural

_HEAD_BYTES = 2**16
_SECTIONS = ("checks", "turns", "tools", "messages")
"""The lists whose tables each get a header."""


class Draft:
    """Make it before any long work, since it refuses a name that is taken."""

    def __init__(self, config: Config, name: str) -> None:
        if fault := name_fault(name):
            raise UserError(f"--name: {fault}")
        if name.startswith(".") or re.search(r"[/\\]", name):
            raise UserError("--name: give a plain name with no folder, such as my-work")
        self.name = name
        self.path = config.root / config.bench.suites_dir / f"{name}.toml"
        if name in suite_paths(config):
            raise UserError(f'there is already a suite named "{name}"; choose another --name')
        self._refuse_taken()
        self.suite: dict[str, Any] = {}
        self.defaults: dict[str, Any] = {}
        self._tests: list[bytes] = []
        self._files: dict[str, bytes] = {}
        self._size = _HEAD_BYTES
        self._dropped: dict[str, list[str]] = {}

    def __len__(self) -> int:
        return len(self._tests)

    def add(self, test: Mapping[str, Any], files: Mapping[str, bytes] | None = None) -> None:
        """`files` go in a folder with the suite's name, so the test names each as "SUITE/PATH"."""
        text = _section("[[test]]", test).encode(errors="replace")
        if self._size + len(text) > MAX_SUITE_BYTES or len(self) == MAX_TESTS:
            self.drop(f"a suite is limited to {MAX_SUITE_BYTES // 2**20} MiB and {MAX_TESTS:,} tests")
            return
        self._size += len(text)
        self._files |= files or {}
        self._tests.append(text)

    def drop(self, reason: str, name: str = "") -> None:
        """Counts one that is left out. The summary gives the first few names for each reason."""
        self._dropped.setdefault(reason, []).append(name)

    def save(self, next_command: str) -> None:
        """Says how many tests were kept and why the rest were not. With none, it writes nothing and raises RunError."""
        if self._tests:
            self._write()
            say(f"Kept {plural(len(self), 'test')} in {shown(self.path)}.")
        for reason, names in sorted(self._dropped.items(), key=lambda item: -len(item[1])):
            which = f" ({listed(filter(None, names), 10)})" if any(names) else ""
            say(f"Dropped {len(names):,}: {reason}{which}.")
        if not self._tests:
            raise RunError("No test was kept, so no suite was written.")
        say(f"Next: {next_command}")

    def _write(self) -> None:
        self._refuse_taken()
        for path, data in self._files.items():
            write_atomically(self.path.parent / self.name / path, data)
        tables = {"[suite]": self.suite, "[defaults]": self.defaults}
        head = "".join(_section(header, table) for header, table in tables.items() if table)
        write_atomically(self.path, b"".join([head.encode(errors="replace"), *self._tests]).strip() + b"\n")

    def _refuse_taken(self) -> None:
        for path in (self.path, self.path.parent / self.name):
            if os.path.lexists(path):
                raise UserError(f"{shown(path)} exists, and an import overwrites nothing; choose another --name")


def _section(header: str, table: Mapping[str, Any]) -> str:
    return "\n".join(["", header, *_lines(header.strip("[]"), table), ""])


def _lines(name: str, table: Mapping[str, Any]) -> Iterator[str]:
    """A key whose value is None is left out."""
    sections = {key: value for key, value in table.items() if key in _SECTIONS and value}
    yield from (_pair(key, value) for key, value in table.items() if key not in sections and value is not None)
    for key, items in sections.items():
        for item in items:
            yield from ("", f"[[{name}.{key}]]", *_lines(f"{name}.{key}", item))


def _pair(key: str, value: object) -> str:
    return f"{key if re.fullmatch(r'[A-Za-z0-9_-]+', key) else _quoted(key)} = {_value(value)}"


def _value(value: object) -> str:
    """Raises ValueError for a null inside a value, which TOML cannot hold."""
    if isinstance(value, Mapping):
        return f"{{ {', '.join(_pair(key, item) for key, item in value.items())} }}" if value else "{}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_value, value))}]"
    if isinstance(value, str):
        is_literal = "\n" in value and not re.search(r"'''|'\Z|[\x00-\x08\x0b-\x1f\x7f]", value)
        return f"'''\n{value}'''" if is_literal else _quoted(value)
    if isinstance(value, bool | int | float):
        return str(value).lower()
    raise ValueError(f"TOML cannot hold {value!r}")


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")
