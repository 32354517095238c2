"""Rewrites the reference at the end of docs/checks.md. Usage: python scripts/generate_checks_reference.py [OUT]"""

import json
import sys
from pathlib import Path
from typing import Any, get_args

import msgspec
from generate_schemas import field_notes

from merlin_site.checks import Check
from merlin_site.checks.base import BaseCheck

PAGE = Path(__file__).parents[1] / "docs" / "checks.md"
MARKER = "<!-- The rest of this page is written by scripts/generate_checks_reference.py. -->"


def section(checks: list[Any]) -> str:
    """For checks that take the same fields."""
    names = [f"`{check.__struct_config__.tag}`" for check in checks]
    rules = [f"- {name}: {one_line(check.__doc__)}" for name, check in zip(names, checks, strict=True)]
    notes = field_notes(checks[0])
    rows = [f"| `{field.name}` | {default(field)} | {notes[field.name]} |" for field in fields(checks[0])]
    table = ["", "| Field | Default | Meaning |", "|---|---|---|", *rows] if rows else []
    return "\n".join([f"### {', '.join(names)}", "", *rules, *table])


def fields(check: Any) -> list[msgspec.structs.FieldInfo]:
    return [field for field in msgspec.structs.fields(check) if field.name not in BaseCheck.__struct_fields__]


def default(field: msgspec.structs.FieldInfo) -> str:
    if field.required:
        return "required"
    return "" if field.default in (None, (), "", msgspec.NODEFAULT) else f"`{json.dumps(field.default)}`"


def one_line(text: str) -> str:
    return " ".join(text.split())


def main(out: Path) -> None:
    alike: dict[tuple[tuple[str, str], ...], list[Any]] = {}
    for check in get_args(Check):
        alike.setdefault(tuple(field_notes(check).items()), []).append(check)
    prose = PAGE.read_text(encoding="utf-8").partition(MARKER)[0]
    out.write_text("\n\n".join([prose + MARKER, *map(section, alike.values())]) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else PAGE)
