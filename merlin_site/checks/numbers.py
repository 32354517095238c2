"""Reads numbers as people and models write them, and picks the one that a reply gives as its answer."""

import math
import re
import unicodedata
from fractions import Fraction
from typing import Annotated

from msgspec import Meta, Struct

from merlin_site.checks import doubt, extraction
from merlin_site.checks.base import BaseCheck
from merlin_site.checks.markup import folded, without_emphasis, without_latex
from merlin_site.checks.verdict import Answer, Finding, quoted

_SCALES = {"thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
_ONES = "one|two|three|four|five|six|seven|eight|nine"
_SMALL = f"zero|{_ONES}|ten|eleven|twelve|thirteen|fourteen|fifteen|sixteen|seventeen|eighteen|nineteen"
_TENS = "twenty|thirty|forty|fifty|sixty|seventy|eighty|ninety"
_WORD_VALUES = {word: value for value, word in enumerate(_SMALL.split("|"))}
_WORD_VALUES |= {word: 10 * value for value, word in enumerate(_TENS.split("|"), 2)}

_DIGITS = r"(?:\d{1,3}(?:,\d{3})+(?!\d)|\d{1,3}(?:[ ]\d{3})+(?![\d/])|\d++)"
_NUMBER = re.compile(
    rf"""(?<![\w.^])(?P<sign>(?<![)%-])[-–]|(?:negative|^minus|(?<=\bis[ ])minus)[ ])?
    [$€£¥₹]?(?P<late_sign>(?<=[$€£¥₹])-)?
    (?:(?:(?P<whole>\d++)[ ])?(?P<over>{_DIGITS}(?:\.\d++)?)[ ]?/[ ]?(?P<under>\d++(?:,\d{{3}})*(?:\.\d++)?)
      |(?P<plain>{_DIGITS}(?:\.\d++)?|\.\d++)(?:(?:e|[ ]?[×x*][ ]?10\^)(?P<power>[-+]?\d{{1,3}})(?!\d))?)
    (?P<unread>(?:[.:/^]-?\d++)++|[ ]?(?:\\pi|π|\\sqrt|√))?
    (?:[ ]?(?P<percent>%|percent\b|per[ ]cent\b)|[ ](?P<scale>{"|".join(_SCALES)})\b)?""",
    re.VERBOSE,
)
_JOINED = re.compile(
    r"(?<=[a-z])(?=[$€£¥₹])|(?<=\b(?:usd|eur|gbp))(?=\d)|(?<=[\u3040-\u9fff])(?=[-\d])|(?<=\.\.)(?=\d)"
)
_WORDS = rf"\b(?:({_TENS})(?:[- ]({_ONES}))?|({_SMALL}))\b"
_RULED_OUT = re.compile(
    r"(?:\b(?:not|isn't|than|instead of|anything but|(?:cannot|can't|not) be|nicht|pas|no es|не)|不是|√|\\sqrt"
    r"|\b(?:(?<!left )over|under|above|below|nearly|almost|exceeds)|[≤≥]|[<>]=|\\[gl]eq?)[ {(]{0,2}\Z"
)
_OPEN_ENDED = re.compile(r"(?: [a-z]++)? or (?:more|less|fewer|higher|lower|above|below)\b")
# A bound that includes its number, and the words of a question to which that is the answer.
_BOUNDS = (
    (re.compile(r"\bat least \Z"), re.compile(r"(?i)\b(?:least|minimum|fewest|smallest|lowest|need|must)")),
    (re.compile(r"(?:\bat most|(?:^|\bis )up to) \Z"), re.compile(r"(?i)\b(?:most|maximum|largest|greatest|highest)")),
)
_RANGE = re.compile(r"[-–]| ?[–~] ?| to ")
_LIST_OR_SUM = re.compile(r" ?(?:[,;+×*x÷&-]|,? and) ?")
# One amount in two units, such as "2 hours 30 minutes", equals neither of its numbers.
_LARGER_UNIT = re.compile(r" ?(?:years?|weeks?|days?|hours?|hrs?|h|minutes?|mins?|feet|foot|ft|dollars?) (?:and )?")
_SMALLER_UNIT = re.compile(r" ?(?:months?|days?|hours?|minutes?|mins?|seconds?|secs?|inch(?:es)?|cents?)\b")
_REASON = re.compile(r"\b(?:because|since)\b|\b(?:when|if|where|at|for|with) \w{1,2} ?=(?!.{0,200}, )")
_EXPLANATION = re.compile(rf"{_REASON.pattern}|[.!] |\b(?:which|as)\b| [-–—] (?=[a-z])")
_QUALIFIER = re.compile(r"\b(?:in|per|for|after|of|over|each|at|on|from|with|by|when|if|across|to)\b|^[^,]*, ")
_CIRCUMSTANCE = re.compile(
    r"\b(?:in|per|after|over|across|within|during|out of|by \w+ing|(?P<for>for))(?: the| all)? \Z"
)
_PRONOUN = re.compile(r"\b(?:no|this|that|which|any|each|(?:an?|the) \w+) one\b")
_VERB = re.compile(r"\b(?:is|are|costs?|makes?|gives?|equals?|totals?|takes?|leaves?|be|ha(?:s|ve))\b")


class _Mention(Struct, frozen=True):
    """A number in a text. "5%" has two values, 5 and 0.05; "12:30" has none."""

    text: str
    start: int
    end: int
    values: tuple[Fraction, ...]


class Number(BaseCheck, frozen=True, kw_only=True, tag="number"):
    r"""The final number equals the value: from the last `\boxed{}` or `Answer:` line, else the last in the text."""

    value: int | float | str
    """A number, or one as text, such as `"70,000"` or `"3/8"`."""
    tolerance: Annotated[float, Meta(ge=0)] = 0.0
    """The largest difference allowed."""

    def __post_init__(self) -> None:
        if parse(str(self.value)) is None:
            raise ValueError(f'"value" is not a number: {str(self.value)[:40]!r}; write one such as 42.5 or "3/8"')
        if not math.isfinite(self.tolerance):
            raise ValueError('"tolerance" is infinite, so any number would pass; lower it')

    def judge(self, answer: Answer) -> Finding:
        passage, is_marked = _passage(answer.text, answer.prompt)
        written = [
            _Mention(match[0], match.start(), match.end(), _values(match)) for match in _NUMBER.finditer(passage)
        ]
        mentions = [mention for mention in written if not _is_ruled_out(passage, mention, answer.prompt)]
        if not mentions:
            return Finding(False, f"The answer gives no {'exact ' if written else ''}number.")
        chosen = _stated(passage, mentions, answer.prompt) if is_marked else mentions[-1]
        if rival := _rival(passage, mentions, chosen, is_marked):
            both = passage[min(chosen.start, rival.start) : max(chosen.end, rival.end)]
            return Finding(False, f"The answer does not settle on one number: {quoted(both)}.", both)
        if doubt.disowns(passage[: chosen.start][-40:], passage[chosen.end :], answer.prompt):
            return Finding(False, f"The answer doubts or denies its own number, {chosen.text}.", chosen.text)
        forms = [chosen, *(mention for mention in _neighbours(mentions, chosen) if _restates(mention, chosen))]
        wanted = parse(str(self.value)) or Fraction(0)
        if any(_is_close(found, wanted, self.tolerance) for form in forms for found in form.values):
            return Finding(True, f"The final number is {chosen.text}.", chosen.text)
        margin = f" ± {self.tolerance:g}" if self.tolerance else ""
        return Finding(False, f"The final number is {chosen.text}, not {self.value}{margin}.", chosen.text)


def parse(text: str) -> Fraction | None:
    """The value of a text that is one number."""
    plain = _plain(text)
    match = _NUMBER.fullmatch(plain)
    return next(iter(_values(match)), None) if match else None


def _is_ruled_out(text: str, mention: _Mention, prompt: str) -> bool:
    """Whether it is denied, or only a bound. "At least 5" does answer a question that asks for the least."""
    before = text[max(mention.start - 25, 0) : mention.start]
    if _RULED_OUT.search(before) or _OPEN_ENDED.match(text, mention.end):
        return True
    return any(bound.search(before) and not asked.search(prompt) for bound, asked in _BOUNDS)


def _passage(text: str, prompt: str) -> tuple[str, bool]:
    """The plain text in which to look, and whether the reply marked it as the answer."""
    statement = extraction.marked(text, prompt)
    if statement is None:
        plain = _plain(text[-extraction.MAX_LINE_CHARS :])
        return (_in_digits(plain) if len(plain.split()) <= 12 else plain), False
    said = _plain(statement.text[: extraction.MAX_LINE_CHARS])
    rest = _plain(text[statement.end :][-extraction.MAX_LINE_CHARS :])
    if len(said.split()) > 3 and _NUMBER.search(rest) and re.match(r"[^\w]*+answer[^\w\n]*+\n", text, re.IGNORECASE):
        return rest, False  # A heading above the whole of the working.
    if _NUMBER.search(said) or (len(said.split()) <= 4 and _NUMBER.search(_in_digits(said))):
        return _in_digits(said), True
    # "Answer: let us see" introduces the working; "Answer: none" does not.
    return (rest, False) if _NUMBER.search(rest) and len(said.split()) > 3 else (_in_digits(said), True)


def _plain(text: str) -> str:
    text = re.sub(r"[¼-¾⅐-⅞]", lambda match: " " + unicodedata.normalize("NFKC", match[0]), without_latex(text))
    text = re.sub(r"(?<=\d)[⁰¹²³⁴-⁹⁻]+", lambda match: "^" + unicodedata.normalize("NFKC", match[0]), text)
    lines = (folded(without_emphasis(line)) for line in text.replace("⁄", "/").split("\n"))
    return _JOINED.sub(" ", "\n".join(filter(None, lines)))


def _in_digits(text: str) -> str:
    """Spells out numbers below 100 in a text that has no digits."""
    if re.search(rf"\d|\b(?:hundred|half|thirds?|quarters?|{'|'.join(_SCALES)})\b", text):
        return text
    return _words_as_digits(text)


def _words_as_digits(text: str) -> str:
    text = _PRONOUN.sub("", text)
    return re.sub(_WORDS, lambda match: str(sum(_WORD_VALUES[word] for word in match.groups() if word)), text)


def _values(match: re.Match[str]) -> tuple[Fraction, ...]:
    def read(group: str, default: str = "0") -> Fraction:
        return Fraction(re.sub("[, ]", "", match[group] or default))

    if match["unread"] or len(match[0]) > 1000 or (match["under"] and not read("under")):
        return ()
    if match[0].isdecimal():  # Most are, and fractions are slow.
        return (Fraction(int(match[0])),)
    value = read("whole") + read("over") / read("under", "1") + read("plain") * Fraction(10) ** int(read("power"))
    value = -value if match["sign"] or match["late_sign"] else value
    if match["scale"]:
        return value * _SCALES[match["scale"]], value
    return (value, value / 100) if match["percent"] else (value,)


def _stated(line: str, mentions: list[_Mention], prompt: str) -> _Mention:
    """The result, not the working or the circumstances: 42 in "6 × 7 = 42 eggs in 3 days (14 a day)"."""
    outside = re.sub(r"\([^()]*\)", lambda match: " " * len(match[0]), line)
    mentions = [mention for mention in mentions if outside[mention.start] != " "] or mentions
    leads = not re.search(r"[^\W\d]{2}.* [^\W\d]", line[: mentions[0].start])
    explanation = (_EXPLANATION if leads else _REASON).search(outside, mentions[0].end)
    mentions = [mention for mention in mentions if not explanation or mention.start < explanation.start()]
    equals = max(outside.rfind(sign, 0, mentions[-1].start) for sign in "=≈")
    first, *others = [mention for mention in mentions if mention.start > equals]
    if not others or (leads and line.startswith(" is the ", first.end)):
        return first
    if _only_repeats_prompt(line, first, others, prompt):
        return first
    if _VERB.search(line, first.end, others[-1].start):
        return others[-1]
    gap = line[first.end : others[0].start]
    if leads or equals >= 0 or re.search(r"\b(?:is|are|was|were|be) \Z", line[: first.start]):
        return first if _QUALIFIER.search(gap) else others[-1]
    # "Pays $42 for 3" states the price, and so does "buys 3 for $42".
    circumstance = _CIRCUMSTANCE.search(gap) if len(others) == 1 else None
    return first if circumstance and not (circumstance["for"] and first.text[0].isdigit()) else others[-1]


def _only_repeats_prompt(line: str, first: _Mention, others: list[_Mention], prompt: str) -> bool:
    """Whether the first number is new, and the others count things that were given: "18 litres fill 3 tanks"."""
    last = others[-1]
    if not re.match(r" [a-z]", line[last.end :]) or _QUALIFIER.search(line, 0, first.start) or doubt.wavers(line):
        return False
    asked = _words_as_digits(_plain(prompt[-extraction.MAX_LINE_CHARS :]))
    given = {_values(match) for match in _NUMBER.finditer(asked)}
    return first.values not in given and all(other.values in given for other in others)


def _neighbours(mentions: list[_Mention], chosen: _Mention) -> list[_Mention]:
    at = mentions.index(chosen)
    return [*mentions[max(at - 1, 0) : at], *mentions[at + 1 : at + 2]]


def _rival(text: str, mentions: list[_Mention], chosen: _Mention, is_marked: bool) -> _Mention | None:
    """A different number that is offered beside the chosen one."""
    for other in _neighbours(mentions, chosen):
        first, second = sorted((other, chosen), key=lambda mention: mention.start)
        gap, before = text[first.end : second.start], text[: first.start]
        ranges = _RANGE.fullmatch(gap) and not before.endswith("from ")
        between = gap == " and " and before.endswith("between ")
        # "41, wait, 42" settles on 42.
        settled = other is first and doubt.reconsiders(gap)
        hedged = doubt.wavers(gap) and not settled
        listed = is_marked and (hedged or _LIST_OR_SUM.fullmatch(gap) or (gap == " " and second.end == len(text)))
        is_split = _LARGER_UNIT.fullmatch(gap) and _SMALLER_UNIT.match(text, second.end)
        if (ranges or between or listed or is_split or doubt.offers_both(gap)) and not _restates(other, chosen):
            return other
    return None


def _restates(one: _Mention, other: _Mention) -> bool:
    """Whether they are one number in two forms, as are 1/3, 0.33 and 33.3%."""
    if not one.values or not other.values:
        return False
    fraction, decimal = (one, other) if "/" in one.text else (other, one)
    places = len(match[1]) if (match := re.search(r"\.(\d+)", decimal.text)) else 0
    if "%" in decimal.text:
        places += 2
    rounds = "/" in fraction.text and "/" not in decimal.text and places >= 2
    gap = abs(one.values[-1] - other.values[-1])
    return gap == 0 or one.values[0] == other.values[0] or (rounds and gap < Fraction(1, 10**places))


def _is_close(found: Fraction, wanted: Fraction, tolerance: float) -> bool:
    # A suite can write a third only as 0.3333333333333333, which is as near as a float gets.
    rounding = abs(wanted) / 2**52 if wanted.denominator > 10**12 else 0
    return abs(found - wanted) <= Fraction(str(tolerance)) + rounding
