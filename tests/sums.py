"""A project whose one role is to add two numbers, and scripted models that can do that more or less well."""

import re

from tests.quizzes import ONLY_OURS
from tests.servers import Say

GENERATOR = """
def make(rng, level):
    return {"a": rng.randrange(10**6), "b": rng.randrange(100)}
"""
SUITE = """
[[test]]
name = "sums"
generator = "sums.py"
level = [1, 2]
count = 8
prompt = "Add {{ a }} and {{ b }}."
checks = [{type = "number", value = "{{ a + b }}"}]
"""


def adder(slow=None, **skills):
    """Each model is right on the given share of the tests, and takes its `slow` seconds over each."""

    def answer(asked):
        a, b = map(int, re.findall(r"\d+", asked.prompt))
        is_right = b < 100 * skills[asked.model]
        return Say(f"Answer: {a + b + (not is_right)}", first_token_s=(slow or {}).get(asked.model, 0))

    return answer


def lay_out_trial(project, server, answer, role=""):
    """The model "old" holds the role "scout", to whose table `role` is added. "new" and "third" are its rivals."""
    server.answer, server.models = answer, {name: {} for name in ("old", "new", "third")}
    providers = "".join(server.provider(name, retries=0, default=name != "third") for name in server.models)
    roster = f'[merlin.roster.scout]\nprovider = "old"\nsuites = ["work"]\n{role}\n'
    project.write("fledge.toml", ONLY_OURS + providers + roster)
    project.write("suites/sums.py", GENERATOR)
    project.write("suites/work.toml", SUITE)


def asked_of(server, model):
    return [asked.prompt for asked in server.chats if asked.model == model]
