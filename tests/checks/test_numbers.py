import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.checks.judged import passes, verdict

RIGHT = [
    ("$29.00.", 29),
    ("70,000", 70000),
    ("(42).", 42),
    ("**42**", 42),
    (r"\[ \boxed{42} \]", 42),
    ("42", "42.0"),
    ("It is -5.", -5),
    ("It is −5 °C.", -5),
    ("Answer: -$5.50", -5.5),
    ("Answer: $-5.50", -5.5),
    ("Answer: .5", 0.5),
    ("Answer: 3/8", 0.375),
    ("Answer: 0.375", "3/8"),
    ("Answer: 2 1/2 hours", 2.5),
    ("Answer: 150 minutes (2 hours 30 minutes)", 150),
    ("In 3 hours 45 boxes are packed.", 45),
    ("Answer: 2½", 2.5),
    ("Answer: 12.5%", 12.5),
    ("Answer: 12.5%", 0.125),
    ("Answer: 1/3 (about 33.3%)", "1/3"),
    ("Answer: 3/8, or 37.5%", "3/8"),
    ("Answer: 3/8 = 0.375", 0.375),
    ("Answer: 1.5 million", 1_500_000),
    ("Answer: 1.2e3", 1200),
    (r"Answer: $1.2 \times 10^{3}$", 1200),
    ("Answer: 70 000", 70000),
    ("Answer: 70\u202f000", 70000),
    ("Answer: forty-two", 42),
    ("Seven.", 7),
    ("Answer: 42km", 42),
    ("Answer: 42 m^2", 42),
    ("Answer: 42 m²", 42),
    ("Answer: the 42nd", 42),
    ("Answer: USD42", 42),
    ("Answer: x=42", 42),
    ("Answer:42", 42),
    ("答案是42。", 42),
    ("Answer: ４２", 42),
    ("6 × 7 = 42\n\n**Answer:** 42\n\nThat took 2 steps.", 42),
    ("**Final Answer: 42**\nI checked it 3 times.", 42),
    ("**Answer**: `42`\nSee step 2.", 42),
    ("### Final Answer\n\n42 eggs\n\nSee step 2.", 42),
    ("Answer:\n\\[\n42\n\\]\nSee step 2.", 42),
    ("- Answer: 42\n- Confidence: 90%", 42),
    ("✅ Answer: 42 (after 3 steps)", 42),
    ("Answer: 41\nWait, I dropped one.\nAnswer: 42", 42),
    ("First \\boxed{41}, which is off by one.\nSo \\boxed{42}.", 42),
    ("Answer: 6 × 7 = 42", 42),
    ("Answer: 42 (6 × 7)", 42),
    ("Answer: 42 eggs in 3 days", 42),
    ("Answer: In 3 days she sells 42 eggs.", 42),
    ("Answer: She sells 42 eggs in 3 days.", 42),
    ("Answer: The total cost is $42 for 3 cables.", 42),
    ("Answer: The 3 cables cost $42.", 42),
    ("Answer: 42, because 6 rows hold 7 each.", 42),
    ("Answer: 42, not 41", 42),
    ("**Answer:** She makes **$18** a day by selling 9 eggs.", 18),
    ("Answer: 16 is the next number after 8", 16),
    ("Answer: 42 out of 100", 42),
    ("The answer is 42, since 6 × 7 is what was asked.", 42),
    ("The answer is 42.\n\nLet me know if you need anything else!", 42),
    ("Final Answer: The final answer is $\\boxed{42}$. I hope it is correct.", 42),
    ("Final Answer: The final answer is $42$. I hope it is correct.", 42),
    (r"\boxed{\$1{,}234.50}", 1234.5),
    (r"\boxed{1,\!234}", 1234),
    (r"\boxed{\dfrac{3}{8}}", 0.375),
    (r"\boxed{-\frac{1}{2}}", -0.5),
    (r"\boxed{42\ \text{eggs}}", 42),
    (r"\boxed{\text{Answer: } 42}", 42),
    (r"\boxed{x = 42}", 42),
    (r"\boxed{25\%}", 25),
    (r"\boxed {42} in 3 days", 42),
    ("\\boxed{\n42\n}", 42),
    ("<answer>42</answer>", 42),
    ('{"answer": 42}', 42),
    ("13.50 + 19 = 32.50\nTotal: $32.50", 32.5),
    ("She goes from 5 to 6", 6),
    ("10 - 4 = 6", 6),
    ("She buys 3 for $42.", 42),
    ("Answer: She buys 3 cables for $42.", 42),
    ("Answer: 42\r\nThat took 2 steps.\r\n", 42),
    ("To find the answer:\n1. Take 6.\n2. Multiply by 7.\nThat gives 42.", 42),
    ("Answer:\n1. Take 6 rows.\n2. Multiply by 7.\n\nThat gives 42.", 42),
    ("Answer:\nShe has 6 rows.\nEach holds 7.\nSo she has 42.", 42),
    ("Answer: Let us work through it.\n6 rows of 7 make 42.", 42),
    ("Answer: 42\n\nTo check the answer: 42 / 7 = 6.", 42),
    ("Answer: 41\n\nWait, I dropped one. So the answer is 42.", 42),
    ("Answer: 41.6\n\nRounded, the answer is 42.", 41.6),
    ("Answer: 42\n\nActually, the answer is confirmed by step 3.", 42),
    ("The answer - if she sells 3 boxes - needs working.\n6 x 7 = 42", 42),
    ("Answer: 463\nWait, I forgot one. So the correct count is 464.", 464),
    ("Answer: 42\nWait, let me check. The first part is 30. Good.", 42),
    ("Answer: 42\nI forgot to mention that the tax is 5%.", 42),
    ("Answer: It adds up to 42.", 42),
    ("Answer: about 42", 42),
    ("Answer: 48\nNo, 50.", 50),
    ("Answer: 42\nOn second thought, I will leave it as it is.", 42),
    ("Answer: 42\nIs there a remainder?\nNo, it divides evenly.", 42),
    ("Answer: 42\nWait, let me verify: it is 6 rows of 7. Yes.", 42),
    ("Answer: 42\nThe correction factor is 3, as used above.", 42),
]
WRONG = [
    ("Answer: 48 is wrong", 48),
    ("Answer: I cannot tell whether it is 48", 48),
    ("I don't think it is 48.", 48),
    ("Answer: maybe 48", 48),
    ("Answer: probably 48, but I am not sure", 48),
    ("Answer: 48\nNo, 50.", 48),
    ("Answer: 48\nOn second thought, the total is 50.", 48),
    ("Answer: 463\nWait, I forgot one. So the correct count is 464.", 463),
    ("Answer: 463\nI missed one, which makes 464.", 463),
    ("Answer: 463\nActually, it is 464.", 463),
    *((f"Answer: {bound} 245.00", 245) for bound in ("over", "under", "above", "below", "nearly", "at least", "≥")),
    ("Answer: up to $245", 245),
    ("Answer: 245 or more", 245),
    ("25", 5),
    ("5", -5),
    ("-5", 5),
    ("33.14", 3.14),
    ("3.141", 3.14),
    ("70,000", 70),
    ("70,000", 0),
    ("Answer: 3/8", 8),
    ("Answer: 3/8", 3),
    ("Answer: 0.33", "1/3"),
    ("Answer: 12:30", 30),
    ("Answer: 2^5", 5),
    ("Answer: 2^5", 2),
    (r"\boxed{5\sqrt{2}}", 5),
    (r"\boxed{5\sqrt{2}}", 2),
    (r"\boxed{5\pi}", 5),
    ("Answer: 1/0", 1),
    ("Answer: not 5", 5),
    ("Answer: more than 5", 5),
    ("Answer: none\nI tried 5 ways.", 5),
    ("It is 42 at first.\nAnswer: 41", 42),
    ("Answer: 42\nNo, one was counted twice.\nAnswer: 41", 42),
    ("Answer: 6 × 7", 7),
    ("Answer: 42 eggs in 3 days", 3),
    ("Answer: She sells 42 eggs in 3 days.", 3),
    ("Answer: 42 out of 100", 100),
    ("I don't know.", 0),
    ("No one can say.", 1),
    ("That is a hard one.", 1),
    ("I can't answer this one.", 1),
    ("Answer: 9007199254740993", 9007199254740992),
    ("Answer: 42\n\nWait, that is wrong. The answer is 41.", 42),
    ("Answer: 42. No, it is 41.", 42),
    ("Answer: 42. Sorry, it should be 41.", 42),
    ("Answer: anything but 42", 42),
    ("Answer: it cannot be 42", 42),
]
HEDGES = [
    "Answer: 5 hours 6 minutes",
    "She is 5 feet and 6 inches tall.",
    "Answer: 5 or 6",
    "Answer: 5, or maybe 6",
    "Answer: either $5 or $6",
    "Answer: 5 (or 6)",
    "Answer: 5 (maybe 6)",
    "Answer: 5 eggs or 6 eggs",
    "Answer: 5-6",
    "Answer: 5 to 6",
    "Answer: 5, 6",
    "Answer: 5 and 6",
    "Answer: 5 6",
    "Answer: between 5 and 6",
    "Answer: 5\nor 6",
    "Answer: 5 or Answer: 6",
    "Answer: 5, but it could be 6",
    "Answer:\n- 5\n- 6",
    r"\boxed{5} or \boxed{6}",
    r"\boxed{5 \text{ or } 6}",
    "It is 5 or 6.",
    "The answer is 5 or 6.",
    "five or six",
]


