"""The keys of hercules, basic and reasoning, derived from their prompts."""

from decimal import Decimal
from itertools import combinations, count, pairwise, permutations, product

import pytest

from tests.builtin.graded import Graded


@pytest.mark.slow
def test_the_pets_have_one_arrangement_and_no_other_earns_a_point():
    asked = Graded("hercules", "reasoning_logic")
    pets = ("cat", "dog", "parrot", "rabbit")
    people = ("Ines", "Omar", "Priya")
    kinds = {"has feathers": "parrot", "purrs and meows": "cat"}
    banned = {(who, pet) for who, trait in asked.find(r"(\w+)'s pet (.*)\.") for pet in pets if pet != kinds[trait]}
    banned |= {*product(people, asked.find(r"Nobody owns the (\w+)"))}
    choices = list(permutations(pets, 3))
    solutions = [owned for owned in choices if not banned & set(zip(people, owned, strict=True))]

    asked.assert_only(solutions, choices, lambda owned: "Ines: {}, Omar: {}, Priya: {}".format(*owned))
    for form in ("Ines has the {}, Omar has the {} and Priya has the {}.", "- {}: Ines\n- {}: Omar\n- {}: Priya"):
        scores = {owned: asked.grade(form.format(*owned)).score for owned in choices}
        assert {owned: score for owned, score in scores.items() if score} == {solutions[0]: 1}


def test_the_bill_comes_to_whole_cents():
    asked = Graded("hercules", "reasoning_math")
    notebooks, markers = (int(n) * Decimal(price) for n, price in asked.find(r"(\d+) \w+ at \$([\d.]+) each"))
    total = notebooks + markers - asked.numbers(r"takes \$(\d+) off")[0]

    asked.assert_only([total], [Decimal(cents) / 100 for cents in range(2500, 2700)], "Answer: ${:.2f}".format)


def test_the_buggy_find_duplicates_fails():
    asked = Graded("hercules", "code_debug")

    assert asked.grade(asked.code).status == "fail"


def test_the_sum():
    asked = Graded("basic", "arithmetic")

    asked.assert_number(sum(asked.numbers(r"(\d+) \+ (\d+)")))


def test_one_linear_rule_continues_the_sequence():
    asked = Graded("reasoning", "sequence")
    terms = [int(term) for term in asked.find(r"^\d[\d, ]+$")[0].split(",")]
    rules = product(range(-20, 21), repeat=2)
    ((times, plus),) = ((a, b) for a, b in rules if all(a * x + b == y for x, y in pairwise(terms)))

    asked.assert_number(times * terms[-1] + plus)


def test_the_conclusions_that_hold_in_every_world():
    asked = Graded("reasoning", "syllogisms")
    words = ("florp", "greb", "tazz", "wug")

    def holds(sentence, world):
        subject, predicate = sorted((word for word in words if word in sentence), key=sentence.index)
        found = [(predicate in thing) != (" not " in sentence) for thing in world if subject in thing]
        return {"All": all(found), "No": not any(found), "Some": any(found)}[sentence.split()[0]]

    # One thing witnesses the premise that starts with "Some", and one more is enough to refute a statement.
    kinds = [set(kind) for size in range(5) for kind in combinations(words, size)]
    premises, statements = asked.find(r"^- (.*)"), asked.find(r"^(\d)\. (.*)")
    worlds = [world for world in product(kinds, repeat=2) if all(holds(premise, world) for premise in premises)]
    true = tuple(number for number, statement in statements if all(holds(statement, world) for world in worlds))

    asked.assert_only([true], [chosen for size in range(1, 7) for chosen in combinations("123456", size)])


def test_the_tank_is_full_on_a_whole_minute():
    asked = Graded("reasoning", "word_problem_rates")
    capacity, first, leak, delay, second = map(int, asked.find(r"(\d+) (?:litres|minutes)"))
    level = 0
    for minute in count(1):
        level += first - leak + (second if minute > delay else 0)
        if level >= capacity:
            break

    assert level == capacity
    asked.assert_number(minute)


def test_one_age_fits():
    asked = Graded("reasoning", "word_problem_ages")
    (years,) = asked.numbers(r"four times as old .* In (\d+) years she will be three times")

    asked.assert_only([4 * teo for teo in range(100) if 4 * teo + years == 3 * (teo + years)], range(100))


def test_one_finishing_order_fits():
    asked = Graded("reasoning", "finishing_order")
    clues = {
        r"(\w+) finished immediately after (\w+)": lambda a, b: a == b + 1,
        r"two runners finished between (\w+) and (\w+)": lambda a, b: abs(a - b) == 3,
        r"(\w+) finished after (\w+)": lambda a, b: a > b,
        r"(\w+) finished before (\w+)": lambda a, b: a < b,
    }
    orders = list(permutations(["Ada", "Ben", "Cy", "Dee", "Eli"]))
    fitting = [o for o in orders if all(fits(*map(o.index, asked.find(clue)[0])) for clue, fits in clues.items())]

    asked.assert_only(fitting, orders)
