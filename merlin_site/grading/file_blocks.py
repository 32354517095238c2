"""Reads the files that a reply writes out whole, each in a fenced block."""

import re
from collections.abc import Collection
from pathlib import PurePosixPath

from merlin_site.checks.markup import Block, fenced_blocks
from merlin_site.suites.workspace import named_in
from merlin_site.system.trees import Tree

_WORD = re.compile(r"[\w./@+-]*[A-Za-z](?:[\w./@+-]{0,250}\w)?")
_BESIDE_A_PATH = ("file", "filename", "path", "in", "the", "new", "updated", "modified", "corrected", "fixed")
_COMMENT = r"(?:#|//|/\*|<!--|--)"
_DELETION = re.compile(r"\W*+delete\b(.*)", re.IGNORECASE)
_SHELLS = ("sh", "bash", "shell", "zsh", "console")
_DIFF_LINE = re.compile(r"@@ .*@@|(?:\+\+\+|<{7}) \S")
_GAP = re.compile(
    rf"^(?:{_COMMENT}[ (\[]*)?(?:\.\.\.|…)(?![\w(\[{{])"
    rf"|{_COMMENT}.*(?:rest of (?:the |your )?(?:code|file|function|class|script)"
    r"|(?:existing|other|previous) (?:code|functions|methods)|remains? (?:the same|unchanged))",
    re.IGNORECASE,
)
_DEFINITION = re.compile(
    r"\A#!|^module\.exports|^[ \t]*+(?:(?:pub\S*|export|default|async) )*+"
    r"(?:fn|def|func|function|class|struct|enum|trait|mod) (\w+)|^(?:export )?(?:const|let) (\w+)|^([A-Z_]+) =",
    re.MULTILINE,
)
_SMALLEST_SHARE = 0.6


class FileBlocks:
    """A path counts wherever it stands alone. A block without one is for the one shown file that it resembles."""

    def __init__(self, reply: str, files: Tree, shown: Collection[str], task: str, *, cut_short: bool) -> None:
        self._files, self._shown, self._task = files, shown, task
        self._lines = re.split(r"\r\n?|\n", reply)  # `splitlines` would also break a line at a form feed or U+2028.
        blocks = fenced_blocks("\n".join(self._lines))
        fenced = {number for block in blocks for number in block.lines}
        self._prose = ["" if number in fenced else line[:500] for number, line in enumerate(self._lines)]
        deletions = (self._alone(found[1]) for line in self._prose if (found := _DELETION.match(line)))
        self.deleted = {path for path in deletions if path and path in files}
        self.written: dict[str, str] = {}
        self.refused: dict[str, str] = {}
        """Why the block for a path was not taken."""
        for block in blocks:
            path, text = self._placed(block)
            if path is None or (path in files and text.strip() == self._text(path).strip()):
                self.deleted.discard(path or "")
            elif cut_short and block.lines.stop > len(self._lines):
                self.refused[path] = "your reply was cut off"
            elif fault := self._fault(path, text, block.language):
                self.refused[path] = fault
            else:
                self.written[path] = text
        self.deleted -= {*self.written, *self.refused}
        self.refused = {path: fault for path, fault in self.refused.items() if path not in self.written}

    def _text(self, path: str) -> str:
        return (self._files[path].text or "") if path in self._files else ""

    def _placed(self, block: Block) -> tuple[str | None, str]:
        """The block's path, and the file's text."""
        before, *_, info = re.split(r"```+|~~~+", self._lines[block.lines.start], maxsplit=1)
        earlier = (self._prose[number] for number in range(block.lines.start - 1, -1, -1)[:3])
        above = before.strip() or next((line for line in earlier if line.strip()), "")
        text = f"{block.text}\n" if block.text else ""
        first, _, rest = text.partition("\n")
        label = first.removeprefix("--- a/")  # In the header of a diff, that is no folder.
        inside = self._alone(label) if re.match(_COMMENT, first) or first in self._files else None
        if inside and not self._text(inside).startswith(first):
            text = rest.lstrip("\n")
        in_fence = next(filter(None, map(self._path, _WORD.findall(info))), None)
        return in_fence or self._alone(above, block.language) or inside or self._meant(text, above), text

    def _alone(self, label: str, language: str = "") -> str | None:
        """The path that is all that a line says, whatever its Markdown."""
        if (bare := label.strip(" *`#:")) in self._files:
            return bare
        words = [word for word in _WORD.findall(label[:500]) if word.lower() not in _BESIDE_A_PATH]
        return self._path(words[0], language) if len(words) == 1 else None

    def _path(self, word: str, language: str = "") -> str | None:
        """A new file's name must be told from code, such as Math.ceil."""
        word = word.removeprefix("/workspace/").removeprefix("./")
        known = [word] if word in self._files else [path for path in self._files if path.endswith(f"/{word}")]
        if len(known) == 1:
            return known[0]
        endings = {f".{language}", ".md", ".txt", *(PurePosixPath(path).suffix for path in self._files)}
        is_likely = "/" in word or word in self._task or PurePosixPath(word).suffix in endings
        return word if is_likely and re.search(r"\.\w|\wfile$", word) else None

    def _meant(self, text: str, sentence: str) -> str | None:
        named = named_in(sentence, self._files)
        new = [path for word in re.findall(r"`([\w./-]+)`", sentence) if (path := self._path(word))]
        if len(new) == 1 and not named:
            return new[0]
        alike = [path for path in self._shown if path in self._files and _resembles(text, self._text(path))]
        chosen = alike if len(alike) == 1 else [path for path in alike if path in named]
        return chosen[0] if len(chosen) == 1 else None

    def _fault(self, path: str, text: str, language: str) -> str | None:
        old = self._text(path)
        is_script = text.startswith("#!") or PurePosixPath(path).suffix in ("", ".sh", ".bash", ".zsh")
        if language in _SHELLS and not is_script:
            return "that block is a shell command"
        if path not in self._files:
            is_example = path in self.written and _is_fragment(text, self.written[path])
            return "that block is an example of its use" if is_example else None
        if path not in self._shown:
            return "you had not seen it"
        kept = _lines(old)
        added = _lines(text) - kept
        marks_old_line = any(line[0] == "-" and line[1:].strip() in kept for line in added)
        if language in ("diff", "patch") or any(map(_DIFF_LINE.match, added)):
            return "that block is a diff"
        if marks_old_line and any(line[0] == "+" for line in added):
            return "that block is a diff"
        if any(_GAP.search(line[:200]) for line in added):
            return "that block leaves out a part of it"
        if path not in self.deleted and _is_fragment(text, old):
            return f'that block lacks a part of it (if that part is to go, add the line "Delete: {path}")'
        return None


def _lines(text: str) -> set[str]:
    return {line.strip() for line in text.split("\n")} - {""}


def _definitions(text: str) -> set[str]:
    return {found[found.lastindex or 0] for found in _DEFINITION.finditer(text)}


def _resembles(text: str, old: str) -> bool:
    shared = (_definitions(text) & _definitions(old)) - {"#!", "module.exports", "main"}
    return bool(shared) or 0 < len(_lines(old)) <= 2 * len(_lines(old) & _lines(text))


def _is_fragment(text: str, old: str) -> bool:
    """An excerpt defines less than the file did, and an example calls what it does not define. A rename is neither."""
    was, now = _definitions(old), _definitions(text)
    if was - {"#!"}:
        return len(now) < len(was) or any(re.search(rf"\b{name}\(", text) for name in was - now)
    return bool(was - now) or len("".join(text.split())) < _SMALLEST_SHARE * len("".join(old.split()))
