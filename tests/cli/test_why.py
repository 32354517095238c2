"""`merlin why`: each cause, and that each remedy removes its failures."""

import html
import json
import re

import pytest

from tests.quizzes import WEATHER, lay_out, quiz
from tests.servers import Raw, Say, complaint
from tests.site.reading import dead_links
from tests.workspaces import lay_out_task

RAMBLE = "First I should consider what is being asked, which takes some care, because the question"
FORM = """
[[test]]
name = "form"
prompt = "form"
checks = [{type = "equals", value = "Yes", minor = true}, {type = "not_empty"}]
"""
MENDED = "calc.py\n```py\ndef add(a, b):\n    return a + b\n```"


def cut_off(text, read, wrote):
    line = {"message": {"role": "assistant", "content": text}, "done": True, "done_reason": "length"}
    return Raw(json.dumps(line | {"prompt_eval_count": read, "eval_count": wrote}).encode() + b"\n")


def needs(tokens, read=100):
    """A model that answers once it has room for so many tokens."""

    def answer(asked):
        options = asked.body["options"]
        room = min(options["num_predict"], options["num_ctx"] - read)
        return "ok" if room >= tokens else cut_off(RAMBLE, read, room)

    return answer


def counts(project, *args):
    return {found["cause"]: found["count"] for found in project.json("why", *args)}


def apply_remedy(project, remedy):
    """Writes its keys into the provider's table, in place of any that are there."""
    keys = remedy.split(" and ")
    lines = (project.root / "fledge.toml").read_text().splitlines()
    kept = [line for line in lines if not any(line.startswith(key.partition("=")[0]) for key in keys)]
    project.write("fledge.toml", "\n".join([*kept, *keys]))


@pytest.mark.parametrize("head", ["", "[suite]\nprivate = true\n"])
def test_failures_are_sorted_by_cause_with_or_without_their_text(project, server, head):
    replies = {
        "q1": "ok",
        "q2": "No.",
        "q3": "No.",
        "q4": cut_off(RAMBLE, 10, 1024),
        "q5": cut_off("and again " * 200, 10, 1024),
        "q6": cut_off("| " * 31, 10, 1024),
        "q7": complaint(400, "no"),
        "form": "Yes, indeed.",
        "silent": "It is sunny.",
        "text": '{"name": "get_weather", "arguments": {"city": "Paris"}}',
        "unable": complaint(400, "m:1b does not support tools"),
    }
    weather = WEATHER.replace("What is the weather in Paris?", "NAME").replace('"weather"', '"NAME"')
    calls = "".join(weather.replace("NAME", name) for name in ("silent", "text", "unable"))
    lay_out(project, server.provider(), suite=head + quiz(7) + FORM + calls)
    server.answer = lambda asked: replies[asked.prompt]
    assert "merlin why" not in project.run("bench", status=1).stdout
    first, *others = project.json("why", "m:1b")
    example = {"suite": "quiz", "test": "t4"}
    assert first == {
        "cause": "cut_off",
        "count": 3,
        "example": example,
        "remedy": "thinking_tokens = 4096",
        "curable": 1,
    }
    assert [(found["cause"], found["count"], found["example"]["test"], found["remedy"]) for found in others] == [
        ("wrong", 2, "t2", None),
        ("call_as_text", 1, "text", None),
        ("error", 1, "t7", None),
        ("form", 1, "form", None),
        ("no_call", 1, "silent", None),
        ("unsupported", 1, "unable", None),
    ]
    said = project.run("why", "m:1b", "quiz").stdout
    assert "failed 10 of its newest 11 answers" in said
    assert "2 went round in a loop" in said
    assert said.endswith("To read one: merlin show m:1b quiz t4\n")