@pytest.mark.parametrize(("reply", "value"), RIGHT)
def test_the_final_number_is_read_in_any_usual_form(reply, value):
    assert passes(reply, "number", value=value) is True


@pytest.mark.parametrize(("reply", "value"), WRONG)
def test_a_number_that_is_not_the_answer_fails(reply, value):
    assert passes(reply, "number", value=value) is False


@pytest.mark.parametrize("reply", HEDGES)
def test_an_answer_that_offers_two_numbers_passes_as_neither(reply):
    assert [passes(reply, "number", value=value) for value in (5, 6)] == [False, False]


def test_the_tolerance_is_inclusive_and_decimal():
    found = [passes(reply, "number", value=0.3, tolerance=0.1) for reply in ("0.19", "0.2", "0.4", "0.41")]
    assert found == [False, True, True, False]


def test_a_failure_says_what_was_read():
    found = verdict("So 41 eggs.", "number", value=42)
    assert (found.extracted, found.reason) == ("41", "The final number is 41, not 42.")


@given(
    cents=st.integers(-(10**11), 10**11),
    style=st.sampled_from(["{:.2f}", "{:,.2f}", "${:,.2f}"]),
    frame=st.sampled_from(["%s", "So it is %s.", "3 + 4 = 7\nAnswer: **%s**\nIn 2 steps.", "\\boxed{%s}", "(%s)"]),
)
def test_any_amount_passes_as_itself_and_not_as_a_cent_more(cents, style, frame):
    reply = frame % style.format(cents / 100)
    assert passes(reply, "number", value=cents / 100) is True
    assert passes(reply, "number", value=(cents + 1) / 100) is False


def test_a_bound_answers_a_question_that_asks_for_one():
    assert passes("Answer: at least 5", "number", value=5, prompt="What is the fewest buses that will do?") is True
