"""What answered a test, where it was timed, and what differs between two of either."""

import hashlib
import json
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence, Set
from itertools import chain, combinations, groupby
from operator import attrgetter
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from merlin_site.config.server_options import stored_options
from merlin_site.config.settings import MANAGED_TYPES, Provider
from merlin_site.results.archive import Observation
from merlin_site.results.records import ANSWERED, Measurement, Model, ResultHead, Settings, SpeedSample

TestKey = tuple[str, str]
"""A suite and a test."""
Files = list[list[Observation]]
"""Rows, with those of each file together."""
TIMED = ANSWERED | {"timeout"}
"""The statuses of a row on which the model spent time."""
_LONGEST_TEXT = 40


class SetUpChange(Struct, frozen=True):
    """One part of a set-up, before and after."""

    what: str
    """One of "model", "digest", "size" and "server", or the name of a generation setting."""
    before: str
    after: str

    @property
    def text(self) -> str:
        return f"{self.what} changed from {self.before} to {self.after}"

    @property
    def earlier(self) -> str:
        """As in "on Ollama 0.24" or "with seed 42"."""
        return f"on {self.before}" if self.what in ("model", "server") else f"with {self.what} {self.before}"


class SetUp(Struct, frozen=True):
    """What answered: the model, its generation settings and, for a local server, that server's version."""

    model: Model
    settings: Settings
    server: str | None = None

    @classmethod
    def of(cls, result: ResultHead | SpeedSample) -> "SetUp":
        return cls(result.model, result.settings, result.machine.server)

    def is_like(self, other: "SetUp") -> bool:
        return self.model.is_like(other.model) and self.settings.is_like(other.settings) and self._same_server(other)

    def changes_since(self, earlier: "SetUp") -> tuple[SetUpChange, ...]:
        """Empty if the two are alike."""
        changes = [] if self.model.is_like(earlier.model) else [_model_change(earlier.model, self.model)]
        if not self._same_server(earlier):
            changes.append(SetUpChange("server", str(earlier.server), str(self.server)))
        return (*changes, *_settings_changes(earlier.settings, self.settings))

    def assuming(self, other: "SetUp") -> "SetUp":
        """This set-up, known only from the configuration, with whatever only a server can say taken from `other`."""
        context = self.settings.max_context_tokens or other.settings.max_context_tokens
        settings = replace(
            self.settings,
            max_context_tokens=context,
            thinking_tokens=other.settings.thinking_tokens,
            extra_context_tokens=other.settings.extra_context_tokens,
        )
        return SetUp(replace(self.model, digest=other.model.digest), settings, other.server)

    def _same_server(self, other: "SetUp") -> bool:
        """A server that did not give its name or its version is not taken to have changed."""
        ours, theirs = (self.server or "").split(), (other.server or "").split()
        return all(a == b for a, b in zip(ours, theirs, strict=False))


class Place(NamedTuple):
    """What timings depend on, besides the set-up."""

    machine: str
    """In lower case, since a machine's name is the same in any case."""
    concurrency: int

    @classmethod
    def of(cls, result: ResultHead) -> "Place":
        return cls(result.machine.name.casefold(), result.settings.concurrency)


def is_hosted(result: ResultHead) -> bool:
    """On a vendor's hardware. A model on another machine of the user's own still has a server that we know."""
    return result.machine.hosted and result.machine.server is None


def timed_alike(a: ResultHead, b: ResultHead) -> bool:
    """Whether their timings can be compared. Requests at once slow a local model, but not a vendor's."""
    here, there = Place.of(a), Place.of(b)
    return here == there or (here.machine == there.machine and (is_hosted(a) or is_hosted(b)))


def most_timed_alike(timings: Mapping[str, ResultHead]) -> list[str]:
    """The largest set of these providers whose timings can all be compared."""
    sets = ([name for name in timings if timed_alike(result, timings[name])] for result in timings.values())
    comparable = (
        names for names in sets if all(timed_alike(timings[a], timings[b]) for a, b in combinations(names, 2))
    )
    return max(comparable, key=len, default=[])


def reconfigured(settings: Settings, provider: Provider) -> tuple[SetUpChange, ...]:
    """How today's configuration differs from stored settings, as far as that can be told without the server."""
    was_told = settings.type in MANAGED_TYPES and settings.max_context_tokens is not None
    context = provider.max_context_tokens if was_told else settings.max_context_tokens
    thinking = settings.thinking_tokens if provider.thinking_tokens is None else provider.thinking_tokens
    today = replace(settings, options=provider.options, max_context_tokens=context, thinking_tokens=thinking)
    learns = settings.learns_thinking and provider.thinking_tokens is None
    today = replace(today, learns_thinking=learns, system=provider.system, edits=provider.edits)
    today = replace(today, server_options=stored_options(provider.server_options))
    return tuple(_settings_changes(settings, today))


