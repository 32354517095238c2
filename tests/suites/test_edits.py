"""How a model is asked to change a workspace, with tools and with blocks, through the command line."""

import json
import re

import pytest

from tests.servers import Raw, Say
from tests.workspaces import CALC, MEND, TASK, lay_out_task, scripted, tool_results

pytestmark = [pytest.mark.usefixtures("bubblewrap"), pytest.mark.slow]

RIGHT = CALC.replace("-", "+")


def block(path, text):
    return f"{path}\n```python\n{text}```"


def feedback(row):
    return [message["content"] for message in row["transcript"] if message.get("feedback")]


@pytest.fixture
def work(project, server):
    """Benchmarks a model that gives these replies, and then repeats the last."""

    def bench(*replies, edits="blocks", suite=TASK, files=None, **provider):
        def answer(asked):
            step = sum(message["role"] == "assistant" for message in asked.body["messages"])
            return replies[min(step, len(replies) - 1)]

        lay_out_task(project, server.provider(edits=edits, **provider), suite=suite)
        for path, text in (files or {}).items():
            project.write(f"suites/calc/{path}", text)
        server.answer = answer
        project.run("bench")
        return project.rows()[-1]

    return bench


def test_a_block_that_passes_the_visible_tests_is_graded_shown_and_graded_again(project, server, work):
    row = work(block("calc.py", RIGHT))
    (asked,) = server.chats
    assert (row["status"], row["tool_calls"], "tools" in asked.body) == ("pass", 0, False)
    assert [message["role"] for message in asked.body["messages"]] == ["user"]
    assert (CALC in asked.prompt, "all done" in asked.prompt) == (True, False)
    assert [file["path"] for file in row["transcript"][-1]["change"]["files"]] == ["calc.py"]
    assert "  | +    return a + b\n" in project.run("show", "m:1b").stdout
    project.write("suites/check.py", "raise SystemExit(1)")
    assert [change["status"] for change in project.json("regrade")["changes"]] == ["fail"]


def test_failing_tests_and_a_refused_block_are_told_and_the_last_change_counts(work):
    row = work(
        block("calc.py", CALC.replace("-", "*")), block("calc.py", "print(add(1, 2))\n"), block("calc.py", RIGHT)
    )
    failed, refused = feedback(row)
    assert (row["status"], "AssertionError" in failed, "calc.py was not saved" in refused) == ("pass", True, True)


def test_tries_end_at_max_steps(server, work):
    suite = TASK.replace("expected_tool_calls", "max_steps")
    row = work(*(block("calc.py", CALC.replace("-", sign)) for sign in "*/+"), suite=suite)
    assert (row["status"], len(server.chats)) == ("fail", 2)
    assert "a / b" in row["transcript"][-1]["change"]["files"][0]["text"]


def test_a_large_project_is_listed_and_a_file_comes_when_named_and_can_be_deleted(server, work):
    row = work(
        "I need calc.py.", f"Delete: notes.txt\n\n{block('calc.py', RIGHT)}", files={"notes.txt": "word " * 2000}
    )
    first = server.chats[0].prompt
    assert (CALC in first, "notes.txt" in first, "word word" in first) == (False, True, False)
    assert (row["status"], CALC in feedback(row)[0]) == ("pass", True)
    assert [file["text"] for file in row["transcript"][-1]["change"]["files"]] == [RIGHT, None]


@pytest.mark.parametrize("edits", ["tools", "blocks"])
def test_a_model_that_changes_nothing_is_reminded_once(server, work, edits):
    row = work("It looks right.", edits=edits)
    assert (row["status"], len(server.chats), len(feedback(row))) == ("fail", 2, 1)


@pytest.mark.parametrize("edits", ["tools", "blocks"])
def test_a_question_about_the_files_is_not_asked_again(server, work, edits):
    suite = TASK.partition("[[test.checks]]")[0] + 'checks = [{type = "contains", value = "subtracts"}]'
    assert (work("calc.py subtracts.", edits=edits, suite=suite)["status"], len(server.chats)) == ("pass", 1)


def test_with_tools_neither_a_block_nor_a_call_in_text_is_run_and_a_later_call_counts(server, work):
    as_text = '<tool_call>{"name": "run", "arguments": {"command": "sed -i s/-/+/ calc.py"}}</tool_call>'
    assert work(block("calc.py", RIGHT), as_text, edits="tools")["status"] == "fail"
    assert work("I would add.", Say(calls=(MEND,)), "Done.", edits="tools")["status"] == "pass"
    (first,) = server.chats[0].body["messages"]
    assert (first["role"], CALC in first["content"]) == ("user", True)


