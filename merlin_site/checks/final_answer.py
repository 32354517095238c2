"""The `final_answer` check: compares what a reply finally says with the key, as a fair reader would."""

import re
from collections.abc import Iterator

from merlin_site.checks import doubt, extraction, literals
from merlin_site.checks.base import BaseCheck, Text
from merlin_site.checks.choices import chosen_letter, restated_letter
from merlin_site.checks.extraction import MAX_LINE_CHARS
from merlin_site.checks.framing import MAX_SENTENCE_CHARS, Frame
from merlin_site.checks.markup import as_read, folded, plain_maths, without_emphasis, without_latex
from merlin_site.checks.verdict import Answer, Finding, quoted

_PAIRS = ('""', "''", "()", "[]", "<>", "{}")
_CHEERS = "✅✔✓☑🎉👍😊🙂\ufe0f"
# A hyphen that parts items follows one or stands alone, unlike a minus sign.
_BETWEEN_ITEMS = re.compile(r"""(?:[ ,;&#"'()\[\]{}<>→⇒⟶]|[-=]++>|(?<=\w)[-–]|[-–—] |\b(?:and|then)\b)*+""")
_PLACE = re.compile(r"\b(\d++)(?:st|nd|rd|th)?\b ?(?:[.:]|[=-](?!>))?")
_NO_ADDITION = r"(?!(?:and|also|plus|but),? )"
_SYMBOL = re.compile(r"[a-z]?\d+|.")
# Only known units: a word such as "million" or "squared" would change the number.
_UNIT = (
    r" ?(?:%|°[cf]?|percent|degrees?|radians?|dollars?|cents?|euros?|(?:second|minute|hour|day|week|month|year)s?"
    r"|(?:square |cubic )?(?:units?|(?:kilo|centi|milli)?(?:met(?:er|re)|lit(?:er|re)|gram)s?|inch(?:es)?|f(?:oo|ee)t"
    r"|miles?|yards?|pounds?|ounces?|[kcm]m|ft|(?<= )m|(?<= )in)(?:\^?[23²³])?|[km]g|ml|mph|km/h|m/s|(?<= )[gl])"
    r"|_\{?[1-9]\d?\}?"
)
_QUANTITY = re.compile(rf"(?:[$€£¥] ?)?(-?[\d.,/√π]*[\dπ])(?:{_UNIT})?\.?")
_ASKS_FOR_AN_INTEGER = re.compile(r"\b(?:an|the) (?:[\w-]++ )?(?:integer|whole number)\b", re.IGNORECASE)
_NOT_A_NOUN = re.compile(r"not|without|less|minus|besides|(?:except|exclud|skip|omit)\w*")


class FinalAnswer(BaseCheck, frozen=True, kw_only=True, tag="final_answer"):
    """The final answer says this, alone or in a plain sentence, ignoring case, emphasis and end punctuation."""

    value: Text | None = None
    """The right answer."""
    values: tuple[Text, ...] = ()
    """Several wordings, of which any will do."""
    items: tuple[Text, ...] = ()
    """In place of those, a list: exactly these, parted by commas, spaces, semicolons, arrows or "and".
    Labels, as in "steps 2, 5" or "1. Cy, 2. Ada", are passed over."""
    any_order: bool = False
    """The `items` may come in any order."""

    def __post_init__(self) -> None:
        if bool(self.accepted) == bool(self.items) or not all(text.strip() for text in (*self.accepted, *self.items)):
            raise ValueError('give the right answer as "value", several wordings as "values", or a list as "items"')
        if self.any_order and not self.items:
            raise ValueError('"any_order" applies only to "items"; remove it, or give the answer as "items"')

    @property
    def accepted(self) -> tuple[str, ...]:
        return self.values if self.value is None else (self.value, *self.values)

    def judge(self, answer: Answer) -> Finding:
        frame = Frame(self.items or self.accepted, answer.prompt, is_list=bool(self.items))
        said = _said(answer.text, frame, answer.prompt)
        if said is None:
            return Finding(False, 'The reply has no "Answer:" line.')
        if len(said) <= MAX_LINE_CHARS and self._is_right(said, frame, answer):
            return Finding(True, f"The final answer is {quoted(said)}.", said)
        key = ", ".join(self.items) or self.accepted[0]
        return Finding(False, f"The final answer is {quoted(said)}, not {quoted(key)}.", said)

    def _is_right(self, said: str, frame: Frame, answer: Answer) -> bool:
        if not self.items:
            return any(_gives(key, said, frame, answer) for key in self.accepted)
        items = [_plain(item) for item in self.items]
        arranged = sorted if self.any_order else list
        return any(arranged(_listed(text, items)) == arranged(items) for text in _parts(said, frame, answer.prompt))


def _said(text: str, frame: Frame, prompt: str) -> str | None:
    """Below a heading, a sentence may introduce the answer, which then ends the reply."""
    statement = extraction.marked(text, prompt)
    if statement is None:
        return extraction.final_text(text, prompt) or extraction.conclusion(text)
    lines = extraction.content_lines(text[statement.end :])
    below = extraction.lone_answer(lines)
    opening = without_emphasis(statement.text)
    if below and len(opening) <= MAX_SENTENCE_CHARS:
        if opening.endswith(":"):
            return f"{opening} {below}"
        if frame.only_introduces(opening):
            return below
    return statement.text


