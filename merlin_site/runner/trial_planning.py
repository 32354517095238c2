"""Makes a trial's plan: who meets whom, on which tests, and which stored answers serve again."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from merlin_site.config.settings import FILE, Config, Provider
from merlin_site.decisions.history import History
from merlin_site.decisions.role_trials import Seats
from merlin_site.errors import UserError, suggest
from merlin_site.results.origin import this_machine
from merlin_site.results.plans import Contest, Plan, PlannedRole, TestGroup
from merlin_site.runner.planning import empty_plan, tests_by_key
from merlin_site.runner.selection import provider_or_tag, runnable_suites
from merlin_site.runner.session import Options, Session
from merlin_site.runner.trial_order import POPULATION, trial_order
from merlin_site.scores.setups import SetUp, TestKey, by_file
from merlin_site.suites.catalog import load_suites
from merlin_site.suites.hashing import question_hash
from merlin_site.suites.records import Suite, Test
from merlin_site.text.terminal import note


class TrialRequest(Struct, frozen=True, kw_only=True):
    """What the command line says about who is tried against whom, and how."""

    models: tuple[str, ...] = ()
    """Empty for the team's candidates."""
    roles: tuple[str, ...] = ()
    against: str | None = None
    suites: tuple[str, ...] = ()
    max_tests: int | None = None
    options: Options = Options()
    resume: bool = False


def seats_for(config: Config, request: TrialRequest) -> Seats:
    """Without the roles for which no model but their holder is named."""
    seats: Seats = [(role, PlannedRole.of(config.role(role))) for role in request.roles or config.roster]
    if request.against:
        incumbent = provider_or_tag(config, request.against)[0]
        named: Seats = seats if request.roles else [(None, PlannedRole(provider=incumbent))]
        seats = [(role, replace(terms, provider=incumbent)) for role, terms in named]
    if not seats:
        raise UserError(f"{FILE} has no roles; name the model to beat with --against, or add a [merlin.roster.NAME]")
    held = [role for role, terms in seats if request.models == (terms.provider,)]
    if len(held) == len(seats):
        fix = "name another model, or another with --against"
        raise UserError(f'"{request.models[0]}" would be tried against itself; {fix}')
    for role in filter(None, held):
        note(f"{request.models[0]} already holds the role {role}.")
    return [
        (role, replace(terms, suites=tuple(dict.fromkeys(request.suites or terms.suites or _usual(config, terms)))))
        for role, terms in seats
        if role not in held
    ]


def _usual(config: Config, terms: PlannedRole) -> Sequence[str]:
    if (incumbent := config.providers.get(terms.provider)) and incumbent.suites:
        return incumbent.suites
    suites = load_suites(config)
    if names := [name for name, suite in suites.items() if suite.default or any(t.generator for t in suite.tests)]:
        return names
    raise UserError(f"no suite runs by default; name one with --suite: {suggest('', suites)}")


def draw_contests(config: Config, seats: Seats, max_tests: int | None) -> tuple[list[Contest], dict[str, Suite]]:
    """With suites that hold every test of the contests, ready to be asked."""
    listed = load_suites(config, dict.fromkeys(suite for _, terms in seats for suite in terms.suites))
    listed |= runnable_suites(config, [name for name, suite in listed.items() if suite.downloads])
    most = max_tests or POPULATION
    orders = [trial_order((listed[name] for name in terms.suites), most) for _, terms in seats]
    suites = suites_for(config, [key for order in orders for key in order])
    tests = tests_by_key(suites)
    contests = []
    for (role, terms), drawn in zip(seats, orders, strict=True):
        order = _without_repeats(drawn, tests)
        contest = Contest(role=role, terms=terms, max_tests=most, asks=asks(order, tests), groups=_groups(order, tests))
        contests.append(replace(contest, repeated=len(drawn) - len(order)))
    return contests, suites


def _without_repeats(order: list[TestKey], tests: Mapping[TestKey, Test]) -> list[TestKey]:
    first: dict[str, TestKey] = {}
    for key in order:
        first.setdefault(question_hash(tests[key]), key)
    return list(first.values())


def suites_for(config: Config, keys: Iterable[TestKey]) -> dict[str, Suite]:
    names: dict[str, set[str]] = defaultdict(set)
    for suite, test in keys:
        names[suite].add(test)
    return {suite: runnable_suites(config, [suite], further=tests)[suite] for suite, tests in names.items()}


def keys_of(contest: Contest) -> list[TestKey]:
    return [(group.suite, name) for group in contest.groups for name in group.tests]


def asks(keys: Iterable[TestKey], tests: Mapping[TestKey, Test]) -> str:
    """One hash of all that these tests ask."""
    hashes = (tests[key].ask_hash if key in tests else "" for key in sorted(keys))
    return hashlib.sha256(" ".join(hashes).encode()).hexdigest()[:16]


def _groups(order: list[TestKey], tests: Mapping[TestKey, Test]) -> tuple[TestGroup, ...]:
    places: dict[tuple[str, str, int], dict[str, int]] = defaultdict(dict)
    for place, (suite, name) in enumerate(order, 1):
        test = tests[suite, name]
        family = test.family if test.generator else ""
        places[suite, family, test.level if isinstance(test.level, int) else 0][name] = place
    return tuple(
        TestGroup(suite=suite, family=family, level=level or None, tests=found)
        for (suite, family, level), found in sorted(places.items())
    )


def trial_plan(
    session: Session,
    history: History,
    providers: Mapping[str, Provider],
    contests: Sequence[Contest],
    tests: Mapping[TestKey, Test],
) -> Plan:
    """The first of `providers` is the challenger."""
    challenger = next(iter(providers))
    reused: dict[str, tuple[str, ...]] = {}
    for name, today in session.setups().items():
        own = [contest for contest in contests if name in (challenger, contest.opponent)]
        if wanted := {key: tests[key].hash for contest in own for key in keys_of(contest)}:
            timed = name == challenger and any(contest.terms.max_latency_ms for contest in contests)
            reused |= _reusable(history, name, today, wanted, timed)
    plan = empty_plan(session, "trial", providers)
    private = tuple(sorted({suite for (suite, _), test in tests.items() if test.private}))
    return replace(plan, challenger=challenger, contests=tuple(contests), reused=reused, private_suites=private)


def _reusable(
    history: History, provider: str, today: SetUp, wanted: dict[TestKey, str], timed: bool
) -> dict[str, tuple[str, ...]]:
    """The first graded answer to each test stands, so that asking again cannot improve a score.

    Answers that are `timed` against a limit must come from this machine. A failure that may have been an outage is
    asked again, and so is one from before `timeout_s` was changed.
    """
    found: dict[str, tuple[str, ...]] = {}
    here = this_machine().name.casefold()
    for rows in by_file(history.with_trials().observations(provider, {suite for suite, _ in wanted})):
        result = rows[0].result
        if SetUp.of(result).is_like(today) and (not timed or result.machine.name.casefold() == here):
            for seen in rows:
                row, key = seen.row, (result.suite, seen.row.name)
                is_outdated = row.recurred and result.settings.timeout_s != today.settings.timeout_s
                stands = row.status != "ungraded" and not row.may_be_outage and not is_outdated
                if stands and row.repeat == 1 and wanted.get(key) == row.hash:
                    del wanted[key]
                    found[seen.path] = (*found.get(seen.path, ()), row.name)
    return found
