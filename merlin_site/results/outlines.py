"""Which tests each suite has: what a figure is measured against."""

from collections.abc import Iterable, Mapping

from merlin_site.results.plans import Plan, SuiteOutline, TestOutline
from merlin_site.results.privacy import undescribed
from merlin_site.suites.records import Suite, Test


def outline(suite: Suite) -> SuiteOutline:
    found = SuiteOutline(description=suite.description, hard=suite.hard, tests=tuple(map(_outline, suite.tests)))
    return undescribed(found) if suite.private else found


def current_outlines(suites: Mapping[str, Suite], plans: Iterable[Plan]) -> dict[str, SuiteOutline]:
    """Today's suites. One that is gone, or cannot be listed without a download, is as it was last planned."""
    planned = {name: suite for plan in plans for name, suite in plan.suites.items()}
    return planned | {name: outline(suite) for name, suite in suites.items() if suite.tests or name not in planned}


def _outline(test: Test) -> TestOutline:
    checks = [*(check for turn in test.turns for check in turn.checks), *test.checks]
    return TestOutline(
        name=test.name,
        description=test.description,
        points=test.points,
        ask_hash=test.ask_hash,
        hash=test.hash,
        checks=tuple(dict.fromkeys(str(check.__struct_config__.tag) for check in checks)),
        family=test.family,
        level=test.level if isinstance(test.level, int) else None,
    )
