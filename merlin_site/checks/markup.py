"""Sees through the Markdown, LaTeX and typography in which models wrap their answers."""

import re
import textwrap
import unicodedata
from itertools import chain, islice

from msgspec import Struct

from merlin_site.checks.python_source import tree_of

TYPOGRAPHY = str.maketrans("‘’ʼ“”„‐‑−", "'''\"\"\"---", "\u00ad\u200b\u2060\ufeff")
# The full-width comma parts two things, and never the thousands of one number.
_FULL_WIDTH = {code: chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)} | {ord("，"): ", "}
_SPACED_THOUSANDS = re.compile(r"(?<![\d.,])\d{1,3}(?:[\u00a0\u2009\u202f]\d{3})+(?!\d)")
# The star in a*b and the underscore in a_b are not emphasis.
_EMPHASIS = re.compile(r"`+|(?<![\w*])\*++(?! )|(?<![ *])\*++(?!\w)|(?<!\w)_++(?=[^\W_])|(?<=[^\W_])_++(?!\w)")
_OPENING_FENCE = re.compile(r"(?<![`~])(`{3,}+|~{3,}+)[ \t]*+([\w+#.-]*+)[^`]{0,200}$")
_ONE_LINE_FENCE = re.compile(r"```(?:(json|python|py|yaml|toml|csv)\b)?([^`].*)```", re.IGNORECASE)

_GROUP = r"\{((?:[^{}]|\{[^{}]{0,200}\}){0,300})\}"
_ROOT = re.compile(r"\\sqrt ?(?:\{([^{}]{1,100})\}|(\w))|\bsqrt\(([^()]{1,100})\)")
_FRACTION = re.compile(r"(\d?)\\[dt]?frac ?\{([^{}]{1,100})\} ?\{([^{}]{1,100})\}")
_LATEX = (
    (r"\{,\}|,\\!|(?<=\d)\\,(?=\d{3})", ","),
    (r"\\(?:boxed|fbox|text(?:bf|it|rm|tt)?|math(?:bf|it|rm|tt)|mbox|operatorname) ?" + _GROUP, r"\1"),
    (r"(?<=\d)(?=\\[dt]?frac)", " "),
    (r"\\[dt]?frac ?(?:\{ ?([^{}]{1,50}?) ?\}|(\d)) ?(?:\{ ?([^{}]{1,50}?) ?\}|(\d))", r"\1\2/\3\4"),
    (r"\^ ?(?:\{\\circ\}|\\circ)", "°"),
    (r"\^\{([^{}]{1,20})\}", r"^\1"),
    (r"\\[()\[\]!]|\\(?:left|right|displaystyle)\b|\$\$", ""),
    (r"(?<!\\)\$([^$\n]{1,200}(?:\\\$[^$\n]{0,200})?)(?<![\\ ])\$(?!\d)", r"\1"),
    (r"\\[,;: ]|\\q?quad\b", " "),
    (r"\\([$%&#_{}])", r"\1"),
    (r"\\(?:times|cdot)\b", "×"),
    (r"\\approx\b", "≈"),
    (r"\\(?:to|rightarrow)\b", "→"),
    (r"\\(log|ln)\b", r"\1"),
)


class Block(Struct, frozen=True):
    """A fenced block, and the lines that it spans, fences included."""

    language: str
    text: str
    lines: range


def folded(text: str) -> str:
    """Text without the differences that a reader passes over: case, typography and runs of white space."""
    return " ".join(unicodedata.normalize("NFC", text).translate(TYPOGRAPHY).casefold().split())


def as_read(text: str) -> str:
    """Folded, without its Markdown and LaTeX, and with its letters and numbers as ASCII has them."""
    text = _SPACED_THOUSANDS.sub(lambda number: ",".join(number[0].split()), text.translate(_FULL_WIDTH))
    return folded(without_emphasis(without_latex(text)))


def without_emphasis(text: str) -> str:
    return _EMPHASIS.sub("", text)


def without_latex(text: str) -> str:
    if "\\" not in text and "$" not in text and "{" not in text:
        return text
    for pattern, plain in (_LATEX[1], *_LATEX):  # Wrappers twice, for \boxed{\text{...}}.
        text = re.sub(pattern, plain, text)
    return text


def plain_maths(text: str) -> str:
    r"""Fractions, roots and pi in one notation, so that \dfrac{\sqrt7}{2} reads as √7/2."""
    text = re.sub(r" ?\\pi(?![a-z]) ?", "π", text)
    text = re.sub(r"\^\{(\w{1,20})\}", r"^\1", text)
    for _ in range(3):  # They nest.
        text = _ROOT.sub(lambda root: "√" + _bracketed(root[1] or root[2] or root[3]), text)
        text = _FRACTION.sub(_as_division, text)
    return text


def _as_division(fraction: re.Match[str]) -> str:
    whole = f"{fraction[1]} " if fraction[1] else ""
    under = fraction[3].strip()
    if not re.fullmatch(r"√?(?:[\d.]++|\w)", under):  # 1/2x would be read as a half of x.
        under = f"({under})"
    return f"{whole}{_bracketed(fraction[2])}/{under}"


def _bracketed(term: str) -> str:
    term = term.strip()
    return term if re.fullmatch(r"-?[\w.√]+", term) else f"({term})"


def fenced_blocks(text: str) -> list[Block]:
    """In order. A block may be indented, open after some words, or be left open at the end."""
    lines, blocks, at = text.split("\n"), [], 0
    while at < len(lines):
        if whole := _ONE_LINE_FENCE.fullmatch(lines[at].strip()):
            blocks.append(Block((whole[1] or "").lower(), whole[2].strip(), range(at, at + 1)))
        elif (opening := _OPENING_FENCE.search(lines[at])) and opening[1] not in lines[at][: opening.start()]:
            indent = _indent(lines[at])
            end = _closing_line(lines, at + 1, opening[1], indent)
            last = lines[end].rstrip().rstrip(opening[1][0]) if end < len(lines) else ""
            body = "\n".join([*lines[at + 1 : end], last]).rstrip()
            blocks.append(Block(opening[2].lower(), textwrap.dedent(body) if indent else body, range(at, end + 1)))
            at = end
        at += 1
    return blocks


def _closing_line(lines: list[str], start: int, fence: str, indent: int) -> int:
    """A fence inside a triple-quoted string closes nothing, if a later one leaves the block as valid Python."""
    ends = chain((n for n in range(start, len(lines)) if _closes(lines[n], fence, indent)), [len(lines)])
    first = next(ends)
    body = "\n".join(lines[start:first])
    if all(body.count(quote * 3) % 2 == 0 for quote in "'\""):
        return first
    candidates = (first, *islice(ends, 10))
    return next((end for end in candidates if tree_of(textwrap.dedent("\n".join(lines[start:end])))), first)


def _closes(line: str, fence: str, indent: int) -> bool:
    """A fence that is indented further belongs to the block, as in a docstring."""
    if line.strip().strip(fence[0]):
        return line.rstrip().endswith(fence) and line.count(fence) == 1
    return fence in line and _indent(line) < indent + 4


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
