"""Reads the answer to a multiple-choice question, such as "B) Vitamin C". All text here is folded."""

import re

from merlin_site.checks import doubt
from merlin_site.checks.markup import as_read, plain_maths

_CHOSEN = re.compile(r"(?:option |choice )?\(?(?P<letter>[a-z])(?P<mark>\)|[.:](?= )| [-–—](?= ))[.:]? ?(?P<text>.*)")
_OFFERED = re.compile(r"(?:- )?\(?([a-z])[).:] (.+)")
_OTHER_LETTER = re.compile(
    rf"(?:^| )\(?[a-j]\)|(?:^|[,;/&或] ?|\b(?:{doubt.OR}|and|be|is|also|option|choice) )[a-h]"
    r"(?:$|[.,:;]| (?:is|too|as)\b| [-–—])"
)


def chosen_letter(said: str, prompt: str) -> str | None:
    """The letter that `said` opens with, unless the text after it points to another option."""
    chosen = _CHOSEN.fullmatch(said)
    if not chosen:
        return None
    letter, text, options = chosen["letter"], chosen["text"], _options(prompt)
    own = options.pop(letter, None)
    if text.rstrip(".") != own and text.rstrip(".") in options.values():
        return None
    if own and text.startswith(own):
        text = text.removeprefix(own)
        if doubt.wavers(text):
            return None
    offers_another = any(re.search(rf"\b(?:or|and) {re.escape(other)}(?!\w)", text) for other in options.values())
    labels_another = re.search(rf" [a-h]{re.escape(chosen['mark'])} ", text)
    if offers_another or labels_another or _OTHER_LETTER.search(text) or doubt.undermines_option(text, prompt):
        return None
    return letter


def restated_letter(said: str, elsewhere: str, prompt: str) -> str | None:
    """The letter that the reply gives `elsewhere`, if `said` is that option's own text."""
    letter = chosen_letter(elsewhere, prompt) or elsewhere.strip("(). ")
    option = _options(prompt).get(letter)
    return letter if option and option.replace(" ", "") == said.rstrip(".").replace(" ", "") else None


def _options(prompt: str) -> dict[str, str]:
    """The text of each option that the prompt gives on a line of its own."""
    offered = (_OFFERED.fullmatch(as_read(plain_maths(line))) for line in prompt.split("\n"))
    return {option[1]: option[2].rstrip(".") for option in offered if option}