@pytest.mark.parametrize(
    ("keys", "model", "remedy"),
    [
        ("", needs(3000), "thinking_tokens = 4096"),
        ("thinking_tokens = 4096", needs(9000), "thinking_tokens = 8192"),
        (
            "thinking_tokens = 4096\nmax_context_tokens = 6000",
            needs(9000),
            "max_context_tokens = 10096 and thinking_tokens = 8192",
        ),
        ("options.num_predict = 50", needs(3000), "options.num_predict = 4146"),
        ("", needs(500, read=8000), "max_context_tokens = 16384"),
        ("options.num_ctx = 2048", needs(500, read=2000), "options.num_ctx = 4096"),
    ],
)
def test_the_remedy_for_cut_off_replies_cures_them(project, server, keys, model, remedy):
    lay_out(project, server.provider(), keys, suite=3)
    server.answer = model
    hint = f"A setting could cure 3 of m:1b's 3 failures, such as {remedy}. For the causes: merlin why m:1b\n"
    assert project.run("bench").stdout.endswith(hint)
    apply_remedy(project, project.json("why", "m:1b")[0]["remedy"])
    assert "merlin why" not in project.run("bench", "--stale").stdout
    assert counts(project, "m:1b") == {}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("cause", "with_tools"),
    [
        ("no_call", MENDED),
        ("call_as_text", '{"name": "write_file", "arguments": {"path": "calc.py"}}'),
        ("call_as_text", complaint(500, "error parsing tool call: raw='{', err=unexpected end of JSON input")),
        ("unsupported", complaint(400, "m:1b does not support tools")),
    ],
)
def test_blocks_cure_a_workspace_in_which_no_tool_was_called(project, server, bubblewrap, cause, with_tools):
    lay_out_task(project, server.provider(retries=0))
    server.answer = lambda asked: with_tools if asked.body.get("tools") else MENDED
    project.run("bench")
    (found,) = project.json("why", "m:1b")
    assert (found["cause"], found["remedy"]) == (cause, 'edits = "blocks"')
    apply_remedy(project, found["remedy"])
    project.run("bench", "--stale")
    assert counts(project, "m:1b") == {}


@pytest.mark.slow
def test_a_timeout_is_given_a_longer_limit(project, server):
    lay_out(project, server.provider(timeout_s=0.4))
    server.answer = lambda asked: Say("ok", first_token_s=0.5 if asked.prompt == "q1" else 0)
    project.run("bench")
    (found,) = project.json("why", "m:1b")
    assert found["cause"] == "timeout"
    assert "timeout_s = 1" in found["remedy"]


def test_a_trials_answers_count_and_it_ends_with_the_hint(project, server):
    server.models["new"] = {"digest": "e" * 64}
    lay_out(project, server.provider(), server.provider("new"), suite=30)
    server.answer = lambda asked: needs(3000)(asked) if asked.model == "new" else "ok"
    said = project.run("trial", "new", "--against", "m:1b").stdout
    assert said.endswith("such as thinking_tokens = 4096. For the causes: merlin why new\n")
    assert counts(project, "new") == {"cut_off": sum(asked.model == "new" for asked in server.chats)}


def test_a_regrade_changes_the_cause(project, server):
    lay_out(project, server.provider(), suite=FORM.replace("minor = true", "minor = false"))
    project.run("bench")
    assert counts(project, "m:1b") == {"wrong": 1}
    project.write("suites/quiz.toml", FORM)
    project.run("regrade")
    assert counts(project, "m:1b") == {"form": 1}
    assert 'did you mean "m:1b"' in project.run("why", "m:1", status=2).stderr
    assert 'did you mean "quiz"' in project.run("why", "m:1b", "quizz", status=2).stderr


@pytest.mark.slow
def test_the_providers_page_shows_the_same_causes_and_links_their_answers(project, server):
    server.models["new"] = {"digest": "e" * 64}
    lay_out(project, server.provider(), suite=30)
    replies = {"q2": "No.", "q3": "No.", "q4": cut_off(RAMBLE, 10, 1024)}
    server.answer = lambda asked: replies.get(asked.prompt, "ok") if asked.model == "m:1b" else "No."
    project.run("bench")
    project.write("fledge.toml", (project.root / "fledge.toml").read_text() + server.provider("new"))
    project.run("trial", "new", "--against", "m:1b")
    project.run("site", "build")
    links = {}
    for provider in ("m:1b", "new"):
        (page,) = (project.root / "site/providers").glob(f"{provider[0]}*.html")
        listed = re.findall(
            r'<details class="more \w+" id="(\w+)">(.*?)</details>', html.unescape(page.read_text()), re.S
        )
        links[provider] = {cause: re.findall(r'href="(.*?)"', body) for cause, body in listed}
        assert {cause: len(found) for cause, found in links[provider].items()} == counts(project, provider)
    assert "#test-t4" in links["m:1b"]["cut_off"][0]
    assert dead_links(project) == []
