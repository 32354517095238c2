"""Compares an answer with a key that is a Python literal, in which case, spaces and brackets all count."""

import ast
import re
import warnings
from collections.abc import Iterator

from merlin_site.checks.markup import TYPOGRAPHY, without_latex
from merlin_site.checks.matching import difference

_OPENING = re.compile(r"""(?<!\w)(?:b?['"]|[\[({])""")
_CLOSING = re.compile(r"""['"\])}]""")
_MOST_TRIES = 6


def spelled_as(key: str, said: str) -> str | None:
    """`said` with each literal written as the key if it has the key's value, and else as "…". None if none has.

    Where the key is no quoted or bracketed literal, it is `said` as it stands.
    """
    wanted = _value(key.strip()) if _OPENING.match(key.strip()) else None
    if wanted is None:
        return said
    if isinstance(wanted, tuple) and " and " not in key:  # "(1, 2) and (3, 4)" lists the pairs of "(1, 2), (3, 4)".
        said = re.sub(r"(?<=[)\]}]),? and (?=[(\[{])", ", ", said)
    for text in (said, without_latex(said).translate(TYPOGRAPHY)):
        if found := list(_literals(text)):
            # For `==` alone, True is 1.
            right = [start for start, _, value in found if value == wanted and difference(wanted, value) is None]
            for start, end, _ in reversed(found):
                text = text[:start] + (key if start in right else "…") + text[end:]
            return text if right else None
    return None


def _literals(text: str) -> Iterator[tuple[int, int, object]]:
    """Where each outermost one starts and ends, and its value. The words around them hold few quotes and brackets."""
    ends, at = [closing.end() for closing in _CLOSING.finditer(text)][-10:], 0
    for _ in range(_MOST_TRIES):
        if not (opening := _OPENING.search(text, at)):
            return
        start, at = opening.span()
        for end in reversed(ends):
            if (value := _value(text[start:end])) is not None:
                yield start, end, value
                at = end
                break


def _value(text: str) -> object:
    try:
        with warnings.catch_warnings(action="ignore"):
            value = ast.literal_eval(text)
    except (SyntaxError, ValueError, TypeError, MemoryError, RecursionError):
        return None
    return value if isinstance(value, str | bytes | list | tuple | dict | set) else None
