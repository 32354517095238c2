"""The `numbers_only` check, which catches a figure that an answer invents."""

import re
from decimal import Decimal

from merlin_site.checks.base import BaseCheck
from merlin_site.checks.markup import as_read
from merlin_site.checks.verdict import Answer, Finding, quoted

_SCALES = {"k": 3, "thousand": 3, "m": 6, "million": 6, "b": 9, "bn": 9, "billion": 9, "trillion": 12}
_LIST_MARKER = re.compile(r"^[ \t#*]*+\d{1,2}[.)]\**+ ", re.MULTILINE)
_FIGURE = re.compile(
    rf"""(?<![\w.:])(?:usd|eur|gbp)?(?P<digits>\d{{1,3}}(?:,\d{{3}})+(?!\d)(?:\.\d++)?|\d++(?:[.:]\d++)*+|\.\d++)
    (?:[ ]?(?:(?P<clock>[ap]\.?m|o'clock)|(?P<scale>{"|".join(_SCALES)}))\b)?""",
    re.VERBOSE,
)
# A stop or a colon after a word is punctuation, so a figure may follow it at once.
_PUNCTUATION = re.compile(r"(?:(?<=[^\d\s$€£¥(])[.:]|\.\.)(?=\d)")


class NumbersOnly(BaseCheck, frozen=True, kw_only=True, tag="numbers_only"):
    """Every figure in digits is one of those listed, times and money included.

    Signs, currencies and units are passed over, and `7:50 pm` is also `19:50`. List markers, numbers in words and
    digits inside a name, such as `Q3`, are not figures.
    """

    values: tuple[int | float | str, ...]
    """The figures allowed, as numbers or as text such as `"7:50"`, `"$14 million"` or `"2024-03-05"`."""

    forbids = True

    def __post_init__(self) -> None:
        for value in self.values:
            if not _figures(str(value)):
                raise ValueError(f'"values" holds {quoted(value)}, which has no figure in it; write it in digits')

    def judge(self, answer: Answer) -> Finding:
        allowed = {reading for value in self.values for figure in _figures(str(value)) for reading in _meant(figure)}
        figures = _figures(_LIST_MARKER.sub("", answer.text))
        others = list(dict.fromkeys(figure[0] for figure in figures if not allowed & _readings(figure)))
        if others:
            listed = ", ".join(others)
            return Finding(False, f"The answer gives {quoted(listed)}, which is not among the figures allowed.", listed)
        return Finding(True, "The answer gives no other figure.")


def _figures(text: str) -> list[re.Match[str]]:
    return list(_FIGURE.finditer(_PUNCTUATION.sub(" ", as_read(text))))


def _meant(figure: re.Match[str]) -> set[Decimal | str]:
    """What a listed figure allows: "9:00" does not allow a bare 9, nor 7.5 the time 7:50."""
    return _times(figure) if figure["clock"] or ":" in figure["digits"] else _amounts(figure)


def _readings(figure: re.Match[str]) -> set[Decimal | str]:
    """All that a figure in an answer can mean."""
    times = _times(figure) if figure["clock"] or not figure["digits"].isdigit() else set()
    return times | _amounts(figure)


def _times(figure: re.Match[str]) -> set[Decimal | str]:
    time = re.fullmatch(r"(\d\d?)(?:[:.](\d\d)(?::00)?)?", figure["digits"])
    if not time:
        return {figure["digits"]}
    hour, minutes, clock = int(time[1]), time[2] or "00", figure["clock"] or ""
    hours = {hour, hour % 12 + 12} if clock.startswith("p") else {hour}
    return {f"{hour}:{minutes}" for hour in hours}


def _amounts(figure: re.Match[str]) -> set[Decimal | str]:
    digits = figure["digits"].replace(",", "").removesuffix(":00")
    if ":" in digits or digits.count(".") > 1 or len(digits) > 100:
        return {digits}
    return {Decimal(digits), Decimal(f"{digits}e{_SCALES.get(figure['scale'], 0)}")}
