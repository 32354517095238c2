"""The checks that look for text in an answer."""

import re
import unicodedata

from merlin_site.checks import patterns
from merlin_site.checks.base import BaseCheck, Text, Texts
from merlin_site.checks.markup import folded, without_emphasis
from merlin_site.checks.verdict import Answer, Finding, quoted

# Scripts that put no spaces between words: Thai, kana and Chinese characters.
_UNSPACED = r"\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_LETTER = rf"[^\W{_UNSPACED}]"


class NotEmpty(BaseCheck, frozen=True, kw_only=True, tag="not_empty"):
    """There is more than white space."""

    def judge(self, answer: Answer) -> Finding:
        return Finding(True, "The answer is not empty.")


class TextCheck(BaseCheck, frozen=True, kw_only=True):
    value: Text
    """The text. A no-break space counts as a space."""
    ignore_case: bool = False
    """Any letter case will do."""

    def judge(self, answer: Answer) -> Finding:
        found = self.cased(self.value) in self.cased(answer.text)
        reason = f"The answer {'contains' if found else 'does not contain'} {quoted(self.value)}."
        return Finding(found != self.forbids, reason, self.value if found else None)

    def cased(self, text: str) -> str:
        text = unicodedata.normalize("NFC", re.sub("[\u00a0\u202f]", " ", text.replace("\r\n", "\n")))
        return text.casefold() if self.ignore_case else text


class Contains(TextCheck, frozen=True, kw_only=True, tag="contains"):
    """The text occurs, even inside a word."""


class NotContains(TextCheck, frozen=True, kw_only=True, tag="not_contains"):
    """The text does not occur."""

    forbids = True


class Equals(TextCheck, frozen=True, kw_only=True, tag="equals"):
    """The trimmed answer is exactly the text."""

    def judge(self, answer: Answer) -> Finding:
        same = self.cased(self.value).strip() == self.cased(answer.text).strip()
        return Finding(same, f"The answer is {'' if same else 'not '}{quoted(self.value)}.", answer.text.strip())


class KeywordCheck(BaseCheck, frozen=True, kw_only=True):
    values: Texts
    """Whole words or phrases, in any letter case, with straight or curly quotes, emphasised or not."""

    def __post_init__(self) -> None:
        if not all(value.strip() for value in self.values):
            raise ValueError('one of "values" is only white space; remove it')

    def judge(self, answer: Answer) -> Finding:
        as_written = folded(answer.text)
        readings = (as_written, without_emphasis(as_written))
        found = [value for value in self.values if any(_has_phrase(reading, folded(value)) for reading in readings)]
        missing = [value for value in self.values if value not in found]
        extracted = ", ".join(found) or None
        if isinstance(self, KeywordsAll) and missing:
            return Finding(False, f"The answer lacks {_listed(missing)}.", extracted)
        reason = f"The answer has {_listed(found)}." if found else f"The answer has none of {_listed(missing)}."
        return Finding(bool(found) != self.forbids, reason, extracted)


class KeywordsAny(KeywordCheck, frozen=True, kw_only=True, tag="keywords_any"):
    """At least one of the keywords occurs."""


class KeywordsAll(KeywordCheck, frozen=True, kw_only=True, tag="keywords_all"):
    """Every keyword occurs."""


class KeywordsNone(KeywordCheck, frozen=True, kw_only=True, tag="keywords_none"):
    """None of the keywords occurs."""

    forbids = True


class PatternCheck(BaseCheck, frozen=True, kw_only=True):
    pattern: Text | None = None
    """A regular expression, in Python's syntax. Start it with `(?m)` to make `^` and `$` match at each line."""
    value: Text | None = None
    """Another name for `pattern`."""
    ignore_case: bool = False
    """Any letter case will do."""

    def __post_init__(self) -> None:
        if (self.pattern is None) == (self.value is None):
            raise ValueError('give the regular expression once, as "pattern"')
        patterns.validate(self.expression)

    @property
    def expression(self) -> str:
        return self.pattern or self.value or ""

    def judge(self, answer: Answer) -> Finding:
        match = patterns.search(self.expression, answer.text, ignore_case=self.ignore_case)
        pattern = self.named(self.expression)
        reason = f"The answer does not match {pattern}." if match is None else f"The answer matches {pattern}."
        if match and self.forbids:
            reason = f"The answer has {quoted(match)}, which {pattern} forbids."
        return Finding((match is not None) != self.forbids, reason, match)


class Regex(PatternCheck, frozen=True, kw_only=True, tag="regex"):
    """The pattern is found."""


class NotRegex(PatternCheck, frozen=True, kw_only=True, tag="not_regex"):
    """The pattern is not found."""

    forbids = True


def _has_phrase(text: str, phrase: str) -> bool:
    """Whole words only: "can" is not in "can't", nor "5" in "2.5" or "5,000"; but "Ada" is in "Ada's"."""
    if phrase not in text:
        return False
    before = rf"(?<!{_LETTER})" if re.match(_LETTER, phrase) else ""
    after = rf"(?!{_LETTER}|'t\b)" if re.match(_LETTER, phrase[-1:]) else ""
    if phrase[:1].isdigit():
        before += r"(?<!\d\.)(?!(?<=\d,)\d{3}\b)"
    if phrase[-1:].isdigit():
        after += r"(?!\.0*[1-9]|,\d{3}\b)"
    return re.search(before + re.escape(phrase) + after, text) is not None


def _listed(values: list[str]) -> str:
    return ", ".join(map(quoted, values))
