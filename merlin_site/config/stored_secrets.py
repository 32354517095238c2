"""Finds what is written like a key or a password. Settings that hold one are refused, and other texts are masked."""

import re
from collections.abc import Iterator

from merlin_site.config.decoding import Place

_NAME = (
    r"(?:[a-z0-9]+[_.-]){0,4}[a-z0-9]{0,16}"  # The words may run together, as in PGPASSWORD and openaiApiKey.
    r"(?:(?:api|access|secret|private|subscription)[_-]?key|(?:api|access|auth|bearer|session|refresh|gh|github|hf)[_-]?token"
    r"|secret|password|passwd|(?:db|mysql)_(?:pass|pwd)|(?:gh|github)_pat|authorization|credentials?|cookie)"
)
# Servers also have options with these names that are no secret, so under them only a long word counts.
_VAGUE_NAME = r"(?:[a-z0-9]+[_.-]){0,4}token|key|auth|sig"
_LONG_WORD = r"[\w.+/=:~%-]{16,}"
# In these patterns, the group is the secret.
VENDORS_KEY = re.compile(
    r"((?<![\w-])(?:sk-|gsk_|xai-|hf_|gh[pousr]_|github_pat_|glpat-|xox[bp]-|AIza|AKIA)(?=[\w-]{0,60}[0-9A-Z])[\w-]{16,}"
    r"|-----BEGIN [A-Z ]*PRIVATE KEY(?:-----[^-]+-----END [A-Z ]*PRIVATE KEY-----)?)"
)
_BEARER = re.compile(r"\bBearer +((?=[\w.+/~-]{0,60}\d)[\w.+/~-]{8,})")
_IN_AN_ADDRESS = re.compile(r"://[^/\s:@]*:([^/\s@$][^/\s]*)@")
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
    elif isinstance(value, str) and (_is_secret(name, value) or written_secrets(value, is_prose=name in _PROSE)):
        yield place


def written_secrets(text: str, *, is_prose: bool = False) -> list[str]:
    """The parts of a text that are written like a secret. Prose may well say "password: ..." of something else."""
    found = [secret for shape in (VENDORS_KEY, _BEARER, _IN_AN_ADDRESS) for secret in shape.findall(text)]
    assignments = [] if is_prose else _ASSIGNMENT.findall(text)
    return found + [value for flag, key, value in assignments if _is_secret(flag or key, value)]


def _is_secret(name: str, value: str) -> bool:
    if re.fullmatch(_VAGUE_NAME, name, re.IGNORECASE) and re.fullmatch(_LONG_WORD, value):
        return True
    return bool(value and re.fullmatch(_NAME, name, re.IGNORECASE))
