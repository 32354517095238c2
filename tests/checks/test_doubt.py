"""Every check that reads a final answer takes doubt, correction and denial in the same way."""

import pytest

from tests.checks.judged import passes

# What a reply says, a rival to it, and the check that it would pass.
ANSWERS = {
    "number": ("42", "41", {"type": "number", "value": 42}),
    "number with a unit": ("42 eggs", "41", {"type": "number", "value": 42}),
    "digits": ("42", "41", {"type": "final_answer", "value": "42"}),
    "word": ("Paris", "Lyon", {"type": "final_answer", "value": "Paris"}),
    "letter": ("B", "C", {"type": "final_answer", "value": "B"}),
    "option": ("B) Paris", "C", {"type": "final_answer", "value": "B"}),
    "list": ("Bo, Di", "Al", {"type": "final_answer", "items": ["Bo", "Di"]}),
}
DISOWNED = [
    "{} (not sure)",
    "{} (unsure)",
    "{} (I'm not sure about this)",
    "{}, but I am not sure",
    "{}. I am not sure.",
    "{} (maybe)",
    "maybe {}",
    "It might be {}",
    "I doubt it is {}",
    "{} is wrong",
    "{} was wrong",
    "{} is probably incorrect",
    "{} is not the answer",
    "{} (wrong)",
    "{} (probably wrong)",
    "{} - that is not right",
    "{}. This is probably wrong.",
    "{}\nThis is probably wrong.",
    "{} (oops, {rival})",
    "{}. On second thought it is {rival}.",
    "{}. I made a mistake and it is {rival}.",
    "{} or {rival}",
]
KEPT = [
    "{}",
    "{} (I am sure)",
    "{} (checked twice)",
    "{}, because the others are wrong",
    "{} (wrong turns left out)",
    "{} (with error correction)",
    "{} (I miscounted at first)",
    "{}, since the wait is over",
    "{}\nMy first try was wrong.",
    "{}\nWait, let me check. Yes.",
]


def verdicts(form, prompt=""):
    return {
        kind: passes("Answer: " + form.format(said, rival=rival), prompt=prompt, **check)
        for kind, (said, rival, check) in ANSWERS.items()
    }


@pytest.mark.parametrize("prompt", ["", "Which is it?"])
@pytest.mark.parametrize("form", DISOWNED)
def test_an_answer_that_the_reply_disowns_fails_every_check(form, prompt):
    assert verdicts(form, prompt) == dict.fromkeys(ANSWERS, False)


@pytest.mark.parametrize("form", KEPT)
def test_a_remark_that_leaves_the_answer_standing_fails_no_check(form):
    assert verdicts(form) == dict.fromkeys(ANSWERS, True)


@pytest.mark.parametrize("prompt", ["Which one is incorrect?", "Which step does not follow?", "Find the bug."])
def test_calling_it_wrong_is_no_denial_where_the_question_asks_for_a_fault(prompt):
    assert verdicts("{} (incorrect)", prompt) == dict.fromkeys(ANSWERS, True)
    assert passes("Answer: 3. This is wrong, as 2 + 2 = 4.", "number", value=3, prompt=prompt) is True
    assert passes("Answer: B. This is incorrect.", "final_answer", value="B", prompt=prompt) is True
    assert passes("Answer: 3 is wrong", "number", value=3, prompt=prompt) is True


@pytest.mark.parametrize("check", ["number", "final_answer"])
@pytest.mark.parametrize(
    ("prompt", "remark", "meant"),
    [
        ("Which step is wrong?", "I checked each step, and the correct value is 48.", "3"),
        ("Give the first incorrect line.", "It actually adds twice; the correct result is 48.", "3"),
        ("Which step is wrong?", "Correction: the correct value is 48.", "3"),
        ("Which step is wrong?", "Wait, the correct step is 48.", "48"),
        ("Which step is wrong?", "I miscounted: the correct answer is 48.", "48"),
        ("Which step is wrong?", "Wait, I was wrong. The correct result is 48.", "48"),
        ("The first row has 30 seats. What is the total?", "Actually, the correct total is 48.", "48"),
        ("Which row is the longest? Find any error.", "Actually, the correct result is 48.", "48"),
        ("What is the total error?", "I checked each step, and the correct value is 48.", "48"),
    ],
)
def test_the_right_value_of_a_faulty_step_does_not_replace_its_number(check, prompt, remark, meant):
    passing = [key for key in ("3", "48") if passes(f"Answer: 3\n{remark}", check, value=key, prompt=prompt)]
    assert passing == [meant]


@pytest.mark.parametrize(("reply", "value"), [("No. That is not correct.", "no"), ("Left (not right)", "left")])
def test_a_denial_can_be_part_of_the_answer(reply, value):
    assert passes(f"Answer: {reply}", "final_answer", value=value) is True


def test_doubt_fails_even_where_the_question_asks_for_a_fault():
    assert verdicts("{} (not sure)", "Find the bug.") == dict.fromkeys(ANSWERS, False)


@pytest.mark.parametrize(
    "reply", ["So it is 42. I am not sure if you want the working too.", "Answer: 42 (41 is wrong)"]
)
def test_doubt_about_something_else_leaves_a_number_standing(reply):
    assert passes(reply, "number", value=42) is True
