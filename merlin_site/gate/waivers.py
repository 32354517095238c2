"""Reads a waiver, and rules on which failures it lets through."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import Path

from merlin_site.config.decoding import read_text
from merlin_site.errors import UserError, nearest
from merlin_site.gate.outcome import NAMES, Metric, Ruling
from merlin_site.gate.reasons import listed, quoted
from merlin_site.system.files import shown

MAX_BYTES = 2**16
Providers = Mapping[str, Sequence[str]]
"""Each name that a scope may use, with the providers that it stands for: a sweep's name stands for its variants."""

_COLON = "[*_ ]*:"
_EXPIRES = "(?:expir(?:es|y|ation)(?: date| on)?|valid until)"
_CAPITAL = "(?=(?-i:[A-Z]))"
_LABELS = {
    "manager": rf"release\s+manager{_COLON}",
    "date": f"date{_COLON}",
    "scope": f"scope{_COLON}",
    "reason": f"reason{_COLON}",
    "follow_up": f"follow[- ]?up{_COLON}",
    "expires": rf"{_EXPIRES}{_COLON}|{_CAPITAL}{_EXPIRES}(?=\W+\d)",
}
# A label may be dressed as Markdown: a heading, a list item, a cell or bold text. Within a line it needs a capital.
_FIELD = re.compile(
    rf"(?:^[\s\d.)|#>*_+-]*|(?<![^\W_]){_CAPITAL})"
    f"(?:{'|'.join(f'(?P<{key}>{label})' for key, label in _LABELS.items())})",
    re.IGNORECASE,
)
_OTHER_FIELD = re.compile(r"\s*#+ |[\s>*_+-]*\w+(?:[ -]\w+){0,2}[*_]*:[*_]*(?:\s|$)")
# What a writer may have meant as a label: a few words before a colon or the like, or one word on a line of its own.
_LOOSE_LABEL = re.compile(r"[\s\d.)|#>*_+-]*(?:(\w+(?:[ -]\w+){0,2})[*_ ]*(?:[:=|\u2013\u2014]|- )|(\w+)[*_ ]*$)")
_LIMITING_WORDS = {"scope": "Scope", "covers": "Scope"} | dict.fromkeys(("expires", "until", "through"), "Expires")
_EXCEPT = re.compile(r"\b(?:except|excluding|not|other than|apart from)\b", re.IGNORECASE)
# A "latency regression", or a "regression in latency", is a fall in that measure and not the SLO of that name.
_MEASURE = r"\b(?i:latency|ttft|p50|p95|cost|budget|median)\b"
_OTHER_REGRESSION = re.compile(rf"({_MEASURE}) regression|[Rr]egression (?:in|of) (?=[^,;]*{_MEASURE})")
_TAG = re.compile(r"[a-z][\w./-]*:\w", re.IGNORECASE)
_PLACEHOLDER = re.compile(
    r"""[`"'(]*(<[^@>]*>|\[[^\]]*\](?!\()|\$?\{|(todo|tbd|n/a|none|pending|(your[ _])?name)\b)""", re.IGNORECASE
)


def rule(path: Path, failures: Sequence[Metric], providers: Providers, today: date, *, strict: bool) -> Ruling:
    """A waiver that states no scope covers every failure, or none if `strict`."""
    name = shown(path)
    try:
        text = read_text(path, MAX_BYTES)
    except UserError as error:
        cause = f"it cannot be read: {quoted(str(error))}" if path.exists() else "the file does not exist"
        return Ruling(path=name, remarks=(f"It waives nothing: {cause}",))
    fields = _fields(text)
    managers = [name for name in fields["manager"] if re.search(r"[^\W\d_]", name) and not _PLACEHOLDER.match(name)]
    if problem := _void(text, managers):
        return Ruling(path=name, text=text, remarks=(f"It waives nothing: {problem}",))
    failed = list(dict.fromkeys(metric.id for metric in failures))
    uncovered = [m for m in failures if not any(_covers(scope, m, providers) for scope in fields["scope"])]
    outside = list(dict.fromkeys(metric.id for metric in uncovered)) if fields["scope"] or strict else []
    # If any `Expires:` line has passed, the whole file has expired, so that a new entry cannot renew an old one.
    lapse = max((_lapse(expires, today) for expires in fields["expires"]), default="")
    remarks = [f"Release manager: {listed(managers)}" if failed else "Nothing fails, so it is not needed"]
    if lapse:
        remarks.append(f"{lapse}, so it waives nothing")
    if outside:
        titles = "; ".join(metric.title for metric in uncovered)
        remarks.append(f"Outside its scope, so still failing: {titles}. Name each in `Scope:` to cover it")
    waived = [] if lapse else [slo for slo in failed if slo not in outside]
    return Ruling(path=name, text=text, waived=tuple(waived), remarks=tuple(remarks), expires=tuple(fields["expires"]))


