"""The reasons that the gate gives. Its sentences are plain text, with names and commands between backticks."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from merlin_site.text import units

Status = Literal["PASS", "WARN", "FAIL"]
Cause = Literal["limit", "missing", "doubt", "unknown_suite", "change"]


class Reason(Struct, frozen=True):
    """One reason for a status."""

    status: Status
    cause: Cause
    problem: str
    fix: str = ""
    provider: str | None = None
    """The provider whose evidence is missing."""
    needs_run: bool = False
    """Whether `merlin bench --gate` would supply what is missing."""

    @property
    def text(self) -> str:
        return f"{self.problem}. {self.fix}." if self.fix else f"{self.problem}."


class Share(Struct, frozen=True, kw_only=True):
    """One provider's part of a sum."""

    provider: str
    value: float | None


def quoted(text: str, most: int = 300) -> str:
    """Text from a file or a server, as part of a sentence. It cannot close its own backticks."""
    text = " ".join(text.split()).replace("`", "ˋ")
    return f"`{text[:most]}…`" if len(text) > most else f"`{text}`"


def listed(names: Iterable[str], most: int = 4) -> str:
    return units.listed(map(quoted, dict.fromkeys(names)), most)
