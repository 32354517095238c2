"""Figures as people read them, the same in the terminal, the report and the site."""

from collections.abc import Iterable

UNKNOWN = "—"


def total(parts: Iterable[float | None]) -> float | None:
    """Unknown if any part is, or if there are none."""
    every = list(parts)
    return None if not every or None in every else sum(part or 0 for part in every)


def percent(fraction: float | None) -> str:
    """Only everything is 100%, and only nothing is 0%."""
    if fraction is None:
        return UNKNOWN
    if 0 < fraction < 0.005:
        return "<1%"
    return ">99%" if 0.995 <= fraction < 1 else f"{int(fraction * 100 + 0.5)}%"


def duration(ms: float | None) -> str:
    if ms is None:
        return UNKNOWN
    if ms < 999.5:
        return f"{ms:.0f} ms"
    if ms < 120_000:
        return f"{ms / 1000:.1f} s"
    return f"{ms / 60_000:.1f} min" if ms < 7_200_000 else f"{ms / 3_600_000:.1f} h"


def dollars(usd: float | None) -> str:
    if usd is None:
        return UNKNOWN
    if 0 < usd < 0.00005:
        return "<$0.0001"
    return f"${usd:.4f}" if 0 < usd < 1 else f"${usd:,.2f}"


def size(count: float | None) -> str:
    """Bytes in decimal units, as Ollama lists them."""
    if count is None:
        return UNKNOWN
    return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{count / 1e6:.0f} MB"


def context(tokens: int) -> str:
    """A size of context, where 1k is 1,024 tokens."""
    return f"{tokens // 1024}k" if tokens % 1024 == 0 else f"{tokens:,}"


def rate(per_second: float | None) -> str:
    if per_second is None:
        return UNKNOWN
    if per_second >= 99.95:
        return f"{per_second:,.0f}"
    return f"{per_second:.1f}" if per_second >= 0.995 else f"{per_second:.2f}"


def energy(joules: float | None) -> str:
    if joules is None:
        return UNKNOWN
    if joules >= 999.5:
        return f"{joules / 1000:,.1f} kJ"
    return f"{joules:.0f} J" if joules >= 9.95 else f"{joules:.1f} J"


def points(earned: float, possible: float) -> str:
    return f"{round(earned, 2):g}/{round(possible, 2):g}"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Iterable[str], most: int) -> str:
    """The first `most` names, and how many more there are."""
    every = list(names)
    first = ", ".join(every[:most])
    return f"{first} and {len(every) - most:,} more" if len(every) > most else first
