"""Each key of agent_tasks, found again by simulation or exhaustive search."""

import json
import posixpath
import re
import subprocess
from functools import partial
from itertools import combinations, permutations

import pytest

from tests.builtin.hard_suite import Question, shortest_plans

ask = partial(Question, "agent_tasks")


def test_the_job_crashes_on_the_row_in_the_key():
    question = ask("diagnose_crash")
    rows = question.find(r"^(\d+) (\w+) (\w+) (\d+)$")
    memory = {"rows": [(number, action, item, int(count)) for number, action, item, count in rows]}
    with pytest.raises(KeyError):
        exec(question.code, memory)
    question.assert_key(int(memory["number"]))


def is_valid(job):
    return (
        re.fullmatch(r"[A-Z]{2}-[0-9]{3}", job["id"])
        and job["retries"] in range(6)
        and (job["env"] != "prod" or job.get("approver", job["owner"]) != job["owner"])
        and job["timeout"] * (job["retries"] + 1) <= 600
        and set(job) <= {"id", "env", "owner", "approver", "retries", "timeout"}
    )


def test_a_validator_refuses_exactly_the_records_in_the_key():
    question = ask("check_against_spec")
    question.assert_key({name for name, text in question.find(r"^(\w) (\{.*)") if not is_valid(json.loads(text))})


def test_the_policy_allows_exactly_the_operations_in_the_key():
    question = ask("permission_policy")
    rules = question.find(r"^(allow|deny) (\S+) (\S+)$")

    def allowed(operation, path):
        path = posixpath.normpath(path)
        covering = [(len(at), verdict) for verdict, ops, at in rules if operation in ops and path.startswith(at + "/")]
        return max(covering, default=(0, "deny"))[1] == "allow"

    question.assert_key({n for n, *request in question.find(r"^(\d+)\. (\w+) (\S+)$") if allowed(*request)})


def test_one_shortest_plan_publishes_the_release():
    question = ask("decompose_release")
    (steps,) = question.tables

    def moves(facts):
        for name, _, needs, adds, removes in steps:
            if facts >= set(needs.split()):
                yield name, facts.difference(removes.split()).union(adds.split())

    (plan,) = shortest_plans(frozenset(["online"]), moves, lambda facts: "published" in facts)
    question.assert_key(plan)


def test_one_combination_of_flags_explains_every_run():
    question = ask("isolate_flags")
    runs = question.find(r"^([A-G ]+): (fine|crash)")
    choices = [{"on": pair, "off": off} for pair in combinations("ABCDEFG", 2) for off in "ABCDEFG"]

    def crashes(flags, on):
        return set(flags["on"]) <= set(on) and flags["off"] not in on

    fitting = [flags for flags in choices if all(crashes(flags, on) == (outcome == "crash") for on, outcome in runs)]
    question.assert_only(fitting, choices, json.dumps)


def test_the_script_prints_the_key(tmp_path):
    question = ask("predict_shell")
    question.assert_key(subprocess.check_output(["bash", "-ec", question.code], cwd=tmp_path, text=True).split())


def finishing_time(tasks):
    ends, workers = {}, [0, 0]
    for name, minutes, waits in tasks:
        if not set(waits.split()) <= set(ends):
            return float("inf")
        start = max([min(workers), *(ends[other] for other in waits.split())])
        ends[name] = start + int(minutes)
        workers = [max(workers), ends[name]]
    return max(ends.values())


def test_no_schedule_is_shorter():
    # Some best schedule starts each task as early as it can, so trying every starting order finds it.
    question = ask("two_workers")
    question.assert_key(min(map(finishing_time, permutations(question.tables[0]))))
