"""The checks that count words, sentences, lines and list items."""

import functools
import re
import warnings
from collections.abc import Callable
from typing import Annotated, Any

from msgspec import Meta

from merlin_site.checks.base import BaseCheck
from merlin_site.checks.markup import without_emphasis
from merlin_site.checks.verdict import Answer, Finding

MAX_PROSE_CHARS = 50_000

_ITEM = r"^[ \t]*+(?:[-*+•‣◦▪●–]|(?:\*\*)?\d{1,3}[.)](?:\*\*)?)[ \t]++(?=\S)"
_RULE = r"^[ \t]*+([-*_])(?:[ \t]*+\1){2,}+[ \t]*+$"
_HEADING = r"^(?:#{1,6} .*|\*\*[^*.!?\n]++\*\*[ \t]*+)$"
_LIST_ON_ONE_LINE = r"1[.)] .* 2[.)] "
_CLAUSE_MARKER = r"(?<= )\(?(?:[a-z]|\d{1,2}|[ivx]{2,4})\) (?=[a-z])"
# pysbd takes the end of "plan A. They" for an initial, but no name goes on with these.
_OPENERS = "The|They|Their|There|These|Those|This|That|Then|It|Its|We|Our|He|She|His|Her|You|Both|But|However|In|If"
_LETTER_ENDS = rf"(?<=[ °][A-Z]\.) (?=(?:{_OPENERS})\b)"
_PASSAGE_CHARS = 1000
_LAST_WORD_GAP = re.compile(r".*[a-z] (?=[a-z])")

Count = Annotated[int, Meta(ge=0)]


class CountCheck(BaseCheck, frozen=True, kw_only=True):
    equals: Count | None = None
    """The exact count."""
    min: Count | None = None
    """The lowest count allowed."""
    max: Count | None = None
    """The highest count allowed."""

    def __post_init__(self) -> None:
        if (self.equals is None) == (self.min is None and self.max is None):
            raise ValueError('give either "equals", or "min" and "max" (one of them will do)')
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError('"min" is above "max"; swap them')

    @property
    def allows_silence(self) -> bool:
        return not self.equals and not self.min

    def judge(self, answer: Answer) -> Finding:
        noun, counter = _COUNTERS[self.type]
        if noun == "sentence" and len(answer.text) > MAX_PROSE_CHARS:
            return Finding(False, f"The answer is longer than the limit of {MAX_PROSE_CHARS:,} characters.")
        count = counter(answer.text)
        reason = f"The answer has {count} {noun}{'' if count == 1 else 's'}"
        if self.equals is not None and count != self.equals:
            return Finding(False, f"{reason}, not {self.equals}.", str(count))
        if self.min is not None and count < self.min:
            return Finding(False, f"{reason}, fewer than {self.min}.", str(count))
        if self.max is not None and count > self.max:
            return Finding(False, f"{reason}, more than {self.max}.", str(count))
        return Finding(True, f"{reason}.", str(count))


class WordCount(CountCheck, frozen=True, kw_only=True, tag="word_count"):
    """The number of words is in range. Spaces and dashes part words; hyphens do not, and list markers are not words."""


class SentenceCount(CountCheck, frozen=True, kw_only=True, tag="sentence_count"):
    """The number of English sentences is in range.

    Abbreviations and decimals end none; a paragraph or a list item ends one. Headings, and a first line that ends in
    a colon, are not counted.
    """


class LineCount(CountCheck, frozen=True, kw_only=True, tag="line_count"):
    """The number of lines that are not blank is in range."""


class BulletCount(CountCheck, frozen=True, kw_only=True, tag="bullet_count"):
    """The number of list items, bulleted or numbered, is in range."""


def _words(text: str) -> int:
    pieces = re.split(r"\s+|—|--|(?<!\d)–", re.sub(_ITEM, "", text, flags=re.MULTILINE))
    return sum(map(_has_word, pieces))


def _lines(text: str) -> int:
    return sum(1 for line in text.split("\n") if line.strip())


def _items(text: str) -> int:
    return len(re.findall(_ITEM, re.sub(_RULE, "", text, flags=re.MULTILINE), re.MULTILINE))


def _sentences(text: str) -> int:
    return sum(map(_sentences_in, _passages(text)))


@functools.cache
def _segmenter() -> Any:
    with warnings.catch_warnings(action="ignore"):  # pysbd's source has invalid escapes.
        import pysbd

    return pysbd.Segmenter(language="en")


def _passages(text: str) -> list[str]:
    """Stretches of prose that no sentence crosses, each on one line: pysbd ends a sentence at every line break."""
    body = re.sub(_HEADING, "", text, flags=re.MULTILINE)
    body = re.sub(r"\A\s*+[^\n.!?]++(?<=:)\n", "", without_emphasis(body))
    body = re.sub(f"(?!^{_LIST_ON_ONE_LINE}){_ITEM}", "\n\n", body if body.strip() else text, flags=re.MULTILINE)
    body = re.sub(_CLAUSE_MARKER, "", body)
    body = re.sub(r"\[(?=\d)", "(", body)  # On "end.[1 2 3 ...", a pattern of pysbd takes exponential time.
    paragraphs = (" ".join(paragraph.split()) for paragraph in re.split(r"\n[ \t]*+\n", body))
    return [stretch for paragraph in paragraphs for stretch in re.split(_LETTER_ENDS, _unquoted(paragraph))]


def _unquoted(paragraph: str) -> str:
    """pysbd takes a quotation for one sentence, and models often put a whole answer in quotes."""
    match = re.fullmatch(r'["“]([^"“”]+)["”]', paragraph)
    return match[1] if match else paragraph


def _sentences_in(passage: str) -> int:
    """pysbd's time grows with the square of the length, so a long passage is cut inside sentences, which count once."""
    count, start = 0, 0
    while start < len(passage):
        end = start + _PASSAGE_CHARS
        if end < len(passage) and (between_words := _LAST_WORD_GAP.match(passage, start, end)):
            end = between_words.end()
        parts = sum(map(_has_word, _segmenter().processor(passage[start:end]).process()))
        count += max(parts - 1, 0) if count else parts
        start = end
    return count


def _has_word(text: str) -> bool:
    return any(map(str.isalnum, text))


_COUNTERS: dict[str, tuple[str, Callable[[str], int]]] = {
    "word_count": ("word", _words),
    "sentence_count": ("sentence", _sentences),
    "line_count": ("line", _lines),
    "bullet_count": ("list item", _items),
}
