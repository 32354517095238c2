"""Finds a key or a password in settings, which are stored with the results and published with the site."""

import re
from collections.abc import Iterator

from merlin_site.decoding import Place

_NAME = (
    r"(?:[a-z0-9]+[_.-]){0,4}"
    r"(?:(?:api|access|secret|private|subscription)[_-]?key|(?:api|access|auth|bearer|session|refresh|gh|github|hf)[_-]?token"
    r"|(?:client)?secret|password|passwd|authorization|credentials?|cookie)"
)
# Servers also have options with these names that are no secret, so under them only a long word counts.
_VAGUE_NAME = r"(?:[a-z0-9]+[_.-]){0,4}token|key|auth|sig"
_LONG_WORD = r"[\w.+/=:~%-]{16,}"
_SHAPES = re.compile(
    r"(?<![\w-])(?:sk-|gsk_|xai-|hf_|gh[pousr]_|github_pat_|AIza|AKIA)(?=[\w-]{0,60}[0-9A-Z])[\w-]{16,}"
    r"|\bBearer +(?=[\w.+/~-]{0,60}\d)[\w.+/~-]{8,}"
    r"|://[^/\s:@]*:[^/\s@$][^/\s@]*@"
    r"|-----BEGIN [A-Z ]*PRIVATE KEY"
)
# As in `API_KEY=x`, `?key=x`, `X-Api-Key: x` and `--api-key x`. A value such as `$KEY` names a variable, and is left.
_ASSIGNMENT = re.compile(
    r"""(?<![\w-])(?=(?:--?([\w.-]{1,60})[= ]|([\w.-]{1,60})(?:=|: ))["']?(?!-)([\w.+/=:~%!#*@-]+)(?:["'\s&;]|$))"""
)
_PROSE = ("system", "notes", "label", "brief", "title", "description")


def secret_places(value: object, place: Place = ()) -> Iterator[Place]:
    """Where `value`, a table with whatever is nested in it, holds a secret."""
    name = str(place[-1]) if place else ""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from secret_places(inner, (*place, key))
    elif isinstance(value, list | tuple):
        if name in ("command", "args"):  # A flag and its value are two of the words.
            yield from secret_places(" ".join(map(str, value)), place)
        else:
            for inner in value:
                yield from secret_places(inner, place)
    elif isinstance(value, str) and (_is_secret(name, value) or _holds_secret(name, value)):
        yield place


def _holds_secret(name: str, text: str) -> bool:
    assignments = [] if name in _PROSE else _ASSIGNMENT.findall(text)
    return bool(_SHAPES.search(text)) or any(_is_secret(flag or key, value) for flag, key, value in assignments)


def _is_secret(name: str, value: str) -> bool:
    if re.fullmatch(_VAGUE_NAME, name, re.IGNORECASE) and re.fullmatch(_LONG_WORD, value):
        return True
    return bool(value and re.fullmatch(_NAME, name, re.IGNORECASE))
