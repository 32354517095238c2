"""The pages behind the scores: each test's newest conversation and verdicts, within a fixed size."""

import json
import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from merlin_site.chat.messages import Message, ToolCall
from merlin_site.reports.templating import page_name
from merlin_site.results.archive import Observation
from merlin_site.results.records import GRADED, Row
from merlin_site.scores.pooling import TestScore
from merlin_site.site.content import Content
from merlin_site.site.hiding import public_file
from merlin_site.site.plain_pages import PlainPage
from merlin_site.suites.records import Tool
from merlin_site.suites.workspace import edits_in_blocks

PAGE_TESTS = 100
MAX_TESTS = 15_000
MAX_CHARACTERS = 20_000_000
MAX_TEST_CHARACTERS = 40_000
MAX_RAW_BYTES = 25_000_000


class Excerpt:
    """A row, with as much of its text as a page has room for."""

    def __init__(self, seen: Observation, row: Row, characters: int) -> None:
        self.seen, self.row = seen, row
        self.messages = row.transcript or ((Message(role="assistant", content=row.reply),) if row.reply else ())
        texts = [text for m in self.messages for text in (m.content, m.thinking, *map(self.arguments, m.tool_calls))]
        texts += [message.change.diff for message in self.messages if message.change]
        texts += [row.error or "", *(text for check in row.checks for text in (check.summary, check.extracted or ""))]
        self._longest = max(200, fair_share(map(len, texts), characters))

    def clip(self, text: str) -> str:
        """A text that is too long loses its middle."""
        cut, half = len(text) - self._longest, self._longest // 2
        if cut <= 0:
            return text
        return f"{text[:half]}\n[… {cut:,} characters left out: see the raw JSON …]\n{text[half + cut :]}"

    @staticmethod
    def arguments(call: ToolCall) -> str:
        """One to a line. A text of several lines, such as a file, is set below its name as it was written."""
        if isinstance(call.arguments, str):
            return call.arguments
        lines = []
        for name, value in call.arguments.items():
            if isinstance(value, str) and "\n" in value:
                lines += [f"{name}:", textwrap.indent(value.removesuffix("\n"), "  ")]
            else:
                lines.append(f"{name}: {json.dumps(value, ensure_ascii=False)}")
        return "\n".join(lines) or "{}"


class Answer(NamedTuple):
    score: TestScore
    newest: Excerpt
    failure: Excerpt | None
    """The newest answer that did not pass, if the newest of all did."""
    tools: tuple[Tool, ...]
    """Those that the model was offered, if the test still asks the same."""
    statuses: Counter[str]
    """Of all the answers behind the score."""


def excerpts(content: Content, observations: Iterable[Observation], characters: int) -> dict[int, Excerpt]:
    """By the id of each observation. Each file is read once."""
    by_file = sorted(observations, key=lambda seen: (seen.path, seen.regrade or ""))
    rows = zip(by_file, content.archive.rows(by_file), strict=True)
    return {id(seen): Excerpt(seen, row, characters) for seen, row in rows}


