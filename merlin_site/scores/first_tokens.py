"""The median time to the first token, kept true when a server's prompt cache answered some of the requests."""

from collections.abc import Iterable
from statistics import median

from msgspec import Struct


class FirstTokens(Struct, frozen=True):
    """Medians, in milliseconds."""

    p50: float | None
    """Of all replies, or of the cold ones if that is higher: a warm reply can raise it, but never lower it."""
    cold: float | None
    warm: float | None


def first_tokens(samples: Iterable[tuple[float, bool]]) -> FirstTokens:
    """Each sample is a time, and whether the request was warm."""
    cold: list[float] = []
    warm: list[float] = []
    for ms, is_warm in samples:
        (warm if is_warm else cold).append(ms)
    if not cold:
        only = median(warm) if warm else None
        return FirstTokens(only, None, only)
    return FirstTokens(max(median(cold), median(cold + warm)), median(cold), median(warm) if warm else None)
