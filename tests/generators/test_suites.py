"""What holds for the three suites of generated work."""

import shutil
from collections import Counter
from pathlib import Path

import pytest

from merlin_site import generators
from merlin_site.generators import VERSIONS
from merlin_site.suites import generation
from merlin_site.suites.hashing import question_hash
from merlin_site.suites.loading import load_suite
from tests.builtin.graded import SUITES, suite
from tests.generators.made import LEVELS, PROJECTS
from tests.generators.rows import FAMILIES, ROWS, rows


@pytest.mark.parametrize("name", ["scout", "engineer", "analyst"])
def test_a_suite_is_opt_in_and_asks_three_tests_of_each_family_at_four_levels_or_six_projects(name):
    asked = Counter((test.family, test.level) for test in suite(name).tests)
    assert not suite(name).default
    assert asked == {(family, level): 6 if family in PROJECTS else 3 for family, level in asked}
    assert len(asked) == (28 if name == "engineer" else 20)
    assert {level for _, level in asked} == set(LEVELS)


def test_every_built_in_generator_has_a_version_and_is_a_family():
    modules = Path(generators.__file__).parent.glob("*.py")
    assert {path.stem for path in modules if b"\ndef make(" in path.read_bytes()} == set(VERSIONS) == set(FAMILIES)


def hashes(family):
    tests = load_suite(SUITES / f"{FAMILIES[family]}.toml").tests
    return {test.ask_hash for test in tests if test.family == family}


def test_raising_a_version_changes_the_hashes_of_that_family_alone(monkeypatch):
    before, neighbour = hashes("function"), hashes("repair")
    monkeypatch.setitem(VERSIONS, "function", VERSIONS["function"] + 1)
    assert not before & hashes("function")
    assert hashes("repair") == neighbour


def test_editing_a_comment_changes_no_hash(monkeypatch, tmp_path):
    before = hashes("money")
    copy = shutil.copytree(Path(generators.__file__).parent, tmp_path / "generators")
    for path in (copy / "money.py", copy / "material.py"):
        path.write_text(path.read_text() + "# A comment.\n")
    monkeypatch.setattr(generation, "_BUILT_IN", copy)
    assert hashes("money") == before


@pytest.mark.slow
@pytest.mark.parametrize("family", FAMILIES)
def test_prompts_are_short_and_seldom_repeat(family):
    assert max(len(test.prompt) for test in rows(family) if test.level == 1) < 900
    assert max(len(test.prompt) for test in rows(family)) < 4500
    assert len({question_hash(test) for test in rows(family)}) >= 0.95 * ROWS
