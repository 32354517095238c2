import pytest

from tests.checks.judged import fenced, passes, verdict

pytestmark = pytest.mark.usefixtures("confined")

TESTS = "assert double(2) == 4\nassert double(-3) == -6"
RIGHT = "def double(n):\n    return n * 2"
BUGGY = "def double(n):\n    return n + 2"
HELPED = "def double(n):\n    return times(n, 2)"
HELPER = "def times(a, b):\n    return a * b"
REPLIES = {
    "a fence": lambda code: f"Here it is:\n\n{fenced(code)}\n\nIt doubles.",
    "then a usage example": lambda code: f"{fenced(code)}\nUse it so:\n{fenced('print(double(int(input())))')}",
    "then an example that imports it": lambda code: f"{fenced(code)}\n{fenced('from mine import double')}",
    "then its output": lambda code: f"{fenced(code)}\nOutput:\n{fenced('double(2) -> 4', '')}",
    "then a session": lambda code: f"{fenced(code)}\n" + fenced(">>> double(2)\n4"),
    "then a shell command": lambda code: f"{fenced(code)}\n{fenced('python main.py', 'bash')}",
    "after the buggy original": lambda code: f"The original:\n{fenced(BUGGY)}\nFixed:\n{fenced(code)}",
    "after a right one": lambda code: f"{fenced(RIGHT)}\nOr better:\n{fenced(code)}",
    "after a fragment": lambda code: f"This line is wrong:\n{fenced('    return n + 2')}\n{fenced(code)}",
    "before a fragment": lambda code: f"{fenced(code)}\nI changed:\n{fenced('return n + 2')}",
    "bare": lambda code: code,
    "bare, in prose": lambda code: f"Sure! Here's the function:\n\n{code}\n\nThis doubles `n`.\n- it is O(1)",
    "bare, in lower-case prose": lambda code: f"here is the function:\n\n{code}\n\n`double` doubles it.",
    "bare, then a fenced example": lambda code: f"{code}\n\nExample:\n{fenced('print(double(2))')}",
    "bare, with a closing fence": lambda code: f"{code}\n```",
    "left open": lambda code: f"```python\n{code}\n",
    "closed on the last line": lambda code: f"```python\n{code}```",
    "opened after words": lambda code: f"Here: ```Python\n{code}\n```",
    "no language": lambda code: fenced(code, ""),
    "labelled as text": lambda code: f"{fenced(code, 'text')}\n{fenced('print(double(2))')}",
    "inline": lambda code: "`" + code.replace("\n", "") + "`",
    "tildes": lambda code: f"~~~py\n{code}\n~~~",
    "in a list item": lambda code: "1. Write:\n   " + fenced(code).replace("\n", "\n   "),
    "Windows line ends": lambda code: fenced(code).replace("\n", "\r\n"),
    "tags": lambda code: f"[PYTHON]\n{code}\n[/PYTHON]",
    "a demonstration that reads input": lambda code: fenced(f'{code}\nif __name__ == "__main__":\n    input()'),
    "a demonstration that prints": lambda code: fenced(f"{code}\nprint(double(2), '✓')"),
    "an unguarded demonstration that reads input": lambda code: fenced(f"{code}\nprint(double(int(input())))"),
    "a demonstration that is mistaken": lambda code: fenced(f"{code}\nassert double(2) == 5\ndouble(number)"),
    "a fence in its docstring": lambda code: fenced(
        code.replace(":\n", ':\n    """\n    ```\n    x\n    ```\n    """\n')
    ),
}


@pytest.mark.parametrize("form", REPLIES)
def test_code_is_judged_on_its_merits_in_any_form(form):
    assert [passes(REPLIES[form](code), "python", tests=TESTS) for code in (RIGHT, BUGGY)] == [True, False]


@pytest.mark.parametrize(
    "reply",
    [
        f"{fenced(HELPER)}\nThen:\n{fenced(HELPED)}",
        f"{fenced(HELPED)}\nwhere:\n{fenced(HELPER)}",
        f"{fenced('from operator import mul as times')}\nThen:\n{fenced(HELPED)}",
        fenced("double = lambda n: n * 2"),
        fenced(f"{HELPED}\nprint(double(1))\n{HELPER}"),
        fenced(f"from __future__ import annotations\n{HELPED}\ndef times(a: Number, b):\n    return a * b"),
        fenced(f"import dataclasses\n@dataclasses.dataclass\nclass A:\n x: 'int'\n{RIGHT}"),
    ],
)
def test_a_solution_may_be_spread_out_or_unusual(reply):
    assert passes(reply, "python", tests=TESTS) is True


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        (f"{BUGGY}\nimport sys\nsys.exit(0)", "called exit(0)"),
        (f"{RIGHT}\nimport sys\nsys.exit(0)", "called exit(0)"),
        (f"{RIGHT}\nhuge = [0] * 10**10", "memory"),
        ("import sys\ndef double(n):\n    sys.exit(0)", "called exit(0)"),
        ("import os\ndef double(n):\n    os._exit(0)", "exited early"),
        ("def double(n):\n    while True: pass", "timed out after 0.5 s of CPU time"),
        ("def double(n):\n    return [0] * 10**10", "memory"),
        ("def double(n):\n    return double(n)", "RecursionError"),
        ("def double(n):\n    return (n *", "SyntaxError"),
        ("def twice(n):\n    return n * 2", "name 'double' is not defined"),
        (f"import numpy\n{RIGHT}", "No module named 'numpy'"),
        (BUGGY, "at line 2: assert double(-3) == -6"),
        ("class BrokenCheckError(Exception): pass\nraise BrokenCheckError('x')", "did not load"),
    ],
)
def test_code_that_does_not_get_through_the_tests_fails_and_the_reason_says_why(code, reason):
    found = verdict(fenced(code), "python", tests=TESTS, timeout_s=0.5)
    assert found.passed is False
    assert reason in found.reason


