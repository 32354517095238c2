"""The hashes that history is pooled by. A change to a pinned value here makes users' results stale."""

import hashlib

import pytest
from msgspec.structs import asdict

from merlin_site.checks.text import Equals
from merlin_site.suites import records
from merlin_site.suites.hashing import ASKED, GRADED, hashes
from tests.suites.samples import RECALL, SUM, WEATHER, load, one


def digest(text):
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def test_a_hash_is_the_sha256_of_the_set_fields_as_sorted_json(tmp_path):
    test = one(tmp_path, SUM)
    assert test.ask_hash == digest('{"prompt":"What is 2 + 2?"}')
    assert test.hash == digest(f'["{test.ask_hash}",{{"checks":[{{"type":"equals","value":"4"}}]}}]')


REMOTE = SUM.replace("prompt", f'dataset = "http://127.0.0.1:9/r.csv"\nsha256 = "{"a" * 64}"\nrows = 1\nprompt')


@pytest.mark.parametrize(
    ("text", "pinned"),
    [
        (SUM, "a505cbc70fe4 da35edd89a4c"),
        (WEATHER, "1254b8cbd017 c5e1a63c33e8"),
        (RECALL, "0ffd4f08a3e9 f869b7380cee"),
        (REMOTE, "f36b5ac36da1 b7b1a7e88c2b"),
    ],
    ids=["prompt", "tools", "turns", "dataset"],
)
def test_hashes_are_pinned(tmp_path, text, pinned):
    test = one(tmp_path, text)
    assert f"{test.ask_hash} {test.hash}" == pinned


def test_the_defaults_that_hashes_leave_out_are_pinned():
    test = records.TestTable(name="t")
    assert (test.max_tokens, test.temperature, test.max_steps, test.points) == (1024, 0, 8, 1)


def test_every_field_of_a_test_is_hashed_or_known_not_to_matter():
    others = {"name", "description", "examples", "turns", "dataset", "sha256", "rows", "limit", "seed"}
    others |= {"generator", "level", "count", "prompt_file", "system_file", "columns", "records", "sheet"}
    others |= {"messages", "messages_count"}  # Once they are read, "messages_file" holds their hash.
    assert set(records.TestTable.__struct_fields__) == {*ASKED, *GRADED, *others}


def test_a_new_optional_field_changes_no_hash(tmp_path):
    class Later(Equals, frozen=True, kw_only=True, tag="equals"):
        strictness: float = 0.5

    test = one(tmp_path, SUM)
    later = records.Test(**asdict(test) | {"checks": (Later(value="4"),)})
    assert hashes(later) == (test.ask_hash, test.hash)


@pytest.mark.parametrize(
    ("text", "old", "new", "changed"),
    [
        (SUM, 'name = "sum"', 'name = "add"\ndescription = "Adds"\nexamples = {pass = ["4"]}', (False, False)),
        (SUM, "prompt", "max_tokens = 1024\ntemperature = 0\npoints = 1\nsystem = ''\nprompt", (False, False)),
        (SUM, "value", "minor = false\nignore_case = false\nvalue", (False, False)),
        (WEATHER, 'celsius = 7, sky = "grå"', 'sky = "grå", celsius = 7', (False, False)),
        (REMOTE, "127.0.0.1:9/", "127.0.0.1:9/moved/", (False, False)),
        (REMOTE, "prompt", "max_tokens = 1024\nprompt", (False, False)),
        (SUM, '"4"', '"5"', (False, True)),
        (SUM, "equals", "contains", (False, True)),
        (SUM, "prompt", "points = 2\nprompt", (False, True)),
        (SUM, "prompt", "expected_tool_calls = 0\nprompt", (False, True)),
        (RECALL, ", minor = true", "", (False, True)),
        (REMOTE, '"4"', '"5"', (False, True)),
        (SUM, "2 + 2", "2+2", (True, True)),
        (SUM, "prompt", "system = 'Hi'\nprompt", (True, True)),
        (SUM, "prompt", "max_tokens = 9\nprompt", (True, True)),
        (SUM, "prompt", "temperature = 0.5\nprompt", (True, True)),
        (RECALL, "Which", "What", (True, True)),
        (WEATHER, "Today's", "Tomorrow's", (True, True)),
        (WEATHER, "celsius = 7", "celsius = 8", (True, True)),
        (WEATHER, "max_steps = 3", "max_steps = 4", (True, True)),
        (REMOTE, "aaaa", "bbbb", (True, True)),
    ],
    ids=lambda value: str(value)[:24].strip(),
)
def test_an_edit_changes_only_the_hashes_that_cover_it(tmp_path, text, old, new, changed):
    assert old in text
    before, after = one(tmp_path, text), one(tmp_path, text.replace(old, new))
    assert (before.ask_hash != after.ask_hash, before.hash != after.hash) == changed


def test_a_date_and_its_text_are_graded_differently(tmp_path):
    toml = SUM.replace('"equals"', '"toml"').replace('value = "4"', "equals = {day = DAY}")
    assert len({one(tmp_path, toml.replace("DAY", day)).hash for day in ("2026-01-01", '"2026-01-01"')}) == 2


def test_each_row_at_a_url_has_its_own_hash(tmp_path):
    assert len({test.ask_hash for test in load(tmp_path, REMOTE.replace("rows = 1", "rows = 5")).tests}) == 5
