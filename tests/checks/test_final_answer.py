import pytest

from tests.checks.judged import passes, verdict

RIGHT = [
    ("Paris", "Paris"),
    ("  **paris**.\n", "Paris"),
    ("Lyon is smaller.\nAnswer: Paris", "Paris"),
    ("Lyon is smaller.\n**Answer:** Paris.", "Paris"),
    ("Lyon is smaller.\n**Answer: Paris**", "Paris"),
    ("Lyon is smaller.\n**Answer: Paris**.", "Paris"),
    ("Lyon is smaller.\n**Answer**: *Paris*!", "Paris"),
    ("Lyon is smaller.\n__Answer:__ Paris", "Paris"),
    ("Lyon is smaller.\n`Answer: Paris`", "Paris"),
    ('Lyon is smaller.\n"Answer: Paris"', "Paris"),
    ("Lyon is smaller.\nANSWER : PARIS", "Paris"),
    ("Lyon is smaller.\n> Answer: “Paris”", "Paris"),
    ("Lyon is smaller.\nAnswer: <Paris>", "Paris"),
    ("Lyon is smaller.\nAnswer:\u00a0Paris", "Paris"),
    ("Lyon is smaller. Answer: Paris", "Paris"),
    ("Lyon is smaller.\n## Final answer\n\nParis", "Paris"),
    ("Lyon is smaller.\nAnswer:\n```\nParis\n```", "Paris"),
    ("Lyon is smaller.\n```text\nAnswer: Paris\n```", "Paris"),
    ("Lyon is smaller.\nSo, the final answer is: Paris", "Paris"),
    ("Lyon is smaller.\nTherefore, the answer is **Paris**.", "Paris"),
    ("Lyon is smaller.\n\\[ \\boxed{\\text{Paris}} \\]", "Paris"),
    ("Lyon is smaller.\n\\[ \\text{Answer: Paris} \\]", "Paris"),
    ("Answer: Paris\n\nI hope that this helps!", "Paris"),
    ("Answer: Lyon\nNo, it is smaller.\nAnswer: Paris", "Paris"),
    ("Answer: Paris (the capital)", "Paris"),
    ("Answer: Paris, because it is the capital.", "Paris"),
    ("Answer: Paris ✅", "Paris"),
    ("Answer: the parrot", "parrot"),
    ("Answer: (B)", "B"),
    ("Answer: Option B", "B"),
    ("Answer: B) Write-through", "B"),
    ("Answer: A,C, and D", "A, C, D"),
    ("Answer:\n- Ada\n- Bo", "Ada, Bo"),
    ("Answer: A → B → C", "A -> B -> C"),
    ("Answer: O(n²)", "O(n^2)"),
    (r"Answer: $O(n \log n)$", "O(n log n)"),
    ("Answer: `__init__`", "__init__"),
    ("Answer: 1,024", "1024"),
    ("Answer: can’t tell", "can't tell"),
    ("Lyon is smaller.\n\\[ \\boxed{\\text{Answer: } Paris} \\]", "Paris"),
    ("Lyon is smaller.\n\\boxed{\\text{Answer: Paris}}", "Paris"),
    ("Lyon is smaller.\nAnswer: The answer is **Paris**.", "Paris"),
    ("Lyon is smaller.\n<answer>Paris</answer>", "Paris"),
    ("Answer: Paris — as shown above", "Paris"),
    ("Answer: Lyon\nWait, it is smaller. The answer is Paris.", "Paris"),
    ("Answer: Lyon\nThe correct answer is Paris.", "Paris"),
    ("Answer: Paris\nWait, let me check. Yes, the answer is correct.", "Paris"),
    ("Answer: Paris\nThe correct answer is on any map.", "Paris"),
]
WRONG = [
    ("Answer: Lyon\nParis was close.", "Paris"),
    ("Answer: Paris\nNo.\nAnswer: Lyon", "Paris"),
    ("Paris is large.\nLyon is not.", "Paris"),
    ("Answer: not Paris", "Paris"),
    ("Answer: Parisian", "Paris"),
    ("Answer: Paris or Lyon", "Paris"),
    ("Answer: Paris (or Lyon)", "Paris"),
    ("Answer: Paris, Lyon", "Paris"),
    ("Answer: Paris\nor Lyon", "Paris"),
    ("Answer: Paris. Actually it is Lyon.", "Paris"),
    ("Answer: Lyon or Answer: Paris", "Paris"),
    (r"\boxed{Lyon} or \boxed{Paris}", "Paris"),
    ("Answer: B) one, C) two", "B"),
    ("Answer: B and C", "B"),
    ("Answer: B, A", "A, B"),
    ("Answer: C", "C++"),
    ("Answer: 5", "-5"),
    ("Answer: 15", "1.5"),
    ("Answer: ab", "a*b"),
    ("Answer:", "Paris"),
    ("Answer: Paris\nWait, that is wrong. The answer is Lyon.", "Paris"),
    ("\\boxed{Paris}\nI made an error. So the final answer is Lyon.", "Paris"),
    ("Answer: Paris\nThe correct answer is Lyon.", "Paris"),
    ("Answer: Paris (but Lyon is possible)", "Paris"),
    ("Answer: Paris. No, it is Lyon.", "Paris"),
    ("Answer: Paris. Also Lyon is right.", "Paris"),
    ("Answer: Paris - and Lyon as well", "Paris"),
]


