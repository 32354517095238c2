"""A sample of each generator's rows: it is the one recorded for its version, and no fixed reply passes much of it."""

import json
from collections import Counter

import pytest

from merlin_site.generators import VERSIONS
from tests.generators.made import DIGESTS, LEVELS, SLOW_TO_MAKE, digest, made, sample

KEYS = {"dispatch": "arguments", "settings": "data"}
QUICK = ("ticket", "formatting", "dispatch", "settings", "reports")
FAMILIES = [pytest.param(name, marks=[] if name in QUICK else [pytest.mark.slow]) for name in VERSIONS]


@pytest.mark.parametrize("family", FAMILIES)
def test_a_generator_makes_the_rows_recorded_for_its_version(family):
    recorded = json.loads(DIGESTS.read_text()).get(family, {})
    fix = "Raise its version in merlin_site/generators/__init__.py, and run python -m tests.generators.made."
    assert digest(family) == recorded.get(str(VERSIONS[family])), fix


def commonest_share(family, rows):
    keys = Counter(json.dumps(row[KEYS.get(family, "answer")]) for row in rows)
    return max(keys.values()) / len(rows)


@pytest.mark.slow
@pytest.mark.parametrize("family", VERSIONS)
def test_the_best_fixed_reply_seldom_passes(family):
    for level in LEVELS:
        share = commonest_share(family, sample(family, level))
        if share >= 0.05 and family not in SLOW_TO_MAKE:  # Too near the limit for the sample to settle it.
            share = commonest_share(family, made(family, level, 500))
        assert share < 0.1, level