def _fields(text: str) -> dict[str, list[str]]:
    """The values of each key of `_LABELS`. A value runs on until a blank line, a heading or the next label."""
    values: dict[str, list[list[str]]] = {key: [] for key in _LABELS}
    value: list[str] = []
    for line in unicodedata.normalize("NFKC", text).splitlines():
        if not line.strip() or _OTHER_FIELD.match(line):
            value = []
        start = 0
        for match in _FIELD.finditer(line):
            value.append(line[start : match.start()])
            value, start = [], match.end()
            values[str(match.lastgroup)].append(value)
        value.append(line[start:])
    return {key: [" ".join(" ".join(parts).split()).strip(" *_|,;") for parts in values[key]] for key in values}


def _void(text: str, managers: Sequence[str]) -> str | None:
    """Why the file is no waiver, if it is none."""
    if not managers:
        return "it has no `Release manager:` followed by a name" if text.strip() else "the file is empty"
    # A scope or an expiry that went unread would leave the waiver wider than its writer meant.
    for line in unicodedata.normalize("NFKC", text).splitlines():
        if not _FIELD.match(line) and (match := _LOOSE_LABEL.match(line)):
            label = match[1] or match[2]
            for word in label.split():
                if meant := nearest(word, _LIMITING_WORDS, 0.75):
                    return f"its line {quoted(line, 40)} is not understood; begin it with `{_LIMITING_WORDS[meant]}:`"
    return None


def _covers(scope: str, metric: Metric, providers: Providers) -> bool:
    """A scope that names providers covers only those, and none covers what it names as an exception."""
    included, *exceptions = _EXCEPT.split(scope)
    if any(_names(text, metric.id) or metric.provider in _providers_in(text, providers) for text in exceptions):
        return False
    named = _providers_in(included, providers)
    is_named = _names(_OTHER_REGRESSION.sub(r"\1 ", included), metric.id)
    return is_named and (not named or metric.provider in (None, *named))


def _providers_in(scope: str, providers: Providers) -> list[str]:
    """With what is only written like one, since a mistyped name would otherwise widen the scope to every provider."""
    known = [name for name in providers if re.search(rf"(?<![\w.:-]){re.escape(name)}(?![\w-]|[.:]\w)", scope)]
    slo_words = " ".join([*NAMES, *NAMES.values()]).casefold().split()
    words = [word for word in re.findall(r"\w[\w.:/-]*\w", scope) if word.casefold() not in slo_words]
    alike = [word for word in words if _TAG.match(word) or nearest(word, providers, 0.8)]
    return [provider for name in known for provider in providers[name]] + alike


def _names(scope: str, slo: str) -> bool:
    """Whether `scope` has the SLO's name or id, in any letter case, with or without its hyphens."""
    words, *names = (f" {' '.join(re.findall(r'[a-z0-9]+', text.lower()))} " for text in (scope, NAMES[slo], slo))
    return any(name in words for name in names)


def _lapse(expires: str, today: date) -> str:
    """Why the waiver is not in force, if it is not. It holds through its last day, in UTC."""
    try:
        written, *_ = re.findall(r"(?<!\d)\d{4}-\d\d-\d\d(?!\d)", expires)
        last = date.fromisoformat(written)
    except ValueError:
        return "`Expires:` needs a date written as YYYY-MM-DD" + (f", not {quoted(expires)}" if expires else "")
    return f"It expired on {last}" if last < today else ""
