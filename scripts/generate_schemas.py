"""Writes the JSON Schemas of suites, configuration and results. Usage: python scripts/generate_schemas.py [DIR]"""

import ast
import inspect
import json
import sys
from itertools import pairwise
from pathlib import Path
from typing import Any, get_args

import msgspec

from merlin_site.chat import changes, messages
from merlin_site.checks import Check, verdict
from merlin_site.config import settings
from merlin_site.results import plans, records
from merlin_site.results.validation import Record
from merlin_site.suites import records as suites

Schema = dict[str, Any]
TEMPLATE = {
    "type": "string",
    "pattern": r"\{[{%]",
    "description": "A template, in a test with a dataset or a generator.",
}
TEMPLATED_CHECK = {"type": "object", "properties": {"type": TEMPLATE}, "required": ["type"]}


class Merlin(msgspec.Struct):
    """Other keys here belong to other tools."""

    bench: settings.Bench | None = None
    providers: dict[str, settings.Provider] = {}
    campaigns: dict[str, settings.Campaign] = {}
    roster: dict[str, settings.Role] = {}
    team: settings.Team | None = None
    gate: settings.Gate | None = None
    site: settings.Site | None = None


class Fledge(msgspec.Struct):
    """Other tables belong to other tools."""

    merlin: Merlin | None = None


class SuiteFile(suites.Table, frozen=True, kw_only=True):
    """A suite. Its name is its file's name."""

    suite: suites.SuiteTable | None = None
    defaults: dict[str, Any] | None = None
    test: tuple[suites.TestTable, ...]


def schema_of(root: Any, title: str, *modules: Any) -> Schema:
    """With the docstring that stands below a field as its description."""
    schema = msgspec.json.schema(root)
    classes = {name: value for module in modules for name, value in vars(module).items() if inspect.isclass(value)}
    classes |= {check.__name__: check for check in get_args(Check)}
    for name, definition in schema["$defs"].items():
        for key, text in field_notes(classes[name]).items() if name in classes else ():
            definition["properties"][key]["description"] = text
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": title} | schema


def field_notes(record: Any) -> dict[str, str]:
    keys = dict(zip(record.__struct_fields__, record.__struct_encode_fields__, strict=True))
    notes = {}
    for base in (base for base in reversed(record.__mro__) if base.__module__.startswith("merlin_site")):
        for pair in pairwise(next(ast.iter_child_nodes(ast.parse(inspect.getsource(base)))).body):  # type: ignore[attr-defined]
            match pair:
                case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                    notes[name] = " ".join(text.split())
    return {keys[name]: note for name, note in notes.items() if name in keys}


def for_toml(schema: Schema, *, templates: bool) -> Schema:
    """TOML has no null, and a dataset's template can stand for a value of any type."""
    for definition in schema["$defs"].values():
        for key, field in definition["properties"].items():
            notes = {note: value for note in ("description", "default") if (value := field.pop(note, None)) is not None}
            options = [option for option in field.get("anyOf", [field]) if option != {"type": "null"}]
            text = any(option.get("type", "string") == "string" for option in options)
            if templates and not text and definition["title"] not in ("SuiteFile", "SuiteTable"):
                options.append(TEMPLATE)
            if templates and key == "checks":
                options[0]["items"] = {"anyOf": [options[0]["items"], TEMPLATED_CHECK]}
            definition["properties"][key] = (options[0] if len(options) == 1 else {"anyOf": options}) | notes
    return schema


def with_defaults(schema: Schema) -> Schema:
    """`[defaults]` takes a test's keys, except its name."""
    keys = {key: field for key, field in schema["$defs"]["TestTable"]["properties"].items() if key != "name"}
    schema["$defs"]["SuiteFile"]["properties"]["defaults"] = {
        "description": "Keys that every test takes unless it sets them. Its checks are added to each test's.",
        "type": "object",
        "properties": keys,
        "additionalProperties": False,
    }
    return schema


def with_sweeps(schema: Schema) -> Schema:
    """A provider need not set a required key that its `sweep` lists values for."""
    provider = schema["$defs"]["Provider"]
    provider["allOf"] = [
        {"anyOf": [{"required": [key]}, {"required": ["sweep"], "properties": {"sweep": {"required": [key]}}}]}
        for key in provider.pop("required")
    ]
    return schema


def main(folder: Path) -> None:
    schemas = {
        "suite": with_defaults(for_toml(schema_of(SuiteFile, "A merlin suite", suites), templates=True)),
        "fledge": with_sweeps(for_toml(schema_of(Fledge, "merlin's tables in fledge.toml", settings), templates=False)),
        "result": schema_of(Record, "A file of merlin's archive", changes, settings, messages, verdict, records, plans),
    }
    folder.mkdir(exist_ok=True)
    for name, schema in schemas.items():
        (folder / f"{name}.schema.json").write_text(json.dumps(schema, indent=2) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[1] / "schemas")