def test_a_model_still_calling_tools_is_graded_on_what_it_left(work):
    suite, look = TASK.replace("expected_tool_calls = 2", "max_steps = 3"), Say(calls=(("list_files", {}),))
    row = work(Say(calls=(MEND,)), look, edits="tools", suite=suite)
    assert (row["status"], row["tool_calls"]) == ("pass", 3)
    assert work(look, look, Say(calls=(MEND,)), edits="tools", suite=suite)["status"] == "pass"
    assert work(look, edits="tools", suite=suite)["checks"][0]["type"] == "max_steps"


@pytest.mark.parametrize(("in_file", "in_call"), [("\n", "\r\n"), ("\r\n", "\n"), ("\r\n", "\r\n")])
def test_an_edit_matches_whatever_its_line_ends(project, server, in_file, in_call):
    lay_out_task(project, server.provider())
    (project.root / "suites/calc/calc.py").write_text(CALC, newline=in_file)
    old, new = (text.replace("\n", in_call) for text in (CALC, RIGHT))
    server.answer = scripted(("edit_file", {"path": "calc.py", "old": old, "new": new}))
    project.run("bench")
    assert project.rows()[0]["transcript"][-1]["change"]["files"][0]["text"] == RIGHT


def test_a_failed_edit_shows_the_file_and_of_a_long_one_the_likeliest_part(work):
    edits = tuple(("edit_file", {"path": path, "old": "number  1500", "new": ""}) for path in ("calc.py", "long"))
    long = "".join(f"number {n}\n" for n in range(2000))
    short, part = tool_results(work(Say(calls=edits), "Done.", edits="tools", files={"long": long}))
    assert (short.endswith(CALC), "number 1500\n" in part, "number 1\n" in part) == (True, True, False)


def test_a_test_that_checks_calls_is_asked_with_tools(work):
    suite = f'{TASK}[[test.checks]]\ntype = "tool_called"\nname = "edit_file"\n'
    assert work(Say(calls=(MEND,)), "Done.", suite=suite)["status"] == "pass"


def test_edits_is_part_of_the_set_up(project, server, work):
    work(Say(calls=(MEND,)), "Done.", edits="tools")
    lay_out_task(project, server.provider(edits="blocks"))
    server.answer = lambda asked: block("calc.py", RIGHT)
    project.run("bench", "--stale")
    assert sorted(result["settings"]["edits"] for result in project.stored("result")) == ["blocks", "tools"]


def test_a_server_that_cannot_return_calls_is_unsupported_with_tools_and_works_with_blocks(server, work):
    pages = {
        "/v1/models": {"data": [{"id": "m:1b", "owned_by": "llamacpp"}]},
        "/props": {"chat_template_caps": {"supports_tools": True, "supports_tool_calls": False}},
    }
    server.pages = {path: Raw(json.dumps(page).encode()) for path, page in pages.items()}
    row = work("Done.", edits="tools", type="openai")
    assert (row["status"], "supports_tool_calls" in row["error"], "blocks" in row["error"]) == (
        "unsupported",
        True,
        True,
    )
    assert work(block("calc.py", RIGHT), type="openai")["status"] == "pass"


def test_the_budget_of_a_test_without_tools_hides_no_calls(project, work):
    other = """
[[test]]
name = "look"
prompt = "Look."
expected_tool_calls = 1
max_steps = 2
tools = [{name = "look", result = "Nothing."}]
checks = [{type = "contains", value = "x"}]
"""
    work(Say(calls=(("look", {}),)), block("calc.py", RIGHT), suite=TASK + other)
    metrics = project.json("gate", status=None, env={"MERLIN_REQUIRED_PROVIDERS": "m:1b"})["metrics"]
    assert [metric["value"] for metric in metrics if metric["id"] == "tool_calls"] == [2]


def test_a_reply_that_changes_nothing_is_shown_the_failing_tests_once(work):
    (reminder,) = feedback(work("The code looks right to me."))
    assert ("the task is not done" in reminder, "AssertionError" in reminder) == (True, True)


@pytest.mark.parametrize(
    ("task", "is_told"),
    [
        ("Move calc.py to sums.py.", True),
        ("Remove the unused module.", True),
        ("Rename the function add in calc.py.", False),
        ("Add an option that deletes old files.", False),
    ],
)
def test_only_a_task_that_may_delete_a_file_is_told_how(server, work, task, is_told):
    work(block("calc.py", RIGHT), suite=re.sub(r"(?m)^prompt = .*", f'prompt = "{task}"', TASK))
    assert (task in server.chats[0].prompt, "Delete: PATH" in server.chats[0].prompt) == (True, is_told)
