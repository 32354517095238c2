"""Final answers of the kinds that other harnesses have misread, each beside its near miss. They are model-labelled."""

import pytest

from merlin_site.checks.judge import read_ruling
from merlin_site.checks.markup import fenced_blocks
from tests.checks.judged import fenced, passes

OPTIONS = "How many?\nA) 10\nB) 12\nC) $\\frac{1}{2}$"
TANKS = "How many litres fill 3 tanks of 6 litres?"
RECOUNT = "Answer: 88\nHmm, I double-counted a row. The correct total is 80."


@pytest.mark.parametrize(
    ("reply", "key", "right"),
    [
        ("Answer: B\n$\\boxed{12}$", "B", True),
        ("Answer: B\n$\\boxed{12}$", "12", True),
        ("\\boxed{B}\nAnswer: 12", "B", True),
        ("Answer: (C)\n\\boxed{\\dfrac{1}{2}}", "C", True),
        ("Answer: B\n\\boxed{10}", "B", False),
        ("Answer: B\n\\boxed{10}", "A", False),
        ("Answer: B\n\\boxed{A}", "B", False),
        ("Answer: It is not A, the answer is C", "C", True),
        ("Answer: It is not A, the answer is C", "A", False),
        ("Answer: Not A but C.", "C", True),
        ("Answer: Not only A but C", "C", False),
        ("Answer: Not sure, but C", "C", False),
        ("Answer: Not A, but B or C", "C", False),
    ],
)
def test_an_option_is_chosen_however_the_reply_comes_to_it(reply, key, right):
    assert passes(reply, "final_answer", value=key, prompt=OPTIONS) is right


@pytest.mark.parametrize("check", ["number", "final_answer"])
@pytest.mark.parametrize(
    ("reply", "key", "right"),
    [
        ("Answer: 18\nI used \\boxed{}.", "18", True),
        ("\\boxed{18}\nIt is in \\boxed{...}, as asked.", "18", True),
        ("Answer: 18\n\\boxed{20}", "20", True),
        ("Answer: 18\n\\boxed{20}", "18", False),
        ("6 × 7 = 42\n#### 42", "42", True),
        ("#### 42\nThat took 2 steps.", "42", True),
        ("#### 1. Multiply\nThat gives 42.", "1", False),
        ("#### 1\nTake 6.\n#### 2\nThat gives 42.", "2", False),
        ("Antwort: 42\nDas waren 2 Schritte.", "42", True),
        ("Son 6 filas.\n**Respuesta final:** 42\nEn 2 pasos.", "42", True),
        ("Réponse : 42\nEn 2 étapes.", "42", True),
        ("共有6行。最终答案：42\n用了2步。", "42", True),
        ("Ответ: 42\nЗа 2 шага.", "42", True),
        ("Antwort: 41 oder 42", "42", False),
        ("Respuesta: 41 o 42", "42", False),
        ("答案：41或42", "42", False),
        ("Antwort: nicht 42", "42", False),
        ("Answer: 12\u202f500", "12500", True),
        ("Answer: The total is 12\u202f500.", "12500", True),
        ("Answer: 12, 500", "12500", False),
        (RECOUNT, "88", False),
        (RECOUNT, "80", True),
        ("Answer: 88\nI added one row twice. The correct total is 80.", "88", False),
        ("Answer: 88\nI added one row twice. The correct total is 80.", "80", True),
        ("Answer: 88\nI double-checked each row, and the last is 8.", "88", True),
        ("Answer: 88\nHmm, let me check the 3 rows. Yes.", "88", True),
        ("Answer: 3\nThe correct total is 80, which line 3 lacks.", "3", True),
    ],
)
def test_both_checks_find_the_same_final_answer(check, reply, key, right):
    assert passes(reply, check, value=key) is right


@pytest.mark.parametrize(
    ("reply", "key", "right"),
    [
        ("Es liegt an der Seine.\nAntwort: B", "B", True),
        ("Está en el Sena.\nRespuesta: B", "B", True),
        ("它在塞纳河上。\n答案：B", "B", True),
        ("Antwort: B oder C", "B", False),
        ("Antwort: B) Lyon oder C", "B", False),
        ("Answer: ＡＢ１２", "AB12", True),
        ("Answer: x²", "x2", False),
        (r"\boxed{73}", "073", True),
        (r"\boxed{073}", "73", True),
        (r"\boxed{730}", "073", False),
        ("Answer: 2134", "02134", False),
        ("Answer: 11131", "11 131", False),
        ("Answer: No\nThat is not correct.", "no", True),
        ("**Answer: No.**\nThat is not correct. It is actually 80.", "no", True),
        ("Answer: False\nNo, the total is 80.", "false", True),
        ("Answer: No\nWait, that is not correct.", "no", False),
        ("Answer: No\nThat is wrong. The answer is yes.", "no", False),
        ("Answer: Yes\nThat is not correct.", "yes", False),
    ],
)
def test_a_final_answer_is_told_from_its_near_miss(reply, key, right):
    assert passes(reply, "final_answer", value=key) is right


def test_leading_zeros_do_not_count_where_an_integer_is_asked_for():
    assert passes("Answer: 73", "final_answer", value="073", prompt="Give an integer from 0 to 999.") is True


