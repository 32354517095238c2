"""A provider's own system prompt, and one prompt against another."""

import pytest

from tests.quizzes import PROTOCOLS, lay_out, quiz

BRIEF = '[[test]]\nname = "brief"\nsystem = "Be brief."\nprompt = "q"\nchecks = [{type = "not_empty"}]\n'


def system_of(asked):
    return asked.body.get("system") or next((m["content"] for m in asked.body["messages"] if m["role"] == "system"), "")


def two_prompts(project, server, tests=12):
    """The model is right only when it is told to take care. Another model stands between the two in the file."""
    server.models["other"] = {}
    server.answer = lambda asked: "ok" if "care" in system_of(asked) else "no"
    project.write("prompts/b.md", "Take care.\n")
    a, b = (
        server.provider("a", model="m:1b", system="Hurry."),
        server.provider("b", model="m:1b", system_file="prompts/b.md"),
    )
    lay_out(project, a, server.provider("other"), b, suite=tests)


@pytest.mark.parametrize("type", PROTOCOLS)
def test_it_goes_before_the_tests_own_and_is_stored(project, server, type):
    lay_out(project, server.provider(type=type, system="You are Ada."), suite=quiz(1) + BRIEF)
    project.run("bench")
    sent = ["You are Ada.", "You are Ada.\n\nBe brief."]
    assert [system_of(asked) for asked in server.chats] == sent
    assert [row["transcript"][0]["content"] for row in project.rows()] == sent
    assert project.stored("result")[0]["settings"]["system"] == "You are Ada."


def test_two_prompts_share_one_load_and_can_be_compared(project, server):
    two_prompts(project, server)
    rates = {p["provider"]: p["pass_rate"] for p in project.json("bench")["providers"]}
    assert rates == {"a": 0, "b": 1, "other": 0}
    assert [asked.model for asked in server.chats] == ["m:1b"] * 24 + ["other"] * 12
    assert [model for what, model in server.events if what == "unload"] == ["m:1b", "other"]
    assert server.events.index(("unload", "m:1b")) < server.events.index(("load", "other"))
    assert "b is better" in project.run("compare", "a", "b").stdout


@pytest.mark.slow
def test_a_trial_of_two_prompts_loads_the_model_once(project, server):
    two_prompts(project, server, tests=40)
    (trial,) = project.json("trial", "b", "--against", "a", "--suite", "quiz")
    assert trial["verdict"] == "swap"
    assert [what for what, _ in server.events].count("unload") == 1
    assert server.events[-1] == ("unload", "m:1b")


def test_another_context_is_another_load(project, server):
    lay_out(project, server.provider("a", model="m:1b"), server.provider("b", model="m:1b", max_context_tokens=2048))
    project.run("bench")
    assert [what for what, _ in server.events] == ["load", "chat", "unload"] * 2


def test_editing_the_prompt_makes_a_new_setup_but_saving_it_on_windows_does_not(project, server):
    two_prompts(project, server, tests=2)
    long = "Take care, and think before you write.\nThen check %s."
    project.write("prompts/b.md", long % "once")
    project.run("bench", "-p", "b")
    (project.root / "prompts/b.md").write_bytes((long % "once" + "\n").replace("\n", "\r\n").encode("utf-8-sig"))
    project.run("bench", "-p", "b", "--stale")
    assert len(server.chats) == 2
    project.write("prompts/b.md", long % "twice")
    project.run("bench", "-p", "b", "--stale", "--test", "t1")
    assert system_of(server.chats[-1]) == long % "twice"
    (change,) = project.json("bench", "--history")["providers"][0]["changes"]
    before, after = change.removeprefix("system changed from ").split(" to ")
    assert before != after
    assert "twice" not in after


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"system_file": "prompts/a.md"}, 'did you mean "b.md"'),
        ({"system_file": "../secret.md"}, "outside the project"),
        ({"system_file": "prompts/b.md", "system": "Hi."}, "remove one"),
    ],
)
def test_a_file_that_cannot_be_used_is_refused(project, server, keys, said):
    project.write("prompts/b.md", "Take care.")
    project.write("../secret.md", "Private.")
    lay_out(project, server.provider("a", model="m:1b", **keys))
    error = project.run("bench", status=2).stderr
    assert "fledge.toml: [merlin.providers.a]" in error
    assert said in error
    assert not server.chats
