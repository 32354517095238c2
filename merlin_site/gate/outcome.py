"""What the gate concludes: a row for each SLO and provider, the waiver's effect, and the verdict."""

from collections.abc import Iterable
from datetime import datetime
from typing import Literal

from msgspec import Struct

from merlin_site.gate.reasons import Reason, Share, Status, quoted
from merlin_site.gate.slos import SLOS
from merlin_site.scores.regression import Regression

GateVerdict = Literal["PASS", "WARN", "FAIL", "WAIVED"]

_SEVERITY = ("PASS", "WARN", "FAIL")
NAMES = {slo.id: slo.name for slo in SLOS.values()} | {"archive": "Archive", "gate_settings": "Gate settings"}
LIMIT_KEYS = {slo.id: slo.key for slo in SLOS.values()}


class Metric(Struct, frozen=True, kw_only=True):
    """One row of the report."""

    id: str
    provider: str | None = None
    value: float | None = None
    """None when data is missing, or when a timeout leaves no number."""
    limit: float | None = None
    value_text: str = "—"
    limit_text: str = "—"
    samples: int = 0
    since: datetime | None = None
    """When the oldest of the samples was taken."""
    machines: tuple[str, ...] = ()
    sources: tuple[str, ...] = ()
    """Files, from the project's folder, or the variable that gave the samples."""
    shares: tuple[Share, ...] = ()
    reasons: tuple[Reason, ...] = ()
    regression: Regression | None = None

    @property
    def name(self) -> str:
        return NAMES[self.id]

    @property
    def title(self) -> str:
        return self.name if self.provider is None else f"{self.name}, {quoted(self.provider)}"

    @property
    def status(self) -> Status:
        return worst(reason.status for reason in self.reasons)

    def fraction(self, share: Share) -> float | None:
        """A share's part of the value, which is unknown unless every share is known."""
        if share.value and self.value and all(other.value for other in self.shares):
            return share.value / self.value
        return None


class FallenTest(Struct, frozen=True):
    """A test that passed every repeat of its previous run, and fails in its newest."""

    provider: str
    suite: str
    test: str
    source: str
    passed_at: datetime


class Ruling(Struct, frozen=True, kw_only=True):
    """What a waiver file did."""

    path: str
    text: str = ""
    waived: tuple[str, ...] = ()
    """The ids of the failures that no longer stop the release."""
    remarks: tuple[str, ...] = ()
    expires: tuple[str, ...] = ()
    """What follows each `Expires:` in it."""


class BaseDiff(Struct, frozen=True, kw_only=True):
    """What the working tree adds to a base revision."""

    revision: str
    results: tuple[str, ...] = ()
    waiver: str | None = None
    settings: tuple[str, ...] = ()


class Outcome(Struct, frozen=True, kw_only=True):
    metrics: tuple[Metric, ...]
    off: tuple[str, ...] = ()
    """The names of the SLOs that the configuration turns off."""
    regressions: tuple[FallenTest, ...] = ()
    notices: tuple[str, ...] = ()
    waiver: Ruling | None = None
    change: BaseDiff | None = None
    at: datetime | None = None
    """When the gate was evaluated."""

    @property
    def failures(self) -> list[Metric]:
        return [metric for metric in self.metrics if metric.status == "FAIL"]

    @property
    def warnings(self) -> list[Metric]:
        return [metric for metric in self.metrics if metric.status == "WARN"]

    @property
    def remarks(self) -> list[Metric]:
        """The rows that pass, but have something to say."""
        return [metric for metric in self.metrics if metric.status == "PASS" and metric.reasons]

    @property
    def status(self) -> GateVerdict:
        if self.failures and all(map(self.is_waived, self.failures)):
            return "WAIVED"
        return worst(metric.status for metric in self.metrics)

    def is_waived(self, metric: Metric) -> bool:
        return self.waiver is not None and metric.id in self.waiver.waived


def worst(statuses: Iterable[Status]) -> Status:
    return max(statuses, key=_SEVERITY.index, default="PASS")
