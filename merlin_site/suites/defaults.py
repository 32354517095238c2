"""A suite's `[defaults]`: the keys that each of its tests takes unless it sets them."""

from typing import Any

from merlin_site.config.decoding import Place, RecordError
from merlin_site.errors import suggest
from merlin_site.suites.datasets import Source
from merlin_site.suites.generation import Generator
from merlin_site.suites.hashing import LAYOUT
from merlin_site.suites.records import TestTable

ROW_SOURCES = {"dataset": Source.__struct_fields__, "generator": Generator.__struct_fields__}
"""The key of a test that names a source of rows, and all the keys that go with it."""
# A test that sets one key of a group takes no default for the others.
_ALTERNATIVES = (
    ("prompt", "prompt_file", "turns"),
    ("system", "system_file"),
    ("messages", "messages_file"),
    tuple(ROW_SOURCES),
)
_OF_ONE_FILE = ("sha256", "rows", *LAYOUT)


def validate_defaults(defaults: dict[str, Any]) -> None:
    """Their values are validated with each test that takes them, since a row may have to fill them in."""
    for key in defaults:
        if key == "name":
            raise RecordError(("defaults",), 'each test needs a name of its own; remove "name"')
        if key not in TestTable.__struct_fields__:
            raise RecordError(("defaults",), f'unknown key "{key}"; {suggest(key, TestTable.__struct_fields__)}')
    if not isinstance(defaults.get("checks", []), list):
        raise RecordError(("defaults",), "begin each check with [[defaults.checks]], in double brackets")


def with_defaults(table: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    """The default checks come after the test's own, and a `workspace` table takes the keys that it lacks."""
    if not defaults:
        return table
    unwanted = {key for group in _ALTERNATIVES if table.keys() & group for key in group}
    if "dataset" in defaults and table.get("dataset", defaults["dataset"]) != defaults["dataset"]:
        unwanted.update(_OF_ONE_FILE)
    merged = {key: value for key, value in defaults.items() if key not in unwanted} | table
    of_sources = {key for keys in ROW_SOURCES.values() for key in keys}
    of_its_source = {key for source, keys in ROW_SOURCES.items() if source in merged for key in keys}
    merged = {key: value for key, value in merged.items() if key in table or key not in of_sources - of_its_source}
    if isinstance(table.get("checks"), list):
        merged["checks"] = table["checks"] + defaults.get("checks", [])
    if isinstance(table.get("workspace"), dict) and isinstance(defaults.get("workspace"), dict):
        merged["workspace"] = defaults["workspace"] | table["workspace"]
    return merged


def place_in_defaults(place: Place, table: dict[str, Any], defaults: dict[str, Any]) -> Place | None:
    """Where a place in the merged test lies in `defaults`, if it does."""
    own = table.get("checks", [])
    match place:
        case ("checks", int(index), *rest) if isinstance(own, list) and index >= len(own):
            return ("checks", index - len(own), *rest)
        case (key, *_) if key in defaults and key not in table:
            return place
    return None
