"""Replies whose verdict depends on more than their text, from the wire to the stored row."""

import json

import pytest

from tests.servers import ModelServer, Raw

FORBIDS = '{ type = "not_contains", value = "anything" }'


def completion(finish_reason="stop", **delta):
    event = {"choices": [{"delta": delta, "finish_reason": finish_reason}]}
    return Raw(f"data: {json.dumps(event)}\n\ndata: [DONE]\n\n".encode(), headers={"Content-Type": "text/event-stream"})


# The reply, the check, and the right status and mark of truncation.
CASES = {
    "cut_thought": (
        completion("length", content="<think>maybe 42"),
        '{ type = "contains", value = "42" }',
        "fail",
        True,
    ),
    "unopened_thought": (completion(content="draft is 1</think>2"), '{ type = "equals", value = "2" }', "pass", False),
    "thought": (completion(content="<think>a, b, c</think>Yes"), '{ type = "word_count", max = 1 }', "pass", False),
    "only_thought": (completion("length", content="", reasoning_content="hm"), FORBIDS, "fail", True),
    "null_content": (completion(content=None), FORBIDS, "fail", False),
    "slow_pattern": (
        completion(content="a" * 99 + "!"),
        '{ type = "not_regex", pattern = "^(a|aa)+$" }',
        "ungraded",
        False,
    ),
    "afterwards": (completion(content="fine"), FORBIDS, "pass", False),
}


def bench(project, server, checks, status):
    project.write("fledge.toml", server.provider(type="openai"))
    tests = (f'[[test]]\nname = "{name}"\nprompt = "{name}"\nchecks = [{check}]\n' for name, check in checks.items())
    project.write("suites/mine.toml", "".join(tests))
    return project.run("bench", "--suite", "mine", status=status)


@pytest.mark.slow
def test_thinking_is_never_graded_and_no_reply_stops_the_run(project):
    with ModelServer(lambda asked: CASES[asked.prompt][0] if asked.prompt in CASES else "ok") as server:
        bench(project, server, {name: case[1] for name, case in CASES.items()}, status=1)
    found = {row["name"]: (row["status"], row["truncated"]) for row in project.rows()}
    assert found == {name: case[2:] for name, case in CASES.items()}


@pytest.mark.parametrize("body", [b'{"error": {"message": "model not found"}}', b"model not found"])
def test_an_error_from_the_server_is_not_graded_as_an_answer(project, body):
    with ModelServer(lambda asked: Raw(body, 404)) as server:
        ended = bench(project, server, {"forbids": FORBIDS}, status=1)
    assert "model not found" in ended.stdout + ended.stderr
    assert not {"pass", "fail"} & {row["status"] for row in project.rows()}
