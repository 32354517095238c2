"""The one error that users see, and the wording that its messages share."""

import difflib
from collections.abc import Collection, Iterable


class UserError(Exception):
    """The command line, configuration or an input file is wrong. One line: what, where, and the fix."""

    exit_status = 2


class RunError(UserError):
    """The input was fine, but the work could not be done."""

    exit_status = 1


def nearest(word: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    """The known name that is most like `word` in any letter case, if their likeness (0 to 1) reaches `cutoff`."""
    folded = {name.casefold(): name for name in reversed(list(known))}
    matches = difflib.get_close_matches(word.casefold(), folded, n=1, cutoff=cutoff)
    return folded[matches[0]] if matches else None


def suggest(word: str, known: Iterable[str]) -> str:
    """The fix for an unknown name: the nearest known one, else all of them."""
    names = list(known)
    if meant := nearest(word, names):
        return f'did you mean "{meant}"?'
    return f"choose from {', '.join(names)}" if names else "none is defined"


def refuse_unknown(noun: str, names: Iterable[str], known: Collection[str], where: str = "") -> None:
    """Raises UserError for the first of `names` that is not known. `where` begins the message."""
    for name in names:
        if name not in known:
            raise UserError(f'{where}unknown {noun} "{name}"; {suggest(name, known)}')
