"""What holds for the three suites of generated work."""

import json
from collections import Counter

import pytest

from merlin_site.suites.generation import built_in_names
from tests.builtin.graded import suite
from tests.generators.made import DIGESTS, LEVELS, digest
from tests.generators.rows import FAMILIES, ROWS, rows


@pytest.mark.parametrize("name", ["scout", "engineer", "analyst"])
def test_a_suite_is_opt_in_and_asks_three_tests_of_five_families_at_four_levels(name):
    asked = Counter((test.family, test.level) for test in suite(name).tests)
    assert (suite(name).default, list(asked.values())) == (False, [3] * 20)
    assert {level for _, level in asked} == set(LEVELS)


def test_every_built_in_generator_is_a_family():
    assert built_in_names() == sorted(FAMILIES)


@pytest.mark.parametrize("family", FAMILIES)
def test_this_python_makes_the_recorded_rows(family):
    """After a deliberate change to a generator, record what `python -m tests.generators.made` prints."""
    assert digest(family) == json.loads(DIGESTS.read_text())[family]


@pytest.mark.slow
@pytest.mark.parametrize("family", FAMILIES)
def test_prompts_are_short_and_seldom_repeat(family):
    assert max(len(test.prompt) for test in rows(family) if test.level == 1) < 900
    assert max(len(test.prompt) for test in rows(family)) < 4500
    assert len({test.prompt for test in rows(family)}) >= 0.95 * ROWS
