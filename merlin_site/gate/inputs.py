"""What the gate is told from outside the project: flags and variables."""

import os
import re
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from merlin_site.config.settings import split_names
from merlin_site.errors import UserError, nearest

PROVIDERS = "MERLIN_REQUIRED_PROVIDERS"
VERIFY = "MERLIN_VERIFY_DURATIONS_MS"
TTFT = "MERLIN_STREAM_TTFT_MS"
WAIVER = "MERLIN_PERFORMANCE_WAIVER"
REPORT = "MERLIN_PERFORMANCE_REPORT"
WAIVER_FILE = "performance-waiver.txt"
FLAGS = {
    PROVIDERS: "--required-providers",
    VERIFY: "--verify-durations-ms",
    TTFT: "--stream-ttft-ms",
    WAIVER: "--waiver",
    REPORT: "--report",
}

_NUMBER = re.compile(r"\+?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)
_MAX_MS = 1e12


class Samples(Struct, frozen=True):
    """Timings that are not of tests, with the flag, variable or file that gave them."""

    ms: tuple[float, ...]
    source: str
    at: datetime | None = None
    machines: tuple[str, ...] = ()


class Inputs(Struct, frozen=True, kw_only=True):
    required_providers: tuple[str, ...] = ()
    verify: Samples | None = None
    ttft: Samples | None = None
    waiver: Path | None = None
    strict_waivers: bool = False
    base: str | None = None
    """The git revision to compare with."""
    now: datetime | None = None
    """What ages and expiry go by, in place of the clock."""

    @classmethod
    def from_environment(cls, flags: Mapping[str, str] = {}) -> "Inputs":
        """`flags` holds the command line's values by variable, and wins."""
        _refuse_mistyped_variables()
        waiver = setting(WAIVER, flags)
        return cls(
            required_providers=split_names([setting(PROVIDERS, flags)]),
            verify=_samples(VERIFY, flags),
            ttft=_samples(TTFT, flags),
            waiver=Path(waiver) if waiver else None,
        )

    def with_project_waiver(self, root: Path) -> "Inputs":
        """Takes the project's waiver file if no other is named. That one must always state its scope."""
        if self.waiver is None and (root / WAIVER_FILE).exists():
            return replace(self, waiver=root / WAIVER_FILE, strict_waivers=True)
        return self


def setting(variable: str, flags: Mapping[str, str] = {}) -> str:
    """Empty when unset."""
    return flags.get(variable, "").strip() or os.environ.get(variable, "").strip()


def _refuse_mistyped_variables() -> None:
    for name, value in os.environ.items():
        if value.strip() and name not in FLAGS and (meant := nearest(name, FLAGS, 0.9)):
            raise UserError(f"{name}: merlin does not read this variable; did you mean {meant}?")


def _samples(variable: str, flags: Mapping[str, str]) -> Samples | None:
    source = FLAGS[variable] if flags.get(variable, "").strip() else variable
    items = [part.strip() for part in setting(variable, flags).split(",") if part.strip()]
    for item in items:
        if not _NUMBER.fullmatch(item) or float(item) > _MAX_MS:
            fix = "give milliseconds, 0 or more, with commas between them, such as 950,1210,1380"
            raise UserError(f'{source}: "{item[:40]}" is not a duration; {fix}')
    return Samples(tuple(map(float, items)), source) if items else None
