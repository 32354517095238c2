"""The stored record of what a run was asked to do. As in `records.py`, fields may be added but not changed."""

from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import asdict

from merlin_site.config.settings import MARGIN_POINTS, Role
from merlin_site.results.records import Amount, Count, Machine, Model, Settings, Stored, Time, Tool

FIRST_BAR = 20.0
"""The bar of a role's first challenger, which gives a false claim a chance of one in twenty."""


class TestOutline(Struct, frozen=True, kw_only=True):
    name: str
    description: str = ""
    points: Amount
    ask_hash: str
    hash: str
    checks: tuple[str, ...] = ()
    """The types of its checks."""
    family: str = ""
    """For a row of a dataset or a generator, the name that its rows share."""
    level: int | None = None
    """Of a generated test."""


class SuiteOutline(Struct, frozen=True, kw_only=True):
    """A whole suite, whichever of its tests a plan asks for."""

    description: str = ""
    hard: bool = False
    tests: tuple[TestOutline, ...]


class PlannedProvider(Struct, frozen=True, kw_only=True):
    label: str = ""
    notes: str = ""
    runner: tuple[str, ...] = ()
    model: Model
    """Without a digest if the planning machine could not see the model; the size is then the configured one."""
    settings: Settings
    work: dict[str, tuple[str, ...]]
    """The names of the tests to ask, by suite. Empty in a trial, which asks only as many as it needs."""
    hosted: bool = False
    """The model runs on a vendor's hardware."""


class PlannedCampaign(Struct, frozen=True, kw_only=True):
    name: str
    title: str = ""
    brief: str = ""
    machine: str = ""
    vram_gb: Amount | None = None


class PlannedRole(Struct, frozen=True, kw_only=True):
    provider: str
    suites: tuple[str, ...] = ()
    max_vram_gb: Amount | None = None
    max_latency_ms: Amount | None = None
    needs: tuple[str, ...] = ()
    margin_points: Annotated[float, Meta(gt=0, le=100)] = MARGIN_POINTS
    tolerate_points: Annotated[float, Meta(ge=0, le=100)] | None = None
    context_tokens: Count | None = None

    @classmethod
    def of(cls, role: Role) -> "PlannedRole":
        return cls(**asdict(role))


class PlannedTeam(Struct, frozen=True, kw_only=True):
    vram_gb: Amount | None = None
    together: tuple[str, ...] = ()


class TestGroup(Struct, frozen=True, kw_only=True):
    """A trial's tests of one generated family at one level, or the other tests of one suite."""

    suite: str
    family: str = ""
    level: int | None = None
    tests: dict[str, int]
    """Each test's place in the trial's order, from 1."""


class Contest(Struct, frozen=True, kw_only=True):
    """The part of a trial that is for one role, or against one provider."""

    role: str | None = None
    terms: PlannedRole
    """Its provider is the incumbent."""
    against: str = ""
    """The leader that the challenger meets, where that is not the incumbent."""
    bar: Annotated[float, Meta(ge=FIRST_BAR, le=1e30)] = FIRST_BAR
    """How many times the betting test's stake must grow for the challenger to win."""
    max_tests: Count
    asks: str
    """A hash of what all its tests ask."""
    groups: tuple[TestGroup, ...]
    repeated: Count = 0
    """How many of the tests that were drawn are not in `groups`, since they ask the same as an earlier one."""
    challenger: str = ""
    """Set where it is not the plan's `challenger`."""

    @property
    def opponent(self) -> str:
        return self.against or self.terms.provider


class Night(Struct, frozen=True, kw_only=True):
    """One `merlin trial` of several models, as its command line gave it. Each of its plans has a copy."""

    id: str
    started_at: Time
    models: tuple[str, ...]
    roles: tuple[str, ...] = ()
    against: str | None = None
    suites: tuple[str, ...] = ()
    max_tests: Count | None = None


class Plan(Stored, frozen=True, kw_only=True, tag="plan"):
    """What was asked for."""

    campaign: PlannedCampaign | None = None
    roster: dict[str, PlannedRole] = {}  # noqa: RUF012 (msgspec copies it)
    team: PlannedTeam = PlannedTeam()
    """With `roster`, what the advice of that time is derived from."""
    repeat: Annotated[int, Meta(ge=1)] = 1
    machine: Machine
    tool: Tool
    providers: dict[str, PlannedProvider]
    """In running order."""
    suites: dict[str, SuiteOutline]
    private_suites: tuple[str, ...] = ()
    challenger: str = ""
    """Set if the run is a trial."""
    contests: tuple[Contest, ...] = ()
    """Empty in a trial if the challenger could not be pulled or loaded. A `Skip` then says why."""
    night: Night | None = None
    reused: dict[str, tuple[str, ...]] = {}  # noqa: RUF012
    """The answers that a trial takes from earlier runs: the names of tests, by the path of their result."""
    contexts: tuple[Count, ...] = ()
    """Set if the run measures speed: the sizes, in tokens, of which it takes `repeat` samples each."""
