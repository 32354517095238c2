"""A reply that the server's prompt cache answered is never passed off as a cold one."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from merlin_site.chat.messages import Message
from merlin_site.providers.prompt_cache import SentPrompts, is_mostly_cached
from merlin_site.providers.protocol import Request
from merlin_site.suites.loading import load_suite
from tests import archives
from tests.servers import Raw, Say, recorded

DOCUMENT = "The lease runs for ten years. " * 120
GATE = """
[merlin.gate]
latency_suites = ["lease"]
latency_p95_ms = false
adversarial_cost_usd = false
tool_call_ratio = false
verify_median_ms = false
regression = false
"""


def write_suite(project, *prompts):
    test = '[[test]]\nname = "q{}"\nprompt = "{}"\nchecks = [{{type = "contains", value = "ok"}}]\n'
    return project.write("suites/lease.toml", "".join(test.format(*numbered) for numbered in enumerate(prompts)))


def store_timings(project, server, *timings):
    """Two questions, asked twice, with these times in seconds and marks."""
    project.write("fledge.toml", server.provider() + GATE)
    tests = load_suite(write_suite(project, f"{DOCUMENT} Who?", f"{DOCUMENT} When?")).tests
    rows = [
        archives.row(tests[n % 2], repeat=1 + n // 2, ttft_ms=s * 1000, latency_ms=s * 1000 + 500, warm=warm)
        for n, (s, warm) in enumerate(timings)
    ]
    archives.Run(project.root / "results").result("m:1b", "lease", rows)


def gate_on_ttft(project, status):
    return next(row for row in project.json("gate", status=status)["metrics"] if row["id"] == "ttft_p50")


def test_two_questions_on_one_document_asked_twice_have_one_cold_row(project, server):
    counts = {"prompt_eval_count": 916, "eval_count": 5}

    def answer(asked):
        reading_s = [71.6, 1.5, 1.2, 1.2][len(server.chats) - 1]
        done = {"message": {"content": "ok"}, "done": True, "prompt_eval_duration": int(reading_s * 1e9), **counts}
        return Raw(json.dumps(done).encode())

    server.answer = answer
    project.write("fledge.toml", server.provider())
    write_suite(project, f"{DOCUMENT} Who?", f"{DOCUMENT} When?")
    [figure] = project.json("bench", "--suite", "lease", "--repeat", 2)["providers"]
    rows = project.rows()
    assert [row["warm"] for row in rows] == [False, True, True, True]
    assert [row["prompt_tokens_per_second"] for row in rows] == [pytest.approx(916 / 71.6, abs=0.001), *[None] * 3]
    assert figure["ttft_cold_ms"] == rows[0]["ttft_ms"]


def test_the_tables_and_the_gate_give_the_cold_time(project, server):
    store_timings(project, server, (71.6, False), (1.5, True), (1.2, True), (1.2, True))
    assert "71.6 s cold, 1.2 s warm" in project.run("bench", "--history").stdout
    assert gate_on_ttft(project, 1)["value"] == pytest.approx(71_600)


def test_one_quick_cold_reply_does_not_hide_slow_warm_ones(project, server):
    store_timings(project, server, (0.1, False), (3, True), (3, True), (3, True))
    assert gate_on_ttft(project, 1)["value"] == 3000


def test_with_no_cold_reply_the_time_is_called_warm_and_the_gate_warns(project, server):
    store_timings(project, server, *[(0.2, True)] * 4)
    assert "200 ms warm" in project.run("bench", "--history").stdout
    assert gate_on_ttft(project, 0)["status"] == "WARN"


@pytest.mark.parametrize(
    ("reply", "warm", "cached", "speed"),
    [("llama_v1_chat_stream_usage", True, 36, 2.81), ("llama_v1_think_stream", False, 0, 64.681)],
)
def test_the_servers_own_count_and_clock_are_believed(project, server, reply, warm, cached, speed):
    server.answer = lambda asked: recorded(reply)
    project.write("fledge.toml", server.provider(type="openai"))
    write_suite(project, DOCUMENT, DOCUMENT)
    project.run("bench", "--suite", "lease")
    found = [(row["warm"], row["cached_tokens"], row["prompt_tokens_per_second"]) for row in project.rows()]
    assert found == [(warm, cached, speed)] * 2


def test_a_document_after_the_question_is_cold_each_time(project, server):
    server.answer = lambda asked: Say("ok")
    project.write("fledge.toml", server.provider())
    write_suite(project, f"Who? {DOCUMENT}", f"When? {DOCUMENT}")
    project.run("bench", "--suite", "lease")
    assert [row["warm"] for row in project.rows()] == [False, False]


def test_a_chat_templates_opening_does_not_make_a_short_prompt_warm():
    assert [is_mostly_cached(*pair) for pair in ((37, 27), (37, 36), (916, 900), (916, 400))] == [0, 1, 1, 0]


@given(st.lists(st.text("ab", min_size=1, max_size=8), max_size=12))
def test_a_prompt_is_warm_exactly_when_an_earlier_one_shares_more_than_half_of_its_start(prompts):
    sent = SentPrompts()
    for index, prompt in enumerate(prompts):
        lengths = [n for n in range(len(prompt) + 1) for earlier in prompts[:index] if earlier.startswith(prompt[:n])]
        request = Request(messages=[Message(role="user", content=prompt)], max_tokens=1, temperature=0)
        assert sent.add(request) == (max(lengths, default=0) > len(prompt) / 2)
