"""Finds the answer that a reply finally gives."""

import re
from itertools import takewhile

from msgspec import Struct

from merlin_site.checks import doubt

MAX_LINE_CHARS = 20_000

_LEAD = (
    r"(?:(?:so|thus|therefore|hence|and|the|my|our|final|correct|corrected|revised|short|numeric|numerical),? ){0,4}"
)
_START = r"(?:^[^\w\n]{0,12}?(?:\d{1,2}[.)] )?|(?<=[.!?,;:)*] )|(?<=[→>] )|(?<=[。，]))"
_IN_OTHER_LANGUAGES = (
    r"antwort|antwoord|svar|vastaus|réponse|respuesta|resposta|risposta|răspuns|odpowiedź|odpověď|válasz|ответ"
    r"|відповідь|απάντηση|cevap|yanıt|jawaban|jibu|đáp án|الإجابة|الجواب|उत्तर|উত্তর|คำตอบ|答案|答え|回答|答|정답|답변|답"
)
_ANSWER = (
    r"(?:answer|(?:(?:die|la|endgültige|finale|richtige|окончательный|최종) |最终|最終|正确){0,2}"
    rf"(?:{_IN_OTHER_LANGUAGES})(?: finale?| correct[ae])?(?: ist| es| est|是|は)?)"
)
# GSM8K marks its answer so. With words after the number, the line is a heading.
_HASHES = r"^(?P<hashes>####) ?(?=[-$€£]{0,2}\d(?:[\d,./]{0,40}\d)?%?[ \t]*+$)"
_MAY_HAVE_LABEL = re.compile(rf"answer|####|{_IN_OTHER_LANGUAGES}")
_LABEL = re.compile(
    rf"{_START}(?P<open>[*_`]{{0,3}}+)(?P<tex>\\text(?:bf)?\{{)?{_LEAD}(?P<inner>[*_]{{0,3}}+){_ANSWER}"
    r"(?:(?: is)?(?P<shut>[*_]{0,3}+)(?: is)?\}? ?[:：=]|(?P<heading>[*_]{0,3}+)[ \t]*+$)"
    rf"|{_HASHES}",
    re.IGNORECASE | re.MULTILINE,
)
_PHRASE = re.compile(r"\b(?:the|my) (?:final |correct )?answer is ", re.IGNORECASE)
_SENTENCE_END = re.compile(r"(?<=[.!?])[*_]{0,3} ++(?=[*_]{0,3}[A-Z])|\n")
_CONCLUSION = re.compile(
    r"\W{0,3}(?:thus|so|therefore|hence|in (?:conclusion|summary|short)|the (?:result|final|correct))\b", re.IGNORECASE
)
_FAREWELL = re.compile(r"\s*+(?:I hope|Hope (?:this|that)|Let me know|Feel free|If you (?:have|need))\b")
_INNER_LABEL = re.compile(r"\A(\\text(?:bf)?\{ ?)?(?:the )?(?:final )?answer(?::| is )\s*+", re.IGNORECASE)
_FILLED_BOX = re.compile(r"\\boxed ?\{(?![\s.…\\]*+\})")
_TAGGED = re.compile(r"<answer>([^<]*+)</answer>", re.IGNORECASE)
_FILLER = re.compile(r"[\s*_$}]*+|\s*+(?:\\[\[\]]|(?:```|~~~)\w*+)\s*+")
_WRAPPED = re.compile(r"(\*{1,3}|`{1,3})(.+?)\1\.?")
_LIST_ITEM = re.compile(r"\s*+(?:[-*•]|\d{1,3}[.)]) ++")


class Statement(Struct, frozen=True):
    """What a reply offers as its answer, and where in the reply that ends."""

    text: str
    end: int


def labelled(text: str) -> Statement | None:
    """What follows the last `Answer:`, on that line or else below it."""
    labels = list(_LABEL.finditer(text)) if _MAY_HAVE_LABEL.search(text.lower()) else []
    if len([label for label in labels if label["hashes"]]) > 1:  # Then they number the steps.
        labels = [label for label in labels if not label["hashes"]]
    if labels and _is_a_word(text, labels):
        labels.pop()
    if not labels:
        return None
    label = labels[-1]
    line, *below = text[label.end() :].split("\n")
    end = label.end() + len(line)
    said = _without_label_markup(label, line)
    below = [line.strip() for line in below if not _FILLER.fullmatch(line)]
    if _FILLER.fullmatch(said) and below:
        taken = list(takewhile(_LIST_ITEM.match, below)) or below[:1]
        said = _joined(taken) if _LIST_ITEM.match(taken[0]) else taken[0]
        end, below = text.find(taken[-1], end) + len(taken[-1]), below[len(taken) :]
    if below and re.match(r"\W{0,3}or\b", below[0], re.IGNORECASE):
        said += " " + below[0]
    earlier = labels[-2] if len(labels) > 1 else None
    if earlier and re.search(r"\bor\W{0,5}\Z", before := text[earlier.end() : label.start()], re.IGNORECASE):
        said = f"{' '.join(before.split())} {said}"
    return Statement(_unwrapped(said), end)


def _is_a_word(text: str, labels: list[re.Match[str]]) -> bool:
    """Whether what looks like a last heading is itself the answer, as in "Answer: réponse"."""
    last, below = labels[-1], text[labels[-1].end() :].split(maxsplit=3)
    follows_a_label = len(labels) > 1 and not text[labels[-2].end() : last.start()].strip(" *_")
    is_explained = follows_a_label and " " not in last[0].strip() and len(below) >= 3
    return last["heading"] is not None and (is_explained or not below)