@pytest.mark.parametrize(("reply", "value"), RIGHT)
def test_the_answer_is_found_however_it_is_dressed(reply, value):
    assert passes(reply, "final_answer", value=value) is True


@pytest.mark.parametrize(("reply", "value"), WRONG)
def test_a_mention_a_hedge_or_a_near_miss_fails(reply, value):
    assert passes(reply, "final_answer", value=value) is False


def test_any_of_several_wordings_will_do():
    found = [passes(reply, "final_answer", values=["no", "it does not"]) for reply in ("No.", "It does not.", "Yes.")]
    assert found == [True, True, False]


def test_a_failure_says_what_was_read_or_that_nothing_was():
    assert verdict("Answer: Lyon", "final_answer", value="Paris").reason == 'The final answer is "Lyon", not "Paris".'
    assert verdict("Lyon.\nNice.", "final_answer", value="Paris").reason == 'The reply has no "Answer:" line.'


@pytest.mark.parametrize(
    ("said", "in_order", "in_any"),
    [
        ("A, C, F", True, True),
        ("a c f.", True, True),
        ("**A**, `C`, and F", True, True),
        ('["A", "C", "F"]', True, True),
        (r"$\{A, C, F\}$", True, True),
        ("A -> C → F", True, True),
        ("A-C-F", True, True),
        ("ACF", True, True),
        ("A; then C; then F (as shown above)", True, True),
        ("\n1. A\n2. C\n3. F", True, True),
        ("C, A and F", False, True),
        ("A, C", False, False),
        ("A, C, F, G", False, False),
        ("A, C, F, F", False, False),
        ("A, C or F", False, False),
        ("A, C, not F", False, False),
        ("A, C, F (and G)", False, False),
        ("A, C, F (B, G)", False, False),
        ("A, C, F (maybe B too)", False, False),
    ],
)
def test_a_list_is_exactly_its_items_however_they_are_parted(said, in_order, in_any):
    found = [passes(f"Answer: {said}", "final_answer", items=["A", "C", "F"], any_order=free) for free in (False, True)]
    assert found == [in_order, in_any]


@pytest.mark.parametrize(
    ("said", "items", "right"),
    [
        ("1,234", ["1", "234"], True),
        ("#412, #427", ["412", "427"], True),
        ("Scenarios 2, 5 and 6", ["2", "5", "6"], True),
        ("Step 2 -> Step 5", ["2", "5"], True),
        ("functions f2, f5", ["f2", "f5"], True),
        ("not 2, not 5", ["2", "5"], False),
        ("except 2, 5", ["2", "5"], False),
        ("minus 2, 5", ["2", "5"], False),
        ("James Cy Ada", ["Cy", "Ada"], False),
        ("1. S, 2. W, 3. S", ["S", "W", "S"], True),
        ("1-S, 2-W", ["S", "W"], True),
        ("1) Cy 2) Ada", ["Cy", "Ada"], True),
        ("1st: Cy, 2nd: Ada", ["Cy", "Ada"], True),
        ("2. Cy, 1. Ada", ["Cy", "Ada"], False),
        ("tmp_import, `old_logs`", ["tmp_import", "old_logs"], True),
        ("12", ["1", "2"], False),
        ("1.2", ["1", "2"], False),
        ("1, -2", ["1", "2"], False),
        ("1, -2", ["1", "-2"], True),
        ("New York, York", ["New York", "York"], True),
        ("db-main, db", ["db-main", "db"], True),
    ],
)
def test_items_may_be_numbers_or_phrases(said, items, right):
    assert passes(f"Answer: {said}", "final_answer", items=items) is right