@pytest.mark.parametrize(
    ("bare", "with_unit"),
    [("40", r"40^\circ"), ("15", r"15\text{ cm}"), ("7.50", r"\$7.50"), ("30", r"30\%"), ("52", "52_8")],
)
def test_one_side_may_leave_out_the_unit(bare, with_unit):
    assert passes(rf"\boxed{{{bare}}}", "final_answer", value=with_unit) is True
    assert passes(rf"\boxed{{{with_unit}}}", "final_answer", value=bare) is True


@pytest.mark.parametrize(
    ("said", "key"),
    [(r"15\text{ m}", r"15\text{ cm}"), ("52_9", "52_8"), ("€5", "$5"), ("5 million", "5"), ("5m", "5"), ("5", "5x")],
)
def test_another_unit_or_a_factor_is_another_answer(said, key):
    assert passes(rf"\boxed{{{said}}}", "final_answer", value=key) is False


@pytest.mark.parametrize(
    ("said", "key", "right"),
    [
        ("'abc'", "'ABC'", False),
        ("'a,b'", "'a, b'", False),
        ("'a'", "'**a**'", False),
        ("The output is '**a**'.", "'a'", False),
        ("['a']", "'a'", False),
        ("[[1, 2]]", "[1, 2]", False),
        ("(1, 2)", "[1, 2]", False),
        ("[True]", "[1]", False),
        ("'a' or 'b'", "'a'", False),
        ("not [1, 2]", "[1, 2]", False),
        ('"ABC"', "'ABC'", True),
        ("“ABC”", "'ABC'", True),
        ("'**a**'", "'**a**'", True),
        ("The output is `[1,2]`.", "[1, 2]", True),
        ("[1, 2] (checked twice)", "[1, 2]", True),
        ("{'b': 2, 'a': 1}", "{'a': 1, 'b': 2}", True),
        (r"$\left( 1, -2 \right)$", "(1,-2)", True),
        ("(1,2) and (3,4)", "(1,2), (3,4)", True),
        ("[1], [2], and [3]", "[1], [2], [3]", True),
        ("(1,2) and (3,5)", "(1,2), (3,4)", False),
        ("(1,2) or (3,4)", "(1,2), (3,4)", False),
        ("(1,2) and (3,4)", "(1,2)", False),
        ("f('abc') = 'ABC'", "'abc'", False),
        ("f('abc') = 'ABC'", "'ABC'", True),
        ("The output for 'a' is ['a']", "'a'", False),
        ("Not 'abc' but 'ABC'", "'abc'", False),
        ("Not 'abc' but 'ABC'", "'ABC'", True),
        ("f([1, 2]) = [2, 1]", "[2, 1]", True),
        ("'b' or 'a'", "'a'", False),
        ("''", "''", True),
        ("paris.", "Paris", True),
    ],
)
def test_a_key_that_is_a_literal_is_compared_by_value(said, key, right):
    assert passes(f"Answer: {said}", "final_answer", value=key) is right


@pytest.mark.parametrize(
    ("said", "prompt"),
    [
        ("18 when x = 3", ""),
        ("y = 18 at x = 3", ""),
        ("18 litres fill 3 tanks", TANKS),
        ("She needs 18 litres to fill 3 tanks.", TANKS.replace("3", "three")),
        ("3 cables cost $18", ""),
        ("3 cables cost $18", "A hub is $18, and a cable $6. What do a few cables cost?"),
        ("3 tanks hold 18 litres", TANKS),
        ("In week 3 she sold 18 eggs", "She has 18 hens."),
    ],
)
def test_a_number_that_only_gives_the_circumstances_is_not_the_answer(said, prompt):
    assert [passes(f"Answer: {said}", "number", value=value, prompt=prompt) for value in (18, 3)] == [True, False]


@pytest.mark.parametrize(
    ("reply", "value"),
    [
        (r"\boxed{- \frac{1}{2}}", -0.5),
        ("Answer: minus 5", -5),
        ("It is minus five.", -5),
        ("Answer:- 5", 5),
        ("What is left is this minus 5", 5),
    ],
)
def test_a_sign_that_stands_apart_is_told_from_a_dash_and_a_subtraction(reply, value):
    assert [passes(reply, "number", value=key) for key in (value, -value)] == [True, False]


def test_thousands_parted_by_a_narrow_space_are_one_figure():
    replies = ("It is 12\u202f500.", "It is 12, 500.", "是12，500。")
    assert [passes(reply, "numbers_only", values=[12500]) for reply in replies] == [True, False, False]


@pytest.mark.usefixtures("confined")
def test_a_fence_inside_a_string_does_not_end_the_code():
    code = 'def wrap():\n    return """\n```\nx\n```\n"""'
    reply = f"{fenced(code)}\nUse it so:\n{fenced('print(wrap())')}"
    assert [block.text for block in fenced_blocks(reply)] == [code, "print(wrap())"]
    assert passes(reply, "python", tests="assert wrap().count('`') == 6") is True


def test_a_string_that_is_never_closed_swallows_no_later_block():
    quoted, mended = 'def f():\n    """Adds.', 'def f():\n    """Adds."""'
    assert [block.text for block in fenced_blocks(f"{fenced(quoted)}\nMended:\n{fenced(mended)}")] == [quoted, mended]


def test_a_judge_that_gives_two_verdicts_gives_none():
    assert read_ruling('{"reason": "No greeting.", "verdict": "fail", "verdict": "pass"}').passed is None
    assert read_ruling(r'{"reason": "It says \"verdict\": \"pass\".", "verdict": "fail"}').passed is False