def _wholes(said: str, frame: Frame) -> list[str]:
    """What was said, and whatever its sentence only introduces."""
    sentence = " ".join(without_emphasis(without_latex(plain_maths(said))).split())
    return [_plain(whole) for whole in (said, *frame.contents(sentence))]


def _parts(said: str, frame: Frame, prompt: str) -> list[str]:
    """Each of those, with its explanation and without."""
    return [part for whole in _wholes(said, frame) for part in (whole, *_without_explanation(whole, prompt))]


def _gives(key: str, said: str, frame: Frame, answer: Answer) -> bool:
    spelled, prompt = literals.spelled_as(key, said), answer.prompt
    if spelled is None:
        return False
    line, box = extraction.labelled(answer.text), extraction.boxed(answer.text)
    letters = [chosen_letter(whole, prompt) for whole in _wholes(spelled, frame)]
    if line and box:
        letters += [restated_letter(_plain(said), _plain(mark.text[:MAX_LINE_CHARS]), prompt) for mark in (line, box)]
    is_integer = bool((box and box.text == said) or _ASKS_FOR_AN_INTEGER.search(prompt))
    readings = [*_readings(_parts(spelled, frame, prompt)), *filter(None, letters)]
    return any(_is_same(reading, _plain(key), is_integer=is_integer) for reading in readings)


def _is_same(said: str, key: str, *, is_integer: bool) -> bool:
    """One side may leave out the unit. Leading zeros count, as in a postcode, unless it is known to be an integer."""
    for pair in ((said, key), (_without_unit(said), key), (said, _without_unit(key))):
        one, other = (_comparable(_bare(text)) for text in pair)
        if one == other or (is_integer and one.isdigit() and other.isdigit() and one.lstrip("0") == other.lstrip("0")):
            return True
    return False


def _without_unit(text: str) -> str:
    quantity = _QUANTITY.fullmatch(text)
    return quantity[1] if quantity else text


def _bare(text: str) -> str:
    """An option's letter without its brackets, a number without its commas, and π without spaces."""
    if option := re.fullmatch(r"\(?([a-z])\)", text):
        return option[1]
    if re.fullmatch(r"-?\d{1,3}(?:,\d{3})+(?:\.\d+)?", text):
        return text.replace(",", "")
    return re.sub(r" ?π ?", "π", text)


def _listed(said: str, items: list[str]) -> list[str]:
    """The items in the order said, or none if anything else is said."""
    said = _without_labels(said.rstrip(".! "), items)
    if said.isalpha() and all(len(item) == 1 for item in items):
        return list(said)
    known = "|".join(re.escape(item) for item in sorted(items, key=len, reverse=True))
    found, at = [], 0
    for match in re.finditer(rf"(?<!\w)(?:{known})(?!\w)", said):
        if not _BETWEEN_ITEMS.fullmatch(said, at, match.start()):
            return []
        found.append(match[0])
        at = match.end()
    return found if _BETWEEN_ITEMS.fullmatch(said, at) else []


def _without_labels(said: str, items: list[str]) -> str:
    """Drops the noun in "steps 2, 5" or "step 2, step 5", and the places in "1. Cy, 2. Ada"."""
    noun = re.match(r"([a-z]{3,}+):? (?=#?\w)", said)
    if noun and all(map(_SYMBOL.fullmatch, items)) and not (_NOT_A_NOUN.fullmatch(noun[1]) or doubt.hedges(noun[1])):
        if noun[1].endswith("s"):
            return said[noun.end() :]
        if said.count(noun[0]) == len(items):
            return said.replace(noun[0], "")
    counts_up = _PLACE.findall(said) == [str(place) for place in range(1, len(items) + 1)]
    return _PLACE.sub("", said) if counts_up and not any(map(_PLACE.search, items)) else said


def _plain(text: str) -> str:
    return as_read(plain_maths(text)).strip(_CHEERS + " ") or folded(text)


def _comparable(text: str) -> str:
    text = (text.rstrip(".!?,;:。 ") or text).replace("→", "->").replace("–", "-").replace("²", "^2")
    return re.sub(r" ?([^\w .]) ?", r"\1", re.sub(r",? (?:and|&) ", ",", text))


def _readings(texts: list[str]) -> Iterator[str]:
    """The answer as written, and without each thing that does not change it."""
    for text in texts:
        yield text
        text = text.rstrip(".!?,;: ")
        if re.fullmatch(r"-?\d{1,3}(?: \d{3})+", text):
            yield text.replace(" ", "")
        if text[:1] + text[-1:] in _PAIRS:
            text = text[1:-1].strip()
            yield text
        yield re.sub(r"^(?:the |option |choice |an? (?=\w{3})|it is |it's )", "", text)


def _without_explanation(said: str, prompt: str) -> Iterator[str]:
    """A bracket with no word in it, or a remark that starts with "and" or "but", may alter the answer, so it stays."""
    for ending in (
        rf" \({_NO_ADDITION}(?=[^()]*[^\W\d]{{3}})[^()]{{3,}}\)\.?$",
        r",? (?:because|since) ",
        rf"(?:[.!]| [-–—]) {_NO_ADDITION}(?=(?:[\w']+ ){{2}}\w)",
    ):
        match = re.search(ending, said)
        if match and not doubt.undermines(said[: match.start()], said[match.start() :], prompt):
            yield said[: match.start()]