def fair_share(sizes: Iterable[int], budget: int) -> int:
    """The largest cap that keeps the capped sizes within `budget`, so that only the largest are cut."""
    ordered, left = sorted(sizes), budget
    for index, size in enumerate(ordered):
        if size > (share := left // (len(ordered) - index)):
            return share
        left -= size
    return budget


class DrillDown:
    def __init__(self, content: Content) -> None:
        self._content = content
        asked = {
            (name, suite): [test for test in tests if (suite, test) in pool.tests]
            for name, pool in content.pools.items()
            for suite, tests in pool.expected.items()
        }
        cap = fair_share(map(len, asked.values()), MAX_TESTS)
        self._asked = {key: len(tests) for key, tests in asked.items()}
        self._shown = {key: {test: index for index, test in enumerate(tests[:cap])} for key, tests in asked.items()}
        shown = sum(map(len, self._shown.values()))
        self._characters = min(MAX_TEST_CHARACTERS, MAX_CHARACTERS // max(1, shown))
        newest = (_newest(score) for key in self._shown for score in self._scores(*key))
        self._paths = {seen.key: seen.path for seen in newest}
        self._newest_files = set(self._paths.values())
        self._raw = self._choose_raw()

    def link(self, provider: str, suite: str, test: str = "") -> str:
        """From the site's root. A test past the limit leads to the page that says how to see it."""
        if (index := self._shown[provider, suite].get(test)) is None:
            return _path(provider, suite, 0)
        return f"{_path(provider, suite, index // PAGE_TESTS)}#test-{page_name(test)}"

    def link_of_run(self, rows: Sequence[Observation]) -> str | None:
        """From a run's page: to one provider's answers to a suite while the site shows them all, else to their file."""
        provider, suite = rows[0].result.provider, rows[0].result.suite
        if all(seen.path not in self._newest_files for seen in rows):
            return self.raw_link(rows[0].path)
        listed = {seen.row.name for seen in rows} & self._shown.get((provider, suite), {}).keys()
        shown = [seen.row.name for seen in rows if self._paths.get(seen.key) == seen.path]
        if not shown or listed - set(shown):
            return self.raw_link(rows[0].path)
        is_whole = len(listed) == len(self._shown[provider, suite])
        return f"../{self.link(provider, suite, '' if is_whole else shown[0])}"

    def raw_link(self, path: str) -> str | None:
        """From a drill-down page: to the site's copy of a file of the archive, else to git."""
        return f"../raw/{quote(path)}" if path in self._raw else self._content.in_git(path)

    def copy_raw(self, site: Path) -> None:
        for path in self._raw:
            (site / "raw" / path).parent.mkdir(parents=True, exist_ok=True)
            (site / "raw" / path).write_bytes(public_file(self._content.archive.stored_bytes(path)))

    def pages(self) -> Iterator[PlainPage]:
        for (provider, suite), shown in self._shown.items():
            answers = self._answers(provider, suite)
            starts = range(0, max(1, len(answers)), PAGE_TESTS)
            for number, start in enumerate(starts):
                body = self._content.render(
                    "answers.html.j2",
                    drilldown=self,
                    provider=provider,
                    suite=suite,
                    answers=answers[start : start + PAGE_TESTS],
                    pages=[f"../{_path(provider, suite, other)}" for other in range(len(starts))],
                    number=number,
                    left_out=self._asked[provider, suite] - len(shown),
                    command=self._content.command(provider, [suite]),
                )
                yield PlainPage(_path(provider, suite, number), f"{self._content.label(provider)} on {suite}", body)

    def _scores(self, provider: str, suite: str) -> list[TestScore]:
        return [self._content.pools[provider].tests[suite, test] for test in self._shown[provider, suite]]

    def _answers(self, provider: str, suite: str) -> list[Answer]:
        scores = [(score, _shown(score)) for score in self._scores(provider, suite)]
        read = excerpts(self._content, (seen for _, shown in scores for seen in shown), self._characters)
        today = self._content.suites.get(suite)
        tests = {test.ask_hash: test for test in today.tests} if today and not today.private else {}
        answers = []
        for score, (newest, *failed) in scores:
            test = tests.get(newest.row.ask_hash)
            tools = test.tools if test and not edits_in_blocks(test, newest.result.settings.edits) else ()
            statuses: Counter[str] = Counter([seen.row.status for seen in score.observations])
            answers.append(Answer(score, read[id(newest)], read[id(failed[0])] if failed else None, tools, statuses))
        return answers

    def _choose_raw(self) -> set[str]:
        """The files behind the answers shown: the smallest first, while there is room."""
        shown = (seen for key in self._shown for score in self._scores(*key) for seen in _shown(score))
        paths = {path for seen in shown for path in (seen.path, seen.regrade) if path}
        chosen, room = set(), MAX_RAW_BYTES
        for size, path in sorted(((self._content.archive.root / path).stat().st_size, path) for path in paths):
            if (room := room - size) >= 0:
                chosen.add(path)
        return chosen


def _newest(score: TestScore) -> Observation:
    """A later error does not hide the reply that the score rests on."""
    return next((seen for seen in reversed(score.observations) if seen.row.status in GRADED), score.observations[-1])


def _shown(score: TestScore) -> list[Observation]:
    """The newest answer and, if that passed, the newest that lowered the score."""
    newest = _newest(score)
    failures = [seen for seen in score.observations if seen.row.status in GRADED and seen.row.status != "pass"]
    return [newest, *failures[-1:]] if newest.row.status == "pass" else [newest]


def _path(provider: str, suite: str, page: int) -> str:
    return f"answers/{page_name(provider)}.{page_name(suite)}{f'.{page + 1}' if page else ''}.html"
