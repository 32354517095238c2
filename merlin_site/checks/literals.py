"""Compares an answer with a key that is a Python literal, in which case, spaces and brackets all count."""

import ast
import re
import warnings
from itertools import islice, product

from merlin_site.checks.markup import TYPOGRAPHY, without_latex
from merlin_site.checks.matching import difference

_OPENING = re.compile(r"""(?<!\w)(?:b?['"]|[\[({])""")
_CLOSING = re.compile(r"""['"\])}]""")


def spelled_as(key: str, said: str) -> str | None:
    """`said`, with its literal written as the key writes it, or None if that has another value.

    Where the key is no quoted or bracketed literal, it is `said` as it stands.
    """
    wanted = _value(key.strip()) if _OPENING.match(key.strip()) else None
    if wanted is None:
        return said
    for text in (said, without_latex(said).translate(TYPOGRAPHY)):
        # The words around a literal hold only a few quotes and brackets of their own.
        starts = [opening.start() for opening in islice(_OPENING.finditer(text), 4)]
        ends = [closing.end() for closing in _CLOSING.finditer(text)][-10:]
        for start, end in product(starts, reversed(ends)):
            if (found := _value(text[start:end])) is not None:
                is_same = found == wanted and difference(wanted, found) is None  # For `==` alone, True is 1.
                return text[:start] + key + text[end:] if is_same else None
    return None


def _value(text: str) -> object:
    try:
        with warnings.catch_warnings(action="ignore"):
            value = ast.literal_eval(text)
    except (SyntaxError, ValueError, TypeError, MemoryError, RecursionError):
        return None
    return value if isinstance(value, str | bytes | list | tuple | dict | set) else None
