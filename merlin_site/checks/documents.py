"""The checks that read an answer as JSON, TOML, YAML or CSV."""

import contextlib
import re
import textwrap
from decimal import Decimal
from typing import Any

from msgspec.structs import replace

from merlin_site.checks import formats, schemas
from merlin_site.checks.base import BaseCheck
from merlin_site.checks.markup import Block, fenced_blocks
from merlin_site.checks.matching import difference, field_faults
from merlin_site.checks.verdict import Answer, Finding

_JSON_TOKEN = re.compile(r'"(?:[^"\\\n]|\\.)*+"?|[{}\[\]]')
_NESTING = {"{": 1, "[": 1, "}": -1, "]": -1}
_JSON_START = re.compile(r'\{\s*+["\'}]|\[\s*+(?:["{\[\]\d-]|true|false|null)')
# Lines that read as sentences. One with an indented line below it is a YAML key.
_SENTENCE = r"(?:\*\*)?(?:[A-Z][a-z']*+[,!]?(?: [^\s=]++){2,}+|[A-Z][a-z]++(?: \w++)?!)(?<=[.!?:*])[ \t]*+"
_LEAD_IN = re.compile(rf"(?:{_SENTENCE}\n++(?![ \t]))++")
_CLOSING_REMARK = re.compile(rf"\n\n{_SENTENCE}(?:\Z|\n(?![ \t]))")


class DocumentCheck(BaseCheck, frozen=True, kw_only=True):
    allow_fence: bool = False
    """The whole answer may be one fenced block."""
    allow_prose: bool = False
    """Text may surround it: the last fenced block counts, else the last JSON object or array, or what stands
    between the opening and closing sentences."""
    ignore_case: bool = False
    """Text values in `equals` match in any letter case."""

    def judge(self, answer: Answer) -> Finding:
        name = self.type.upper()
        text = textwrap.dedent(answer.text.removeprefix("\ufeff")).strip()
        blocks = fenced_blocks(text)
        if not (self.allow_fence or self.allow_prose) and blocks and text.startswith(("```", "~~~")):
            return Finding(False, f"The answer is in a Markdown fence, not bare {name}.")
        source = _document(self, text, blocks)
        try:
            data = formats.parse(self.type, source)
        except ValueError as error:
            if not self.allow_prose and _is_amid_prose(self, text, blocks):
                return Finding(False, f"The answer has other text around the {name}.", source)
            return Finding(False, f"The answer is not valid {name}: {error}.", source)
        if answer.partial and isinstance(self, DataCheck) and isinstance(wanted := _wanted(self), dict):
            fields = list(field_faults(wanted, data, ignore_case=self.ignore_case))
            if faults := list(dict.fromkeys(filter(None, fields))):
                right = fields.count(None)
                reason = f"The {name} has {right} of {len(fields)} fields right: {'; '.join(faults)}."
                return Finding(False, reason, source, right / len(fields))
        fault = _table_fault(self, data) if isinstance(self, Csv) else _data_fault(self, data)
        if fault:
            return Finding(False, f"The {name} is wrong: {fault}.", source)
        return Finding(True, f"The answer is {name} as required.", source)


class DataCheck(DocumentCheck, frozen=True, kw_only=True):
    equals: Any = None
    """The data, or an object or array as JSON text. The order of keys is free,
    `1` equals `1.0`, and `true` equals neither. With `partial`, an object's fields count one by one."""
    schema: dict[str, Any] | None = None
    """A JSON Schema that the data must satisfy. A `$ref` must point inside it."""

    def __post_init__(self) -> None:
        if self.schema is not None:
            schemas.validate(self.schema, strict=True)


class Json(DataCheck, frozen=True, kw_only=True, tag="json"):
    """The answer is strict JSON with no repeated key, and matches what is given."""


class Toml(DataCheck, frozen=True, kw_only=True, tag="toml"):
    """The answer is TOML with at least one key, and matches what is given."""


class Yaml(DataCheck, frozen=True, kw_only=True, tag="yaml"):
    """The answer is a YAML mapping or list with no repeated key, and matches what is given."""


