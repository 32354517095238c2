"""At every level of every family, a pick from the prompt passes under one time in ten."""

import math
import re
from statistics import mean

import pytest

from merlin_site.generators.material import PEOPLE, PRODUCTS, SERVICES
from tests.generators.made import LEVELS
from tests.generators.rows import rows

pytestmark = pytest.mark.slow

NUMBER = r"(?<![\w.])\d+(?:\.\d+)?"


def chance(key, choices):
    return (key in choices) / len({*choices, key})


def a_number(test):
    return chance(float(test.row["answer"]), [float(number) for number in re.findall(NUMBER, test.prompt)])


def a_time(test):
    return chance(test.row["answer"][0], re.findall(r"\d\d:\d\d", test.prompt))


def an_id(test):
    return chance(test.row["answer"], re.findall(r"id=(\w+)", test.prompt))


def each_queue_and_one_twice(test):
    queues = len(re.findall(r"(?m)^\d+\. ", test.prompt))
    return 1 / (queues * math.factorial(queues + 1) / 2)


def a_value_of_each_fields_kind(test):
    kinds = {
        "order": r"[A-Z]-\d+",
        "email": r"\w+@example\.org",
        "phone": r"555-\d+",
        "product": "|".join(PRODUCTS),
        "deadline": r"\d+-\d+-\d+",
    }
    choices = {key: re.findall(kinds.get(key, NUMBER), test.row["ticket"]) for key in test.row["answer"]}
    choices["phone"] = [*choices.get("phone", []), "None"]
    return math.prod(chance(str(value), choices[key]) for key, value in test.row["answer"].items())


def a_tool_a_service_and_a_value(test):
    _, value = test.row["arguments"].values()
    services = [service for service in SERVICES if service in test.prompt]
    values = re.findall(NUMBER if isinstance(value, int) else "|".join(PEOPLE), test.prompt)
    return chance(str(value), values) / len(test.tools) / len(services)


PICKS = dict.fromkeys(["output", "table", "money", "dependencies", "reports"], a_number) | {
    "schedule": a_time,
    "log": an_id,
    "routing": each_queue_and_one_twice,
    "ticket": a_value_of_each_fields_kind,
    "dispatch": a_tool_a_service_and_a_value,
}


@pytest.mark.parametrize("family", PICKS)
def test_a_random_pick_from_the_prompt_seldom_passes(family):
    for level in LEVELS:
        assert mean(PICKS[family](test) for test in rows(family) if test.level == level) < 0.1, level