def changes_text(changes: Iterable[SetUpChange]) -> str:
    return ", ".join(change.text for change in changes)


def distinct_setups(results: Iterable[ResultHead]) -> tuple[list[SetUp], list[int]]:
    """The set-ups in order of first appearance, and the position among them of each result's."""
    setups: list[SetUp] = []
    positions = []
    last, position = None, 0
    for setup in map(SetUp.of, results):
        if setup != last:
            position = next((index for index, known in enumerate(setups) if known.is_like(setup)), len(setups))
            if position == len(setups):
                setups.append(setup)
            else:
                setups[position] = _completed(setups[position], setup)
        last = setup
        positions.append(position)
    return setups, positions


def by_file(observations: Iterable[Observation]) -> Files:
    """Neighbours from one file together, so that what they share is worked out once."""
    return [list(rows) for _, rows in groupby(observations, attrgetter("result"))]


def of_one_setup(observations: list[Observation], tests: Set[str] | None = None) -> list[Observation]:
    return list(chain.from_iterable(files_of_one_setup(by_file(observations), tests)))


def of_one_place(observations: list[Observation]) -> list[Observation]:
    return list(chain.from_iterable(files_of_one_place(by_file(observations))))


def files_of_one_setup(files: Files, tests: Set[str] | None = None) -> Files:
    """One suite's files, oldest first, from the set-up that answered most of its `tests`."""
    positions = distinct_setups(rows[0].result for rows in reversed(files))[1][::-1]
    return _fullest(files, positions, lambda row: row.status != "error" and (tests is None or row.name in tests))


def files_of_one_place(files: Files) -> Files:
    """The files, oldest first, from the machine and concurrency that timed most tests."""
    return _fullest(files, [Place.of(rows[0].result) for rows in files], lambda row: row.status in TIMED)


def _fullest(files: Files, keys: Sequence[Hashable], counts: Callable[[Measurement], bool]) -> Files:
    """The files under the key that holds most tests that count. Of several such keys, the newest is taken."""
    tests: dict[Hashable, set[tuple[str, str]]] = {key: set() for key in reversed(keys)}
    if len(tests) > 1:
        for key, rows in zip(keys, files, strict=True):
            tests[key].update([(seen.result.suite, seen.row.name) for seen in rows if counts(seen.row)])
    chosen = max(tests, key=lambda key: len(tests[key]), default=None)
    return [rows for key, rows in zip(keys, files, strict=True) if key == chosen]


def newest_setup(newest_first: Iterable[ResultHead]) -> SetUp | None:
    """It looks back only as far as a result whose server confirmed the model."""
    newest = None
    for setup, _ in groupby(map(SetUp.of, newest_first)):
        if newest is None or newest.is_like(setup):
            newest = _completed(newest or setup, setup)
        if newest.model.confirmed:
            break
    return newest


def _completed(setup: SetUp, alike: SetUp) -> SetUp:
    """A result with no reply in it cannot say which model the server holds, so an alike one fills that in."""
    model = alike.model if alike.model.confirmed and not setup.model.confirmed else setup.model
    return SetUp(model, setup.settings, max(setup.server or "", alike.server or "", key=len) or None)


def _model_change(before: Model, after: Model) -> SetUpChange:
    if before.requested != after.requested:
        return SetUpChange("model", before.requested, after.requested)
    if before.digest != after.digest:
        return SetUpChange("digest", (before.digest or "unknown")[:12], (after.digest or "unknown")[:12])
    if before.name != after.name:
        return SetUpChange("model", before.name, after.name)
    return SetUpChange("size", f"{before.size_bytes or 0:,} bytes", f"{after.size_bytes or 0:,} bytes")


def _settings_changes(before: Settings, after: Settings) -> list[SetUpChange]:
    keys = before.differences(after)
    return [SetUpChange(key, _value(getattr(before, key)), _value(getattr(after, key))) for key in keys]


def _value(setting: object) -> str:
    if isinstance(setting, str) and len(setting) > _LONGEST_TEXT:  # Two prompts often begin alike.
        return f"{_value(setting[: _LONGEST_TEXT - 1] + '…')} (#{hashlib.sha256(setting.encode()).hexdigest()[:6]})"
    return "unset" if setting in (None, "") else json.dumps(setting, ensure_ascii=False, sort_keys=True)
