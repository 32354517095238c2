"""Prompts of any length that no cache has seen, each with a few codes to recall."""

import random
from collections.abc import Iterator
from itertools import islice

from msgspec import Struct

# Each paragraph uses every word once, in a new order, so all paragraphs have as many tokens, whatever the tokenizer.
_WORDS = [
    "quiet young tired careful cheerful tall busy patient clever gentle hungry proud shy honest polite lucky",
    "baker sailor farmer teacher painter doctor miller tailor singer driver clerk nurse guard cook poet judge",
    "left found sold mended carried washed dropped bought lost counted moved hid packed made saw kept",
    "basket ladder kettle blanket bucket chair letter wheel coat drum rope mirror boot clock bottle map",
    "bridge market river school station garden church orchard well mill farm inn square hill pond road",
]
PARAGRAPH = len(_WORDS[0].split())
"""In sentences."""
USUAL_SENTENCE_TOKENS = 12
_DEPTHS = {"library": 0.05, "bank": 0.5, "museum": 0.95}
"""Each place that has a code, and how far into the text that is told."""
_QUESTION = (
    "What are the codes of the library, the bank and the museum? "
    "Begin your reply with the three codes. Then describe the town in about sixty words."
)


class Prompt(Struct, frozen=True):
    stamp: str
    """A random number, with which `text` begins."""
    text: str
    codes: tuple[str, ...]

    def recalled(self, reply: str) -> tuple[bool, ...]:
        return tuple(code in reply.replace(",", "") for code in self.codes)


def fresh_prompt(sentences: int) -> Prompt:
    """With that many sentences of filler."""
    rng = random.Random()
    lines = list(islice(_filler(rng), sentences))
    stamp = str(rng.randrange(10**11, 10**12))
    codes = [code for code in map(str, rng.sample(range(1000, 10_000), 20)) if code not in stamp][: len(_DEPTHS)]
    for (place, depth), code in zip(_DEPTHS.items(), codes, strict=True):
        lines.insert(round(depth * len(lines)), f"The code of the {place} is {code}.")
    return Prompt(stamp, "\n".join([f"{stamp} is the name of these notes on a town.", *lines, _QUESTION]), tuple(codes))


def _filler(rng: random.Random) -> Iterator[str]:
    while True:
        for words in zip(*(rng.sample(choices.split(), PARAGRAPH) for choices in _WORDS), strict=True):
            yield "The {} {} {} the {} near the {}.".format(*words)