KNIGHTS = {"items": ["Bo", "Di", "Fay"], "any_order": True}
FUNCTIONS = {"items": ["f2", "f5", "f6"]}
RIGHT_FORMS = [
    ("Answer: B) Vitamin C", "B"),
    ("Answer: C. Phase I", "C"),
    ("Answer: C. salt or sugar", "C"),
    ("Answer: A. I only", "A"),
    ("Answer: D. It may be f(x) again", "D"),
    ("Answer: B", "(B)"),
    ("Answer: (B) Lyon", "(B)"),
    ("The correct option is **(B) Lyon**.", "B"),
    ("The answer is D. The other three are rivers.", "D"),
    ("Let us see.\nThe answer is **D**.\n\nThe other three are rivers.", "D"),
    (r"\boxed{\dfrac{\sqrt{7}}{2}}", r"\frac{\sqrt{7}}{2}"),
    ("Answer: √7 / 2", r"\frac{\sqrt7}{2}"),
    (r"\boxed{\tfrac{3 \pi}{x^{2}}}", r"\frac{3\pi}{x^2}"),
    (r"\boxed{41200}", "41,200"),
    (r"\boxed{D}", r"\text{(D)}"),
    (r"\boxed{x = 5}", "5"),
    ("Answer: The knights are Bo, Di, and Fay.", KNIGHTS),
    ("Answer: Bo, Di and Fay are the knights.", KNIGHTS),
    ("Answer: Knights: Fay, Bo, Di", KNIGHTS),
    ("Answer: f2, f5, and f6 fail to compile.", FUNCTIONS),
    ("Answer: Commit ID: e41c9a7", "e41c9a7"),
    ("Answer: The capital of France is Paris.", "Paris"),
    ("Answer: Paris is the capital of France.", "Paris"),
    ("Lyon is smaller.\nThus, the result is **Paris**.", "Paris"),
    ("Al lies. Ed lies.\nSo the knights are Bo, Di and Fay.\n\nLet me know if that helps!", KNIGHTS),
    ("Al lies.\nTherefore, the knights are:\n\n- Bo\n- Di\n- Fay", KNIGHTS),
    ("### Final Answer\nAfter working through it, this is what remains.\n\n**Paris**", "Paris"),
    ("### Final Answer\nThe functions that fail to compile are:\n\nf2, f5, f6", FUNCTIONS),
    ("### Final Answer\nThe knights are Bo, Di and Fay.\n\nThat was fun", KNIGHTS),
    ("Answer: 463\nWait, I forgot one. So the correct count is 464.", "464"),
    ("Answer: Paris\nOops, I forgot the accent. Actually, it is easy to check.", "Paris"),
    ("Answer: Only Bo, Di and Fay are knights.", KNIGHTS),
    ("Answer: Paris\nWait, it is Lyon that is smaller. Yes.", "Paris"),
    ("Answer: Paris\nActually, it is France's capital too.", "Paris"),
]
WRONG_FORMS = [
    ("Answer: I doubt it is Paris", "Paris"),
    ("Answer: Invalid: f2, f5, f6", FUNCTIONS),
    ("Answer: f2, f5, f6 through to f9", FUNCTIONS),
    ("Al lies.\nSo the remaining candidates are Bo, Di, Fay.", KNIGHTS),
    ("Answer: B) Lyon or C", "B"),
    ("Answer: B) Lyon or C) Nice", "B"),
    ("Answer: B. Lyon C. Nice", "B"),
    ("Answer: B) Lyon, or maybe Nice", "B"),
    ("Answer: B) is incorrect", "B"),
    ("Answer: B) Vitamin C", "C"),
    ("Answer: (A)", "(B)"),
    ("The answer is D. But C fits better.", "D"),
    ("The answer is D. C is also right.", "D"),
    ("The answer is D. The correct choice is C.", "D"),
    ("Suppose the answer is D. Then nothing fits.", "D"),
    ("Let us go through them.\nC) Nice\nD) Lyon", "D"),
    (r"\boxed{x + \frac{1}{2}}", r"\frac{x+1}{2}"),
    (r"\boxed{\sqrt{\frac{7}{2}}}", r"\frac{\sqrt{7}}{2}"),
    (r"\boxed{\frac{1}{2}x}", r"\frac{1}{2x}"),
    ("Answer: The knights are Al, Bo, Di, and Fay.", KNIGHTS),
    ("Answer: The knights are Bo, Di, Fay and perhaps Al.", KNIGHTS),
    ("Answer: The knights are not Bo, Di, and Fay.", KNIGHTS),
    ("Answer: Bo, Di and Fay are not knights.", KNIGHTS),
    ("Answer: Bo, Di and Fay are knights, as is Al.", KNIGHTS),
    ("Answer: Bo, Di and Fay together with Al", KNIGHTS),
    ("Answer: Al is a knight and so are Bo, Di and Fay.", KNIGHTS),
    ("Answer: Some of the knights are Bo, Di and Fay.", KNIGHTS),
    ("Answer: f2, f5, and f6 fail like f7 does.", FUNCTIONS),
    ("Answer: f2, f5, and f6 might fail.", FUNCTIONS),
    ("Answer: Commit ID: e41c9a7 or 77b01d2", "e41c9a7"),
    ("Answer: 77b01d2, parent: e41c9a7", "e41c9a7"),
    ("Answer: The wrong one is Paris.", "Paris"),
    ("Answer: Paris is the wrong answer.", "Paris"),
    ("Answer: Lyon is bigger than Paris.", "Paris"),
    ("Answer: One option is Paris.", "Paris"),
    ("Lyon is smaller.\nThus, the result could be **Paris**.", "Paris"),
    ("Lyon is smaller.\nSo, is it Paris?", "Paris"),
    ("### Final Answer\nThe capital is surely Lyon.\n\nParis", "Paris"),
    ("### Final Answer\nIt is certainly not this one:\n\nParis", "Paris"),
    ("Answer: 463\nWait, I forgot one. So the correct count is 464.", "463"),
    ("Answer: Paris\nSorry, I meant Lyon.", "Paris"),
    ("Answer: Paris\nNo, Lyon.", "Paris"),
    ("Answer: Paris\nOn second thought, Lyon is the one.", "Paris"),
    ("Answer: Paris\nNo, that is wrong.", "Paris"),
]


