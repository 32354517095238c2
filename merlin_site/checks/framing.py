"""Takes an answer out of the sentence around it, as "Bo and Di" out of "The knights are Bo and Di"."""

import re
from collections.abc import Iterator, Sequence

from merlin_site.checks import doubt
from merlin_site.checks.markup import folded

MAX_SENTENCE_CHARS = 500

_CONNECTIVE = re.compile(
    r"(?:(?:thus|so|therefore|hence|finally|only|in (?:conclusion|summary|short)),? )+", re.IGNORECASE
)
_LINK = re.compile(r" (?:is|are|was|were|(?:will|would|should|must) be)(?: as follows)?:? |: | = ")
_SINGULAR_PREDICATE = re.compile(r" (?:is|was) (?:the \w|(?:correct|right)$)")
_PLURAL_PREDICATE = re.compile(r" (?:are|were|have|will|would|should|must|can|cannot|do|don't|fail)\b")
_NEGATION = re.compile(r"(?:\b(?:not|no|never|neither|nor|none|cannot)|n't)\b(?: \w+)?")
# Words that add to an answer, or take from it.
_QUALIFIER = re.compile(
    r"[;?]|\b(?:and|but|plus|also|too|well|addition|besides|apart|along|except|exclud\w+|without|instead|rather"
    r"|other|others|another|some|among|one (?:\w+ )?(?:of|is)|example|until)\b"
)
_WORD = re.compile(r"(?P<governed>\b(?:of|for|in|at|on|from|to) (?:the )?)?(?P<word>\w[\w']*+)")


class Frame:
    """Judges the words around an answer. A word that looks like one of `keys` is taken for a rival answer."""

    def __init__(self, keys: Sequence[str], prompt: str, *, is_list: bool) -> None:
        self._key_words = {match["word"].casefold() for key in keys for match in _WORD.finditer(key)}
        self._shapes = {_shape(key) for key in keys} - {"word"}
        self._prompt, self._is_list = prompt, is_list

    def contents(self, sentence: str) -> Iterator[str]:
        """Each part of the sentence that the rest only introduces or describes."""
        if len(sentence) > MAX_SENTENCE_CHARS or sentence.endswith("?"):
            return
        lead = _CONNECTIVE.match(sentence)
        sentence = sentence[lead.end() if lead else 0 :].rstrip(".! ")
        sentence = doubt.after_denied_rival(sentence)
        yield sentence
        for link in _LINK.finditer(sentence):
            subject = sentence[: link.start()]
            if self._is_neutral(sentence[: link.end()]) and not self._holds_key(subject):
                yield sentence[link.end() :]
        for space in re.finditer(" ", sentence):
            rest = sentence[space.start() :]
            if self._is_predicate(rest) and self._is_neutral(rest) and not self._holds_key(rest):
                yield sentence[: space.start()]

    def only_introduces(self, sentence: str) -> bool:
        """Whether it is a sentence that gives no answer of its own, as "Here is what I found." gives none."""
        words = {match["word"].casefold() for match in _WORD.finditer(sentence)} - {"a", "i"}
        if len(words) < 3 or words & self._key_words:
            return False
        return self._is_neutral(re.sub(r"\b(?:and|other)\b", "", sentence))

    def _is_neutral(self, words: str) -> bool:
        """Whether they hold no hedge, no rival, and no negation but the question's own, as in "do not compile"."""
        plain = folded(words)
        if doubt.weakens(plain) or _QUALIFIER.search(plain):
            return False
        if "invalid" in plain and "invalid" not in folded(self._prompt):
            return False
        if any(negation not in folded(self._prompt) or " " not in negation for negation in _NEGATION.findall(plain)):
            return False
        return not any(map(self._is_rival, _WORD.finditer(words)))

    def _is_rival(self, match: re.Match[str]) -> bool:
        """The France of "the capital of France" is none, and nor is a word that has a capital for coming first."""
        word, shape = match["word"], _shape(match["word"])
        if match["governed"] or word.casefold() in self._key_words or word in ("a", "I"):
            return False
        is_first = match.start() == 0 and not match.string.startswith((" is ", " was "), match.end())
        return shape in self._shapes and not (shape == "name" and (is_first or word in ("It", "This", "That")))

    def _holds_key(self, words: str) -> bool:
        """Then they are a part of the answer, which must not be passed over."""
        return self._is_list and any(
            match["word"].casefold() in self._key_words and not match["governed"] and match["word"] != "a"
            for match in _WORD.finditer(words)
        )

    def _is_predicate(self, rest: str) -> bool:
        if "," in rest or rest.startswith(" through "):
            return False
        if not self._is_list:
            return _SINGULAR_PREDICATE.match(rest) is not None
        # After a list of names or numbers, any ordinary word starts the rest of the sentence.
        return _PLURAL_PREDICATE.match(rest) is not None or bool(self._shapes and re.match(r" [a-z]{3,} \w", rest))


def _shape(word: str) -> str:
    if any(map(str.isdigit, word)):
        return "code" if any(map(str.isalpha, word)) else "number"
    if "_" in word:
        return "code"
    if len(word) == 1:
        return "letter"
    return "name" if word[:1].isupper() and not word.isupper() else "word"
