"""The archive as it would be if today's private suites had always been private."""

import hashlib
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

from msgspec.structs import replace

from merlin_site.results.archive import Archive, Entry, Kind
from merlin_site.results.outlines import current_outlines
from merlin_site.results.plans import Plan
from merlin_site.results.privacy import row_without_text, undescribed, without_text
from merlin_site.results.records import Measurement, Regrade, Result, ResultHead, Skip
from merlin_site.results.storing import indented, store
from merlin_site.suites.records import Suite

T = TypeVar("T")
_HASHED = "private_"


class PublicArchive(Archive):
    """For the site, the gate and publishing. A suite that is not among `suites` goes by its newest result."""

    def __init__(self, root: Path, suites: Mapping[str, Suite]) -> None:
        super().__init__(root)
        stored = {entry.suite: entry.private for entry in self.entries if entry.kind == "result"}
        today = {name: suite.private for name, suite in suites.items()}
        self._private = {name for name, is_private in (stored | today).items() if is_private}
        plans = [entry for entry in self.entries if entry.kind == "plan"]
        self._suites_of_path = {entry.path: entry.suite for entry in self.entries}
        self._made_private = {entry.run: self._private.difference(entry.private_suites) for entry in plans}
        """By run, the private suites that were not so when it was planned."""
        absent = self._private - today.keys()
        planned = Archive(root).plans(entry for entry in plans if absent.intersection(entry.outlined))
        outlines = current_outlines({name: suites[name] for name in self._private - absent}, planned)
        self._names = {(name, n) for name, suite in outlines.items() for t in suite.tests for n in (t.name, t.family)}

    def read(self, path: str, record: type[T]) -> T:
        found: T = without_text(self._marked(super().read(path, record)))
        return found

    def stored_bytes(self, path: str) -> bytes:
        is_private = self._suites_of_path[path] in self._private
        return indented(without_text(self._marked(self.record(path)))) if is_private else super().stored_bytes(path)

    def remembered(self, name: str, entries: Iterable[Entry], basis: bytes, make: Callable[[], bytes]) -> bytes:
        suffix = f" in public {sorted(self._private)!a}" if self._private else ""
        return super().remembered(name + suffix, entries, basis, make)

    def rewrite(self, paths: Iterable[str]) -> None:
        """Stores these files again as private, where they are of a suite that has become so."""
        for entry in self.index(paths) if self._private else ():
            record = self.record(entry.path)
            if (marked := self._marked(record)) != record:
                store(self.root, marked, entry.path)

    def _contents(
        self, kind: Kind, entries: Iterable[Entry] | None, record: type[T]
    ) -> Iterator[tuple[str, T, tuple[Measurement, ...]]]:
        for path, head, rows in super()._contents(kind, entries, record):
            if (marked := self._marked(head)) is not head:
                rows = self._renamed(self._suites_of_path[path], map(row_without_text, rows))
            yield path, without_text(marked), rows

    def _marked(self, record: Any) -> Any:
        """The record as it would be given to `store` today. It is the same object if its suites are as they were."""
        match record:
            case Result(private=False) | Regrade(private=False) if record.suite in self._private:
                return replace(record, private=True, tests=self._renamed(record.suite, record.tests))
            case ResultHead(private=False) if record.suite in self._private:
                return replace(record, private=True)
            case Skip() if self._made_private.get(record.run, self._private).intersection(record.suites):
                return replace(record, private=True)
            case Plan():
                asked = {*record.suites, *(suite for contest in record.contests for suite in contest.terms.suites)}
                for suite in asked.intersection(self._made_private.get(record.run, ())):
                    record = self._plan_without(suite, record)
        return record

    def _plan_without(self, suite: str, plan: Plan) -> Plan:
        def names(of: str, tests: Iterable[str]) -> tuple[str, ...]:
            return tuple(self._test_name(suite, test) if of == suite else test for test in tests)

        outlines = dict(plan.suites)
        if found := outlines.get(suite):
            outlines[suite] = undescribed(replace(found, tests=self._renamed(suite, found.tests)))
        providers = {
            name: replace(planned, work={of: names(of, tests) for of, tests in planned.work.items()})
            for name, planned in plan.providers.items()
        }
        contests = []
        for contest in plan.contests:
            places = ((g, zip(names(g.suite, g.tests), g.tests.values(), strict=True)) for g in contest.groups)
            contests.append(replace(contest, groups=tuple(replace(g, tests=dict(tests)) for g, tests in places)))
        reused = {path: names(self._suites_of_path.get(path, ""), tests) for path, tests in plan.reused.items()}
        return replace(plan, suites=outlines, providers=providers, contests=tuple(contests), reused=reused)

    def _renamed(self, suite: str, tests: Iterable[Any]) -> tuple[Any, ...]:
        return tuple(replace(test, name=self._test_name(suite, test.name)) for test in tests)

    def _test_name(self, suite: str, test: str) -> str:
        """A name that the private suite no longer gives may have come from a dataset."""
        family = re.sub(r"_\d+\Z", "", test)
        if {(suite, test), (suite, family)} & self._names or test.startswith(_HASHED):
            return test
        return _HASHED + hashlib.sha256(test.encode()).hexdigest()[:12]
