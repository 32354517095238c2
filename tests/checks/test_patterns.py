"""A user's regular expression cannot hang a run. Unguarded, each of these would take years."""

import json

import msgspec
import pytest

from merlin_site.checks import patterns
from tests.checks.judged import check, verdict

EVIL, BAIT = "^(a|aa)+$", "a" * 100 + "!"
DOUBLING = {f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(60)} | {"d60": {}}


@pytest.fixture(autouse=True)
def _less_patience(monkeypatch):
    monkeypatch.setattr(patterns, "TIMEOUT_S", 0.2)


@pytest.mark.parametrize("kind", ["regex", "not_regex"])
def test_a_search_that_runs_out_of_time_is_neither_passed_nor_failed(kind):
    found = verdict(BAIT, kind, pattern=EVIL)
    assert found.passed is None
    assert "simplify it" in found.reason


@pytest.mark.slow
def test_so_is_a_search_of_a_programs_output(confined):
    assert "simplify it" in verdict(f"print({BAIT!r})", "executes", pattern=EVIL).reason


@pytest.mark.parametrize(
    ("schema", "data"),
    [
        ({"pattern": EVIL}, BAIT),
        ({"items": {"not": {"pattern": EVIL}}}, [BAIT]),
        ({"items": {"not": {"pattern": EVIL}}}, ["a" * 24 + "!"] * 5000),
        ({"propertyNames": {"pattern": EVIL}}, {BAIT: 1}),
        ({"patternProperties": {EVIL: {}}}, {BAIT: 1}),
        ({"additionalProperties": False, "patternProperties": {EVIL: {}}}, {BAIT: 1}),
        ({"$schema": "http://json-schema.org/draft-07/schema#", "pattern": EVIL, "items": {"$ref": "#"}}, [BAIT]),
        ({"$defs": DOUBLING, "items": {"$ref": "#/$defs/d0"}}, [1]),
    ],
)
@pytest.mark.slow
def test_so_is_a_schema(schema, data):
    found = verdict(json.dumps(data), "json", schema=schema)
    assert found.passed is None
    assert "simplify it" in found.reason


@pytest.mark.parametrize(
    ("pattern", "message"),
    [("(a", "bad pattern"), ("((a{999}){999}){999}", "counted repeats"), ("a" * 10_001, "longer than the limit")],
    ids=["broken", "slow to compile", "long"],
)
def test_a_bad_pattern_is_refused_on_loading_wherever_it_stands(pattern, message):
    for kind, fields in [
        ("regex", {"pattern": pattern}),
        ("executes", {"pattern": pattern}),
        ("json", {"schema": {"items": {"pattern": pattern}}}),
        ("yaml", {"schema": {"patternProperties": {pattern: {}}}}),
    ]:
        with pytest.raises(msgspec.ValidationError, match=message):
            check(kind, **fields)


@pytest.mark.parametrize(
    "schema",
    [
        {"$ref": "#"},
        {"unevaluatedProperties": False, "patternProperties": {EVIL: {}}},
        {"items": {"$schema": "http://json-schema.org/draft-07/schema#", "pattern": EVIL}},
    ],
)
def test_a_schema_that_could_not_be_timed_is_refused(schema):
    with pytest.raises(msgspec.ValidationError, match=r"circle|not supported|at the top"):
        check("json", schema=schema)
