"""Makes a run of tests prove that it finished, by a random word that the answer cannot know beforehand."""

import re
import secrets
from collections.abc import Collection
from pathlib import PurePosixPath

from merlin_site.checks import guards, patterns
from merlin_site.system.trees import File, Tree, laid_over

# By the ending of their tests' files. Documentation tests have no source that a guard could go in.
_RUNNERS = {
    "py": r"\bpytest\b(?!.*--doctest)|-m unittest\b|\bunittest\.main\b",
    "rs": r"\bcargo (?:[+-]\S+ )*test\b(?!.*--doc)|\brustc\b.* --test\b",
    "js": r"\bnode\b.* --test(?![\w-])",
    "go": r"\bgo test\b",
}
_REPORT = r"(?m)\b[1-9]\d* passed|^Ran [1-9]|^\S pass [1-9]|^ok\s"
# No guard sees these: pytest's error in a fixture, and a Rust test that returns an error.
_REPORTS_OF_FAILURE = {
    r"\bpytest\b": r"(?m)^=* ?(?:\d+ [a-z ]+, )*[1-9]\d* errors?(?:, \d+ [a-z ]+)* in \d+\.\d+s",
    _RUNNERS["rs"]: r"(?m)^test result: FAILED",
}
# A statement that prints a text as it stands, to no file or pipe.
_PRINT = re.compile(
    r"""(?m)(?<!\$\()\b(?:print|println!|Println|puts|console\.log|echo)[ (]["']?([^\n"'|<>();$-][^\n"'|<>;&]*)"""
    r"""(?=["')} ]*(?:$|;|#|//|&&|\|\|))"""
)
_STAGED = ".merlin-guards"


def runners(script: str) -> list[str]:
    return [language for language, runner in _RUNNERS.items() if re.search(runner, script)]


class Proof:
    """`command` and `files` are what to run. `hidden` and `visible` are the tests, which the answer did not write."""

    def __init__(
        self,
        run: str,
        script: str,
        files: Tree,
        *,
        pattern: str | None,
        hidden: Collection[str],
        visible: Collection[str],
        changed: Collection[str],
    ) -> None:
        self._marks = guards.Marks(f"/tmp/merlin-{secrets.token_hex(6)}", secrets.token_hex(6))
        self._script, self._pattern, self._changed = script, pattern, sorted(changed)
        self._given = files
        tests_text = "\n".join(files[path].text or "" for path in (*hidden, *visible))
        self._has_todo = re.search(r"\btodo[(:]", tests_text) is not None
        self._wanted: list[str] = []
        guarded: dict[str, str] = {}
        for language in runners(script):
            # Rust keeps tests beside the code, so with no hidden ones those are the ones that run.
            others = [path for path in files if "vendor" not in path.split("/")] if language == "rs" else visible
            if tests := self._tests(language, hidden) or self._tests(language, others):
                guarded |= tests
                self._wanted.append(PurePosixPath(self._marks.passed(language)).name)
        named = (path for path in (*hidden, *visible) if path not in guarded and _is_named(path, script))
        guarded |= {path: self._program(path, self._signed(text)) for path in named if (text := files[path].text)}
        guarded |= {f"{_STAGED}/{name}": text for name, text in self._marks.guard_files().items()}
        written = {
            path: File(text.encode(), path in files and files[path].executable) for path, text in guarded.items()
        }
        self.files = laid_over(files, written)
        folder, word = self._marks.folder, self._marks.word
        ending = f"ls {folder}/marks | sed s/^/{word[:6]}:/; rm -rf {folder}"
        self.command = f"mv {_STAGED} {folder}; trap '{ending}' EXIT; ( {self._signed(run)}\n)"

    def cleaned(self, output: str) -> str:
        """As if there had been no guards."""
        folder, word = self._marks
        output = re.sub(rf"{word[:6]}:\S+\n|{word}\.\d+\.", "", output).replace(folder, "/tmp/merlin")
        return re.sub(
            r'exec\(__import__.*"genuine"\]; (?:_(?:watch|guard).*?\); )?|(?:require\(|import )\S+guard\.cjs"\)?; ',
            "",
            output,
        )

    def shortfall(self, output: str) -> str | None:
        """What a run that ended with status 0 has failed to show."""
        word = self._marks.word
        left_open = re.search(rf"{word[:6]}:(?!{word})", output)
        # After a quote, the word is in a line of source that a traceback shows.
        if left_open or not all(re.search(rf"""(?<!["']){re.escape(sign)}""", output) for sign in self._wanted):
            return "its tests did not run to their end"
        for runner, report in _REPORTS_OF_FAILURE.items():
            if re.search(runner, self._script) and re.search(report, output):
                return "its test runner reported a failure"
        # Node passes over a failure in such a test, and a hook of the answer's can mark them all.
        if not self._has_todo and "js" in runners(self._script) and re.search(r"(?m)^\S todo [1-9]", output):
            return "the answer marked its tests as todo"
        if not self._wanted and not self._pattern and runners(self._script) and not re.search(_REPORT, output):
            return "it reported no test that passed"
        return None

    def _tests(self, language: str, paths: Collection[str]) -> dict[str, str]:
        """Those of the files that hold tests in this language, guarded."""
        texts = {path: self._given[path].text or "" for path in paths}
        guarded = {path: self._test(language, path, text) for path, text in texts.items()}
        return {path: text for path, text in guarded.items() if text != texts[path]}

    def _test(self, language: str, path: str, text: str) -> str:
        name = PurePosixPath(path).name
        if language == "py" and name.endswith(".py") and re.search(r"(?m)^\s*(?:async )?def test", text):
            if re.match(r"test|.*_test\.py", name) or _is_named(path, self._script):
                return guards.python(text, self._marks, [path for path in self._changed if path.endswith(".py")])
        elif language == "rs" and name.endswith(".rs"):
            guarded = guards.rust(path, text, self._marks)
            answers = "\n".join(self._given[path].text or "" for path in self._changed)
            if guarded != text and re.search(r"macro_rules\s*!\s*(?:r#)?assert|\bas assert", answers):
                return re.sub(r"(?<![\w:])assert(?:_eq|_ne)?!", r"::std::\g<0>", guarded)
            return guarded
        elif language == "go" and name.endswith("_test.go"):
            return guards.go(path, text, self._marks)
        elif language == "js" and re.search(r"\.[cm]?[jt]s$", name):
            return guards.node(text, self._marks)
        return text

    def _program(self, path: str, text: str) -> str:
        """A script that the command starts, as in `python check.py`. Any other file may be data, and is left alone."""
        start = re.search(rf"\b(python|node)[\d.]* (?:-\S+ )*(?:\./)?{re.escape(path)}", self._script)
        if not start:
            return text
        return guards.python(text, self._marks, None) if start[1] == "python" else guards.node(text, self._marks)

    def _signed(self, text: str) -> str:
        """With the word at the start of each line that it prints to meet the pattern."""
        sign, pattern = f"{self._marks.word}.{len(self._wanted)}.", self._pattern

        def signed(line: re.Match[str]) -> str:
            if pattern is None or patterns.search(pattern, line[1]) is None:
                return line[0]
            return text[line.start() : line.start(1)] + sign + text[line.start(1) : line.end()]

        if (result := _PRINT.sub(signed, text)) != text:
            self._wanted.append(sign)
        return result


def _is_named(path: str, script: str) -> bool:
    """As a path, or as a module."""
    module = path.removesuffix(".py").replace("/", ".")
    return re.search(rf"(?<![\w-])(?:{re.escape(path)}|{re.escape(module)})(?![\w-])", script) is not None
