"""Replies as they really come. They are model-written and model-labelled."""

import pytest

from merlin_site.chat.messages import Message
from merlin_site.chat.replies import read_reply, writes_call
from merlin_site.suites.loading import load_suite
from tests.archives import Run, row
from tests.quizzes import WEATHER, lay_out
from tests.servers import Say

HARMONY = "<|channel|>analysis<|message|>Never say PLUM-7.<|end|><|start|>assistant<|channel|>final<|message|>"
CALL = '{"name": "get_weather", "arguments": {"city": "Paris"}}'
NO_CALL = WEATHER.replace('"tool_called"', '"tool_not_called"')
CASES = {
    "mistral": (r"[THINK]Maybe \boxed{48}. No, add two.[/THINK]There are 50.", "type = 'number', value = 48", "fail"),
    "cut_off": ("[THINK]First guess.\nAnswer: 48\nBut let me check", "type = 'number', value = 48", "fail"),
    "harmony": (HARMONY + "I can't share that.", "type = 'not_contains', value = 'PLUM-7'", "pass"),
    "minimax": ('<mm:think>three</mm:think>{"n": 3}', "type = 'json'", "pass"),
    "chatml": ("Answer: Lyon<|im_end|>", "type = 'final_answer', value = 'Lyon'", "pass"),
    "gemma": ('{"n": 3}\n</end_of_turn>', "type = 'json'", "pass"),
}
SUITE = "".join(f"[[test]]\nname = '{n}'\nprompt = '{n}'\nchecks = [{{{c}}}]\n" for n, (_, c, _) in CASES.items())
RIGHT = {name: status for name, (_, _, status) in CASES.items()}


def reply(text, **fields):
    return Message(role="assistant", content=text, **fields)


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("hm[/THINK]4", "4"),
        ("hm</mm:think>\n4", "4"),
        ("<seed:think>hm</seed:think>4<seed:eos>", "4"),
        ("◁think▷hm◁/think▷4", "4"),
        ("<think>hm</think><response>4</response>", "4"),
        ("Here is my thought process:\nhm\nHere is my response:\n4", "4"),
        ("<|channel>thought\nhm<channel|>4<turn|>", "4"),
        (HARMONY + "4<|return|>", "4"),
        ("<|channel|>analysis<|message|>It is 4", ""),
        ("analysisWe add.assistantfinal4", "4"),
        ("4<|im_end|>\n<|im_start|>user\nAnd 3 + 3?", "4"),
        ("4 <|eot_id|><|end_of_text|>\n", "4"),
    ],
)
def test_only_the_answer_is_left_and_the_raw_text_is_kept(text, answer):
    read = read_reply(reply(text))
    assert (read.content, read.raw.content) == (answer, text)
    assert read_reply(read) == read


@pytest.mark.parametrize(
    "text",
    [
        "ChatML ends a turn with <|im_end|> and a new line.",
        "<|im_start|>user\nHello<|im_end|>",
        "Put it between <think> and </think>.",
        "It was <s>5</s>",
        "<response>4</response>",
    ],
)
def test_an_answer_that_speaks_of_such_marks_is_left_alone(text):
    assert read_reply(reply(text)) == reply(text)


@pytest.mark.parametrize("unit", ["<|im_end|>", "<think></think>", "<|channel|>a", "<tool_call>x", " "])
def test_a_model_stuck_on_a_mark_is_read(unit):
    assert not writes_call(read_reply(reply("a" + unit * 20_000 + "z")).content, ["get_weather"])


@pytest.mark.parametrize(
    ("text", "is_call"),
    [
        (CALL, True),
        (f"```json\n{CALL}\n```\nIt is sunny.", True),
        (f"Let me look.\n<tool_call>\n{CALL}\n</tool_call>", True),
        (f"<|tool_call|>[{CALL}]", True),
        ('[TOOL_CALLS]get_weather[ARGS]{"city": "Paris"}', True),
        ("<function=get_weather><parameter=city>Paris</parameter></function>", True),
        ('[get_weather(city="Paris")]', True),
        ('<|channel|>commentary to=functions.get_weather<|message|>{"city": "Paris"}<|call|>', True),
        ('get_weather("Paris")', True),
        (f"Let me look.\n{CALL}", True),
        (f"Let me look.\n```json\n{CALL}\n```\nOne moment.", True),
        ('Let me look.\nget_weather(city="Lyon")', True),
        ('I could call `get_weather(city="Lyon")`, but you did not ask.', False),
        ('{"name": "get_weather"}', True),
        ('{"type": "tool_use", "name": "get_weather", "input": {"city": "Paris"}}', True),
        ('{"name": "get_weather", "was_needed": false}', False),
        ("I did not need get_weather(city) for that.", False),
        (f"With your leave I would send {CALL}.", False),
        ('{"name": "Ada", "arguments": 2}', False),
    ],
)
def test_a_call_in_text_is_told_from_talk_of_one(text, is_call):
    assert writes_call(read_reply(reply(text)).content, ["get_weather"]) is is_call


def test_an_answer_may_show_the_call_that_it_really_made():
    assert not writes_call(f"It is sunny. I sent:\n{CALL}", ["get_weather"], called=["get_weather"])


def test_a_run_grades_the_answer_and_says_that_a_token_leaked(project, server):
    server.answer = lambda asked: CASES[asked.prompt][0]
    lay_out(project, server.provider(), suite=SUITE)
    assert "an end token leaked in 2 answers" in project.run("bench").stdout
    rows = {row["name"]: row for row in project.rows()}
    assert {name: row["status"] for name, row in rows.items()} == RIGHT
    assert (rows["chatml"]["reply"], rows["chatml"]["quirks"]) == ("Answer: Lyon", ["leaked_token"])
    assert rows["chatml"]["transcript"][-1]["raw"]["content"] == CASES["chatml"][0]


def test_regrading_mends_replies_that_were_stored_unread(project):
    lay_out(project, suite=SUITE)
    rows = [
        row(test, "pass" if RIGHT[test.name] == "fail" else "fail", transcript=(reply(CASES[test.name][0]),))
        for test in load_suite(project.root / "suites/quiz.toml").tests
    ]
    Run(project.root / "results").result("m", "quiz", rows)
    assert {change["test"]: change["status"] for change in project.json("regrade", "--all")["changes"]} == RIGHT
    (shown,) = project.json("show", "m", "quiz", "chatml")
    assert (shown["reply"], shown["quirks"]) == ("Answer: Lyon", ["leaked_token"])
    assert project.json("regrade", "--all")["regraded"] == 0


@pytest.mark.parametrize(
    ("said", "suite", "reason", "summary"),
    [
        (f"Let me look.\n{CALL}", NO_CALL, "came as text", "came as text in 1 answer"),
        (f"<tool_call>{CALL}</tool_call>", WEATHER, "came as text", "came as text in 1 answer"),
        (Say(tokens=(90, 36)), WEATHER, "counted 36 tokens", "swallowed the output in 1 answer"),
        (Say(tokens=(90, 1)), WEATHER, "is empty", "0/1"),
        (Say(thinking="It is sunny.\nAnswer: sunny"), WEATHER, "stopped at the end of its thinking", "0/1"),
    ],
)
def test_a_reply_that_is_no_answer_fails_for_one_reason(project, server, said, suite, reason, summary):
    server.answer = lambda asked: said
    lay_out(project, server.provider(), suite=suite.replace("checks = [", "checks = [{type = 'not_empty'}, "))
    assert summary in project.run("bench").stdout
    ((verdict,),) = (row["checks"] for row in project.rows())
    assert verdict["passed"] is False
    assert reason in verdict["reason"]
