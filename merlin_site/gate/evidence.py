"""Asks `History` for the gate's evidence, and adds the unreadable files that could have been that evidence."""

import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from datetime import UTC, datetime

from merlin_site.decisions.history import History
from merlin_site.results.archive import Entry
from merlin_site.results.layout import provider_folder
from merlin_site.results.records import Skip, Verification
from merlin_site.scores.answers import Answers
from merlin_site.system.files import slug

_STEM = re.compile(r"/([^/]+)-[0-9a-f]{8}\.json$")
_STARTED_AT = re.compile(rb'"started_at":\s*"([^"]+)"')


class Finder:
    def __init__(self, history: History) -> None:
        self.archive = history.archive
        self.history = history
        self._entries = self.archive.entries  # Listing them also finds the archive's faults.

    def providers(self, known: Iterable[str], *, skipped: bool = False) -> list[str]:
        """All that have results, or skip notes if `skipped`, even if those are unreadable or dated in the future.

        A model that was only tried is not among them, until it is given a role.
        """
        trials = {entry.run for entry in self._entries if entry.challenger}
        holders = {role.provider for role in self.history.config.roster.values()}
        counted = (entry for entry in self._entries if entry.run not in trials or entry.provider in holders)
        found = {entry.provider for entry in counted if entry.kind == ("skip" if skipped else "result")}
        names = {provider_folder(name): name for name in (*known, *found)}
        damaged = [folder for folder, stem in map(_shelf, self.archive.faults) if (stem == "skip") == skipped]
        return sorted(found | {names.get(folder, folder) for folder in damaged if folder})

    def suite(self, provider: str, suite: str, tests: Collection[str]) -> tuple[dict[str, Answers], list[str]]:
        """The answers by test, and the unreadable files that could hold newer rows, or more of the same run."""
        answers = self.history.answers(provider, suite, tests)
        faults = self.faults(provider, slug(suite), "")
        if faults and len(answers) == len(tests):
            runs = {found.newest[-1].result.run for found in answers.values()}
            oldest = min((found.newest[-1].at for found in answers.values()), default=datetime.max.replace(tzinfo=UTC))
            faults = [path for path in faults if path.partition("/")[0] in runs or self._time(path) >= oldest]
        return answers, faults

    def newest_skip(self, provider: str, suite: str, after: datetime | None) -> Skip | None:
        entries = [e for e in self._of_kind("skip") if e.provider == provider and not (after and e.started_at <= after)]
        skips = reversed(self.archive.skips(entries))
        return next((skip for skip in skips if not skip.suites or suite in skip.suites), None)

    def unreadable_skips(self, provider: str, after: datetime) -> list[str]:
        return [path for path in self.faults(provider, "skip") if self._time(path) > after]

    def verification(self, command: str) -> tuple[tuple[str, Verification] | None, list[str]]:
        """The newest of `command`, else of any, with its path; and the unreadable files that could be newer."""
        entries = reversed(self._of_kind("verify"))
        timed = ((entry.path, found) for entry in entries for found in self.archive.verifications([entry]))
        newest = next(timed, None)
        if newest and newest[1].command != command:
            newest = next((older for older in timed if older[1].command == command), newest)
        faults = [path for path in self.archive.faults if _shelf(path) == ("", "verify")]
        return newest, [path for path in faults if newest is None or self._time(path) >= newest[1].started_at]

    def faults(self, provider: str, *stems: str) -> list[str]:
        """The provider's unreadable files that have one of these `stems`. By default, all but its skip notes."""
        shelves = {path: _shelf(path) for path in self.archive.faults}
        own = {path: stem for path, (folder, stem) in shelves.items() if folder == provider_folder(provider)}
        return [path for path, stem in own.items() if (stem in stems if stems else stem != "skip")]

    def _of_kind(self, kind: str) -> list[Entry]:
        return [entry for entry in self.history.entries if entry.kind == kind]

    def _time(self, path: str) -> datetime:
        """When an unreadable file began. If what is left of it does not say, the latest time known of its run."""
        with suppress(OSError, ValueError), (self.archive.root / path).open("rb") as file:
            match = _STARTED_AT.search(file.read(512))
            if match and (at := datetime.fromisoformat(match[1].decode())).tzinfo:
                return at
        try:
            planned = datetime.strptime(path[:18], "%Y-%m-%dT%H%M%S%z").replace(microsecond=999_999)
        except ValueError:
            return datetime.max.replace(tzinfo=UTC)
        return max([planned, *(entry.started_at for entry in self._entries if path.startswith(f"{entry.run}/"))])


def _shelf(path: str) -> tuple[str, str]:
    """Where a file is kept: its provider's folder, and its name without the id. Each is empty if the path has none."""
    _, *folders, _ = path.split("/")
    match = _STEM.search(path)
    return (folders[0] if folders else "", match[1] if match else "")