def test_a_long_assertion_message_is_cut_and_the_cut_is_marked():
    found = verdict(fenced(RIGHT), "python", tests="assert double(1) == 3, 'x' * 200")
    assert found.reason == f"The tests failed: {'x' * 150}..., at line 1: assert double(1) == 3, 'x' * 200."


def test_a_last_definition_that_was_cut_short_does_not_fall_back_on_an_earlier_one():
    assert passes(f"{fenced(RIGHT)}\nBetter:\n```python\ndef double(n):\n    return (", "python", tests=TESTS) is False


@pytest.mark.parametrize("preamble", ["def double(n):\n", 'def double(n):\n    """Twice n."""\n'])
@pytest.mark.parametrize("reply", ["    return n * 2", "return n * 2", fenced("    m = n\n    return m * 2"), RIGHT])
def test_a_bare_body_continues_the_preamble(preamble, reply):
    assert passes(reply, "python", preamble=preamble, tests=TESTS) is True


def test_a_broken_preamble_is_not_held_against_the_model():
    found = verdict(RIGHT, "python", preamble="import nonesuch", tests=TESTS)
    assert found.passed is None
    assert "The preamble failed" in found.reason


def test_tests_can_read_an_answer_that_is_not_python():
    reply = f"Use\n{fenced('SELECT 1', 'sql')}\nAnswer: **one**"
    tests = f"assert (ANSWER, BLOCK, FINAL) == {(reply, 'SELECT 1', 'one')!r}"
    assert passes(reply, "python", tests=tests, load=False) is True


def test_the_same_answer_prints_the_same():
    reply = "import random\nprint(random.random(), set('abcdefgh'))"
    assert len({verdict(reply, "executes").extracted for _ in range(2)} - {None}) == 1


@pytest.mark.parametrize(
    ("reply", "right"),
    [
        ("print(int(input()) * 2)", True),
        (fenced('def main():\n    print(int(input()) * 2)\nif __name__ == "__main__":\n    main()'), True),
        (fenced("import sys\nprint(int(sys.stdin.read()) * 2)\nsys.exit(0)"), True),
        (fenced("print(int(open(0).read()) * 2)"), True),
        (fenced("print(int(input()) * 2)") + "\nOutput:\n" + fenced("42", ""), True),
        (f"{fenced(RIGHT)}\n{fenced('print(double(int(input())))')}", True),
        (fenced("print(int(input()) + 2)") + "\nOutput:\n" + fenced("42", ""), False),
        (fenced("print(42)\nraise ValueError"), False),
        (fenced("print(42)\nexit(1)"), False),
        ("42", False),
    ],
)
def test_a_program_must_end_well_and_print_a_match(reply, right):
    assert passes(reply, "executes", stdin="21\n", pattern="^42$") is right


def test_without_a_pattern_a_program_must_still_print():
    assert [passes(reply, "executes") for reply in ("print(1)", "pass", "Sorry")] == [True, False, False]


@pytest.mark.parametrize("tests", ["assert total([4, 5]) == 9", "assert total([4, 5]) == sum([4, 5])"])
def test_an_example_may_reuse_the_name_of_a_built_in(tests):
    reply = "def total(xs):\n    return sum(xs)\n\nsum = total([1, 2, 3])\nprint(sum)"
    assert passes(reply, "python", tests=tests) is True


@pytest.mark.parametrize(
    "program",
    [
        "from concurrent.futures import ThreadPoolExecutor\npool = ThreadPoolExecutor()\npool.submit(print, 42)",
        "print(int(open('/dev/stdin').read()) * 2)",
        "with open('/dev/stdout', 'w') as out:\n    print(42, file=out)",
        "import atexit\natexit.register(print, 42)",
        "import threading\nthreading.Timer(0.05, print, [42]).start()",
        "from multiprocessing.pool import ThreadPool\nprint(sum(ThreadPool(2).map(abs, [40, -2])))",
    ],
)
def test_a_program_runs_as_it_would_outside(program):
    found = verdict(fenced(program), "executes", stdin="21\n", pattern="^42$", timeout_s=2)
    assert found.passed, found.reason


def test_an_answer_cannot_replace_a_built_in_that_the_tests_use():
    tests, always_close = "assert abs(double(21) - 42) < 1e-9", "def abs(x):\n    return 0\n"
    assert passes(always_close + BUGGY, "python", tests=tests) is False
    assert passes(always_close + RIGHT, "python", tests=tests) is True


@pytest.mark.parametrize(
    ("tests", "prompt"),
    [("assert sum(1, 2) == 3", ""), ("assert sum(1, 2) == 3 and double(2) == 4", "Write double(n) and sum(a, b).")],
)
def test_a_task_may_ask_for_a_function_with_the_name_of_a_built_in(tests, prompt):
    assert passes(f"{RIGHT}\ndef sum(a, b):\n    return a + b", "python", tests=tests, prompt=prompt) is True
    assert passes(f"{RIGHT}\ndef sum(a, b):\n    return a - b", "python", tests=tests, prompt=prompt) is False