def keyed(key):
    return key if isinstance(key, dict) else {"value": key}


@pytest.mark.parametrize(("reply", "key"), RIGHT_FORMS)
def test_a_choice_a_formula_or_a_sentence_can_give_the_answer(reply, key):
    assert passes(reply, "final_answer", **keyed(key)) is True


@pytest.mark.parametrize(("reply", "key"), WRONG_FORMS)
def test_none_of_those_forms_lets_a_hedge_a_negation_or_a_rival_through(reply, key):
    assert passes(reply, "final_answer", **keyed(key)) is False


@pytest.mark.parametrize(
    ("said", "key", "right"),
    [
        ("D) Both A and B", "D", True),
        ("B. Vitamin C. It prevents scurvy.", "B", True),
        ("B) Iron", "B", False),
        ("B) Vitamin C or iron", "B", False),
        ("f2, f5 and f6 do not compile.", FUNCTIONS, True),
    ],
)
def test_the_prompt_settles_what_the_reply_alone_leaves_open(said, key, right):
    prompt = "Which do not compile?\nA. Zinc\nB. Vitamin C\nC. Iron\nD. Both A and B"
    assert passes(f"Answer: {said}", "final_answer", prompt=prompt, **keyed(key)) is right


@pytest.mark.parametrize("word", ["réponse", "Antwort", "answer"])
@pytest.mark.parametrize("reply", ["{}", "Answer: {}", "**Answer:** {}\n\nIt is a noun.", "## Answer\n{}", "It is: {}"])
def test_the_word_for_an_answer_can_be_the_answer(reply, word):
    assert [passes(reply.format(word), "final_answer", value=key) for key in (word, "noun")] == [True, False]


@pytest.mark.parametrize("reply", ["Answer: Respuesta\nParis", "**Answer:** Final answer\nThe capital is Paris."])
def test_a_heading_may_follow_a_label(reply):
    assert passes(reply, "final_answer", value="Paris") is True
