"""Keeps text from a model, a server or a file as text, in a terminal, a log and Markdown."""

import re

# Control codes other than tab and newline, Unicode's line and direction controls, and what XML forbids.
_INVISIBLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
# An underscore inside a word is no syntax, and people read our Markdown in a terminal too.
_ACTIVE_IN_PROSE = re.compile(r"[\\`*\[\]<>&|{}~#@!]|(?<![^\W_])_|_(?![^\W_])")
_ACTIVE_IN_CODE = re.compile(r"[^\w ,/-]|_|(?<=-)-")
# What is inert between backticks everywhere, a table's cell included.
_TAME = re.compile(r"[^`|<>&\\{}]+")


def visible(text: str) -> str:
    """`text` with its control codes spelled out."""
    return _INVISIBLE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def plain(text: str) -> str:
    """`text` with control codes made visible, and GitHub Actions' log commands defused."""
    return re.sub(r"(?m)^([^\S\n]*):(?=:)", r"\1: ", visible(text)).replace("##[", "## [")


def one_line(text: str) -> str:
    return plain(text.replace("\r\n", " ").replace("\n", " "))


def markdown_text(text: str) -> str:
    """One line that makes no markup, on GitHub or in MkDocs."""
    return _ACTIVE_IN_PROSE.sub(_reference, one_line(text))


def markdown_code(text: str) -> str:
    """The same as a code span, which makes no link, mention or emoji either."""
    text = one_line(text).strip()
    if not text or _TAME.fullmatch(text):
        return text and f"`{text}`"
    return f"<code>{_ACTIVE_IN_CODE.sub(_reference, text)}</code>"


def _reference(match: re.Match[str]) -> str:
    return f"&#{ord(match[0])};"