class Csv(DocumentCheck, frozen=True, kw_only=True, tag="csv"):
    """The answer is CSV with rows of one length, and matches what is given."""

    equals: tuple[tuple[str | int | float, ...], ...] | None = None
    """The rows, header included. Cells are trimmed, and a number matches by value. Without it, any table
    of two or more columns will do."""


def _document(check: DocumentCheck, text: str, blocks: list[Block]) -> str:
    whole = len(blocks) == 1 and text.startswith(("```", "~~~")) and blocks[0].lines.stop > text.count("\n")
    if whole and (check.allow_fence or check.allow_prose):
        return blocks[0].text
    if not check.allow_prose:
        return text
    labelled = [block for block in blocks if block.language in (check.type, check.type.replace("yaml", "yml"))]
    candidates = labelled or [block for block in blocks if block.language in ("", "text", "plaintext")]
    if check.type != "json":
        return candidates[-1].text if candidates else _without_remarks(text)
    fenced = [block for block in candidates if labelled or _JSON_START.match(block.text.lstrip())]
    if not fenced:
        return _last_json(text, check) or text
    # A correction after the fence replaces it, but only one that stands on lines of its own.
    after = "\n".join(text.split("\n")[blocks[-1].lines.stop :])
    later = _last_json(after, check)
    return later if later and f"\n{later}\n" in f"\n{after}\n" else fenced[-1].text


def _is_amid_prose(check: DocumentCheck, text: str, blocks: list[Block]) -> bool:
    try:
        formats.parse(check.type, _document(replace(check, allow_prose=True), text, blocks))
    except ValueError:
        return False
    return True


def _without_remarks(text: str) -> str:
    """A document with no fence, less the sentences that lead in to it and the paragraphs that follow it."""
    lead = _LEAD_IN.match(text)
    document = text[lead.end() :] if lead else text
    remark = _CLOSING_REMARK.search(document)
    return document[: remark.start()] if remark else document


def _last_json(text: str, check: Any) -> str | None:
    """The last outermost object or array, even a broken one. Where an object is wanted, "[1]" is just prose."""
    wants_object = isinstance(_wanted(check), dict) or (check.schema or {}).get("type") == "object"
    found, at = [], 0
    while opening := _JSON_START.search(text, at):
        depth, at = 0, len(text)
        for token in _JSON_TOKEN.finditer(text, opening.start()):
            depth += _NESTING.get(token[0], 0)
            if depth == 0:
                at = token.end()
                break
        found.append(text[opening.start() : at])
    return next((value for value in reversed(found) if "{" in value or not wants_object), None)


def _wanted(check: Any) -> object:
    """Text is the only way to write a null in TOML, or any data in a dataset's CSV cell."""
    if isinstance(check.equals, str) and check.equals.lstrip().startswith(("{", "[")):
        with contextlib.suppress(ValueError):
            return formats.parse("json", check.equals)
    return check.equals


def _data_fault(check: Any, data: object) -> str | None:
    fault = None if check.equals is None else difference(_wanted(check), data, ignore_case=check.ignore_case)
    return fault or (None if check.schema is None else schemas.violation(check.schema, data))


def _table_fault(check: Csv, rows: Any) -> str | None:
    if check.equals is None:
        return None if rows and len(rows[0]) > 1 else "it has fewer than two columns"
    if len(rows) != len(check.equals):
        return f"the number of rows is {len(rows)}, not {len(check.equals)}"
    for number, (wanted, row) in enumerate(zip(check.equals, rows, strict=True), 1):
        if len(row) != len(wanted) or not all(_same_cell(*pair, check) for pair in zip(wanted, row, strict=True)):
            return f"row {number} is {row}, not {list(wanted)}"
    return None


def _same_cell(wanted: str | float, cell: str, check: Csv) -> bool:
    if isinstance(wanted, str):
        return difference(wanted.strip(), cell, ignore_case=check.ignore_case) is None
    return re.fullmatch(r"[-+]?\d++(?:\.\d++)?", cell) is not None and Decimal(cell) == Decimal(str(wanted))