def boxed(text: str) -> Statement | None:
    r"""The last `\boxed{}` that is not empty, with the rest of its line if that offers an alternative."""
    start = max((box.start() for box in _FILLED_BOX.finditer(text)), default=-1)
    if start < 0:
        return None
    depth, end = 0, len(text)
    for brace in re.compile("[{}]").finditer(text, start):
        depth += 1 if brace[0] == "{" else -1
        if depth == 0:
            end = brace.end()
            break
    before, after = text[max(start - 200, 0) : start], text[end:].partition("\n")[0]
    other = re.search(
        r"\\boxed\{[^\n]*\}[\s$\\()\[\]]*(?:,|(?:\\text\{ ?)?(?:or|and)\b[\w ]{0,12}\}?)[\s$\\()\[\]]*\Z", before
    )
    if other or re.match(r"[\s$\\()\[\],]*+(?:text\{ ?)?(?:\w+ )?or\b", after):
        return Statement((other[0] if other else "") + text[start:end] + after, end)
    said = text[text.index("{", start) + 1 : end].removesuffix("}").strip()
    return Statement(re.sub(r"\A- ", "-", said), end)  # In a formula it is a sign, and elsewhere it may be a dash.


def marked(text: str, prompt: str) -> Statement | None:
    """The last label, box or tag; else, or if it corrects that, a closing "the answer is"."""
    line, box = labelled(text), boxed(text)
    found = line if line and (not box or (line.end > box.end and "\\boxed" not in line.text)) else box
    if not found and (tags := list(_TAGGED.finditer(text))):
        found = Statement(_unwrapped(tags[-1][1]), tags[-1].end())
    if not found:
        return _closing(text)
    rest = doubt.about_the_answer(found.text, text[found.end :], prompt)
    if (later := _closing(rest)) and doubt.corrects(rest, later.text):
        return Statement(later.text, len(text))
    if (replacement := doubt.replacement(rest[-MAX_LINE_CHARS:])) is not None:
        said = _SENTENCE_END.split(replacement)[0]
        if not doubt.confirms(said):
            return Statement(_unwrapped(said), len(text))
    said, relabelled = _INNER_LABEL.subn(r"\1", found.text)
    return Statement(_unwrapped(said), found.end) if relabelled else found


def _closing(text: str) -> Statement | None:
    """What follows "the answer is", if the text ends with that sentence."""
    last = text.rstrip().rpartition("\n")[2]
    phrases = list(_PHRASE.finditer(last))
    if not phrases or re.search(r"[.!?] +\w", said := last[phrases[-1].end() :]):
        return None
    return Statement(_unwrapped(last[phrases[0].end() :] if doubt.hedges(last) else said), len(text))


def _announced(text: str) -> str | None:
    """What follows a lone "the answer is", where the sentences after it cast no doubt on it."""
    phrases = list(_PHRASE.finditer(text))
    if len(phrases) != 1 or len(text) > MAX_LINE_CHARS:
        return None
    before, rest = _SENTENCE_END.split(text[: phrases[0].start()])[-1], text[phrases[0].end() :]
    said, *later = _SENTENCE_END.split(rest)
    contested = any(_CONCLUSION.match(sentence) or doubt.objects(sentence) for sentence in later)
    return None if contested or doubt.supposes(before) or doubt.contests(rest) else _unwrapped(said)


def conclusion(text: str) -> str | None:
    """The last sentence of a reply that marks no answer, if it reads as a conclusion, with what a colon leads to."""
    lines = content_lines(text[-MAX_LINE_CHARS:])
    lead = next((at for at in reversed(range(len(lines) - 1)) if lines[at].rstrip("* ").endswith(":")), None)
    if lead is not None and (below := lone_answer(lines[lead + 1 :])):
        sentence = _SENTENCE_END.split(lines[lead])[-1]
        if _CONCLUSION.match(sentence):
            return f"{sentence} {below}"
    sentence = _SENTENCE_END.split(lines[-1])[-1] if lines else ""
    return sentence if _CONCLUSION.match(sentence) or re.search(r"^The .* (?:is|are) \*\*", sentence) else None


def content_lines(text: str) -> list[str]:
    """Without blank lines, fences and farewells."""
    return [line.strip() for line in text.split("\n") if not _FILLER.fullmatch(line) and not _FAREWELL.match(line)]


def lone_answer(lines: list[str]) -> str | None:
    """The text of one line, or of one list."""
    if lines and all(map(_LIST_ITEM.match, lines)):
        return _joined(lines)
    return _unwrapped(lines[0]) if len(lines) == 1 else None


def _joined(items: list[str]) -> str:
    return ", ".join(_LIST_ITEM.sub("", item, count=1) for item in items)


def final_text(text: str, prompt: str) -> str | None:
    if statement := marked(text, prompt):
        return statement.text
    if announced := _announced(text):
        return announced
    lines = [line for line in text.split("\n") if not _FILLER.fullmatch(line)]
    return _unwrapped(lines[0]) if len(lines) == 1 else None


def _without_label_markup(label: re.Match[str], line: str) -> str:
    """Emphasis that opens before the label closes after it, or else at the end of the line."""
    opened = label["open"] or label["inner"]
    line = line.strip()
    if label["tex"]:
        return (line if "}" in label[0] else line.replace("}", "", 1)).strip()
    if label[0].startswith(('"', "“")) and not line.startswith(('"', "“")):
        return re.sub(r'["”]\.?\Z', "", line)
    if not opened or label["shut"] or label["heading"]:
        return line
    return (line.removeprefix(opened) if line.startswith(opened) else "".join(line.rsplit(opened, 1))).strip()


def _unwrapped(text: str) -> str:
    text = text.strip()
    while len(text) <= MAX_LINE_CHARS and (match := _WRAPPED.fullmatch(text)) and match[1] not in match[2]:
        text = match[2].strip()
        if "`" in match[1]:
            break
    return text
