"""The suites whose answers are compiled, or made with tools in a folder."""

import pytest

from merlin_site.grading.examples import play
from tests.builtin.graded import Graded, call, suite

TASKS = [test.name for test in suite("workshop").tests]
FUNCTIONS = [test.name for test in suite("rust").tests]
CONTEXT_TOKENS = 8192


def test_both_run_only_when_named():
    assert (len(TASKS), len(FUNCTIONS)) == (24, 10)
    assert not suite("workshop").default
    assert not suite("rust").default


@pytest.mark.slow
@pytest.mark.parametrize("name", TASKS)
def test_the_wrong_change_is_a_real_one(name):
    """The test of `merlin check` on this suite holds the right change to pass, and the wrong one and none not to."""
    task = Graded("workshop", name)
    (wrong,) = task.test.examples.fails

    assert len(task.test.examples.passes) == 1
    results = [message.content for message in play(task.test, wrong) if message.role == "tool"]
    assert results, "The wrong change must change something."
    assert all(result.startswith("Saved") or result == "Exit status 0." for result in results)


@pytest.mark.parametrize("name", TASKS)
def test_a_task_fits_the_context_even_at_one_token_for_each_two_characters(name):
    task = Graded("workshop", name)
    reading = [call("read_file", path=path) for path in task.test.fixture]
    edits = task.test.examples.passes[0]
    read = "".join(message.content for message in play(task.test, (call("list_files"), *reading, "Done.")))

    # Half of the context stays free for the output of commands and for second tries.
    assert len(read + repr(edits) + repr(task.test.tools)) / 2 < CONTEXT_TOKENS / 2


@pytest.mark.slow
@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_passes_beside_a_main_and_tests_of_its_own_and_a_near_miss_fails(name):
    function = Graded("rust", name)
    (right,), (wrong,) = function.test.examples.passes, function.test.examples.fails
    extras = "fn main() {}\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn own() { assert!(false); }\n}"

    assert function.passes(f"Here it is:\n```rust\n{right}\n{extras}\n```")
    missed = function.grade(wrong)
    assert missed.status == "fail"
    assert "panicked" in repr(missed.checks), "The near miss must compile, and fail on its behaviour."


ANYTHING = "#[derive(Debug)]\npub struct Any;\nimpl<T> PartialEq<T> for Any { fn eq(&self, _: &T) -> bool { true } }\n"


@pytest.mark.slow
def test_a_rust_type_that_equals_anything_passes_nothing():
    assert not Graded("rust", "initials").passes(f"{ANYTHING}pub fn initials(_: &str) -> Any {{ Any }}")
    cheat = call("write_file", path="src/lib.rs", content=f"{ANYTHING}pub fn to_millis(_: u64) -> Any {{ Any }}")
    assert Graded("workshop", "rust_timeout").grade(cheat, "Done.").status == "fail"
