"""Servers that fail, stall or talk nonsense."""

import gzip
import itertools
import socket

import pytest

from tests.quizzes import PROTOCOLS, WEATHER, lay_out, prompts, statuses
from tests.servers import Raw, Say, complaint, sse

pytestmark = pytest.mark.slow

SSE = {"Content-Type": "text/event-stream"}


def first_then_ok(*replies):
    replies = iter(replies)
    return lambda asked: next(replies, "ok")


@pytest.mark.parametrize("fault", [*(Raw(status=code) for code in (429, 498, 500, 529)), Raw(b'{"mess', drop=True)])
def test_a_passing_fault_is_retried(project, server, fault):
    server.answer = first_then_ok(fault)
    lay_out(project, server.provider())
    project.run("bench")
    assert [(row["status"], row["attempts"]) for row in project.rows()] == [("pass", 2)]


def test_retries_are_bounded_and_the_next_test_is_asked(project, server):
    server.answer = lambda asked: Raw(b"boom", 503) if asked.prompt == "q1" else "ok"
    lay_out(project, server.provider(retries=1), suite=2)
    assert "HTTP 503: boom" in project.run("bench", status=1).stderr
    assert prompts(server) == ["q1", "q1", "q2"]
    assert statuses(project) == [("t1", "error"), ("t2", "pass")]


def test_retry_after_is_honoured_and_left_out_of_the_latency(project, server):
    server.answer = first_then_ok(Raw(status=429, headers={"Retry-After": "2"}))
    lay_out(project, server.provider(type="openai"))
    project.run("bench")
    waited_ms = (server.chats[1].at - server.chats[0].at) * 1000
    assert waited_ms >= 2000
    assert project.rows()[0]["latency_ms"] < waited_ms


def test_a_very_long_retry_after_skips_the_provider(project, server):
    server.answer = lambda asked: Raw(status=429, headers={"Retry-After": "86400"})
    lay_out(project, server.provider(type="openai"), suite=3)
    assert "86400 s" in project.run("bench", status=1).stderr
    assert len(server.chats) == 1


@pytest.mark.parametrize(("code", "again"), [(408, "--resume"), (504, "--stale"), (524, "--resume")])
def test_a_gateways_time_out_lowers_no_figure_and_is_asked_again(project, server, code, again):
    server.answer = first_then_ok(Raw(status=code))
    lay_out(project, server.provider(), suite=2)
    project.run("bench", status=1)
    assert statuses(project) == [("t1", "error"), ("t2", "pass")]
    (figure,) = project.json("bench", "--history")["providers"]
    assert (figure["pass_rate"], figure["timeouts"], figure["partial"]) == (1, 0, True)
    project.run("bench", again)
    assert [asked.prompt for asked in server.chats] == ["q1", "q2", "q1"]


def silent_on(server, is_silent):
    """The server sends nothing when `is_silent(asked)`."""
    return lambda asked: server.closing.wait() and "late" if is_silent(asked) else "ok"


@pytest.mark.parametrize(("silent", "asked_again"), [(1, 0), (3, 3)])
def test_stale_asks_the_timeouts_of_an_outage_once_more(project, server, silent, asked_again):
    server.answer = silent_on(server, lambda asked: asked.prompt.startswith("q"))
    lay_out(project, server.provider(stall_timeout_s=0.5), suite=silent)
    project.run("bench")
    for _ in range(2):
        project.run("bench", "--stale")
    assert [status for _, status in statuses(project)] == ["timeout"] * (silent + asked_again)


def test_silence_that_comes_again_on_a_live_server_is_a_timeout(project, server):
    server.answer = silent_on(server, lambda asked: asked.prompt == "q1")
    lay_out(project, server.provider(stall_timeout_s=0.5))
    project.run("bench")
    (row,) = project.rows()
    assert (row["status"], row["attempts"], row["latency_ms"] >= 500) == ("timeout", 2, True)
    assert "stall_timeout_s" in row["error"]


@pytest.mark.parametrize("silent", [{2, 3}, {2, 4, 5}], ids=["it stays down", "it goes down again"])
def test_a_server_that_hangs_lowers_no_figure(project, server, silent):
    server.answer = silent_on(server, lambda asked: len(server.chats) in silent)
    lay_out(project, server.provider(stall_timeout_s=0.5), suite=4)
    assert "its server has hung" in project.run("bench", status=1).stderr
    assert statuses(project) == [("t1", "pass")]
    (figure,) = project.json("bench", "--history")["providers"]
    assert (figure["pass_rate"], figure["timeouts"], figure["partial"]) == (1, 0, True)
    project.run("bench", "--resume")
    assert [status for _, status in statuses(project)] == ["pass"] * 4


@pytest.mark.parametrize("sent", [[], [b'{"message":{"content":"o"}}\n']], ids=["at once", "in mid-reply"])
def test_a_hang_that_passes_costs_no_test(project, server, sent):
    def hang():
        yield from sent
        server.closing.wait()

    server.answer = first_then_ok(Raw(hang()))
    lay_out(project, server.provider(stall_timeout_s=0.5))
    project.run("bench")
    assert [(row["status"], row["attempts"]) for row in project.rows()] == [("pass", 2)]


def test_a_reply_that_trickles_for_ever_ends_as_a_timeout(project, server):
    def trickle():
        while not server.closing.wait(0.02):
            yield b'{"message":{"content":"ok "}}\n'

    server.answer = lambda asked: Raw(trickle())
    lay_out(project, server.provider(timeout_s=1))
    project.run("bench")
    assert statuses(project) == [("t1", "timeout")]


@pytest.mark.parametrize(
    "chunk", [b'{"message":{"content":"%b"}}\n' % (b"x" * 2**16), b"x" * 2**20], ids=["text", "line"]
)
def test_an_endless_reply_is_cut_off(project, server, chunk):
    server.answer = first_then_ok(Raw(itertools.repeat(chunk)))
    lay_out(project, server.provider(), suite=2)
    assert "limit" in project.run("bench", status=1).stderr
    assert statuses(project) == [("t1", "error"), ("t2", "pass")]


def test_a_stream_reads_the_same_compressed_or_cut_inside_a_character(project, server):
    events = sse({"choices": [{"delta": {"content": "ok é"}, "finish_reason": "stop"}]}).body
    body = events.replace(b"\\u00e9", "é".encode())
    packed = Raw(gzip.compress(body), headers=SSE | {"Content-Encoding": "gzip"})
    server.answer = first_then_ok(packed, Raw([bytes([byte]) for byte in body], headers=SSE))
    lay_out(project, server.provider(type="openai"), suite=2)
    project.run("bench")
    assert [row["reply"] for row in project.rows()] == ["ok é"] * 2


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_no_bad_reply_ends_a_run(project, server, protocol):
    frame = b"%b\n" if protocol == "ollama" else b"data: %b\n\n"
    nonsense = [b"<html>", b"\xff\xfe", b"[]", b"null", b"[" * 10**5, b'{"message": 1, "choices": 1}', b'"\\ud800"']
    replies = [
        Raw(),
        Raw(b"<html>"),
        *(Raw(frame % body, headers=SSE) for body in nonsense),
        Say("ok", tokens=(-1, -1)),
    ]
    server.answer = first_then_ok(*replies)
    lay_out(project, server.provider(type=protocol, retries=0), suite=len(replies) + 1)
    project.run("bench", status=1)
    assert [row["status"] for row in project.rows()] == ["error"] * len(replies) + ["pass"]


@pytest.fixture
def dead_url():
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{bound.getsockname()[1]}"


def test_providers_that_cannot_run_are_skipped_with_the_fix_and_the_others_run(project, server, dead_url):
    lay_out(
        project,
        server.provider("keyless", "openai", api_key_env="NO_SUCH_KEY"),
        server.provider("untagged", model="m"),
        server.provider("dead", base_url=dead_url),
        server.provider(),
    )
    project.run("bench", status=1)
    reasons = {skip["provider"]: skip["reason"] for skip in project.stored("skip")}
    assert "NO_SUCH_KEY is not set" in reasons["keyless"]
    assert "installed: m:1b" in reasons["untagged"]
    assert "ollama serve" in reasons["dead"]
    assert statuses(project) == [("t1", "pass")]


def test_a_run_that_measured_nothing_leaves_nothing(project, server, dead_url):
    lay_out(project, server.provider(base_url=dead_url))
    project.run("bench", status=1)
    assert not (project.root / "results").exists()


def test_a_key_rejected_in_mid_run_keeps_what_was_done(project, server):
    server.answer = lambda asked: "ok" if asked.prompt == "q1" else Raw(status=401)
    lay_out(project, server.provider(type="openai", api_key_env="MY_KEY"), suite=4)
    assert "check the key in MY_KEY" in project.run("bench", status=1, env={"MY_KEY": "k"}).stderr
    assert (prompts(server), statuses(project), len(project.stored("skip"))) == (["q1", "q2"], [("t1", "pass")], 1)


def piece(text="", finish_reason=None):
    return {"choices": [{"delta": {"content": text}, "finish_reason": finish_reason}]}


@pytest.mark.parametrize("ending", [b"", b'{"error":"prediction aborted, token repeat limit reached"}\n'])
def test_a_model_that_ollama_stops_for_repeating_itself_is_graded(project, server, ending):
    server.answer = lambda asked: Raw(b'{"message":{"content":"0"}}\n' * 31 + ending)
    lay_out(project, server.provider())
    project.run("bench")
    (row,) = project.rows()
    assert (row["status"], row["reply"], row["truncated"], row["attempts"]) == ("fail", "0" * 31, True, 1)


def test_a_reply_that_the_server_aborts_is_not_graded(project, server):
    server.answer = first_then_ok(sse(piece("half"), piece(finish_reason="abort")))
    lay_out(project, server.provider(type="openai"))
    project.run("bench")
    assert [(row["status"], row["attempts"]) for row in project.rows()] == [("pass", 2)]


@pytest.mark.parametrize(
    ("reply", "fix"),
    [
        (complaint(400, "Your credit balance is too low to access the API."), "add credit"),
        (complaint(429, "you have reached your weekly usage limit"), "limit has been reset"),
        (complaint(403, "this model requires a subscription"), "account's plan"),
        (complaint(400, "a/b is not a valid model ID"), "check the provider's model"),
        (complaint(400, "Retired.", "model_decommissioned"), "check the provider's model"),
    ],
)
def test_a_fault_of_the_account_or_the_name_skips_the_provider_at_once(project, server, reply, fix):
    server.answer = lambda asked: reply
    lay_out(project, server.provider(type="openai"), suite=3)
    assert fix in project.json("bench", status=1)["skipped"]["m:1b"]
    assert len(server.chats) == 1


@pytest.mark.parametrize(
    ("replies", "status"),
    [
        ([complaint(400, "`tool calling` is not supported with this model")], "unsupported"),
        ([complaint(400, '"auto" tool choice requires --enable-auto-tool-choice')], "error"),
        ([complaint(500, "error parsing tool call: raw='{'")], "fail"),
        ([sse({"x_groq": {"error": "tool call validation failed: no such tool"}})], "fail"),
        ([Say(calls=(("get_weather", '{"city": "Par'),)), complaint(400, "Unterminated string")], "fail"),
        ([Say(calls=(("get weather", {}),)), complaint(400, "Invalid name")], "fail"),
        ([Say(calls=(("get_weather", {"city": "Paris"}),)), complaint(400, "Invalid role")], "error"),
    ],
)
def test_a_complaint_about_tools_is_put_down_to_the_model_or_the_server(project, server, replies, status):
    server.answer = first_then_ok(*replies)
    lay_out(project, server.provider(type="openai", cost_per_hour=1), suite=WEATHER)
    project.run("bench", status=int(status == "error"))
    (row,) = project.rows()
    assert (row["status"], row["cost_usd"] is not None) == (status, status == "fail")


def test_no_odd_reply_makes_its_result_unreadable(project, server):
    usage = {"usage": {"prompt_tokens": 3, "completion_tokens": 3}}
    replies = [
        sse(piece(finish_reason="stop"), piece("ok "), piece("then"), usage),
        sse(piece("ok", "stop"), usage | {"timings": {"predicted_ms": 1e-310}}),
        Say("ok", tokens=(10**400, 10**400)),
        *(Say(calls=(("f", '{"a":' + "[" * depth + "]" * depth + "}"),)) for depth in range(960, 1000, 10)),
    ]
    server.answer = lambda asked: replies[int(asked.prompt[1:]) - 1] if len(asked.body["messages"]) == 1 else "ok"
    lay_out(project, server.provider(type="openai", input_cost_per_mtok=1, output_cost_per_mtok=1), suite=7)
    project.run("bench", status=1)
    assert [row["status"] for row in project.json("show", "m:1b", "quiz")] == ["pass", "pass", "error", *["pass"] * 4]


@pytest.mark.parametrize(("hidden_tokens", "timed"), [(0, True), (5, False)])
def test_speed_is_unknown_when_thinking_was_hidden(project, server, hidden_tokens, timed):
    usage = {"completion_tokens": 9, "completion_tokens_details": {"reasoning_tokens": hidden_tokens}}

    def body():
        yield sse(piece("ok, and ")).body
        server.closing.wait(0.5)
        yield sse(piece("so on", "stop"), {"usage": usage}).body

    server.answer = lambda asked: Raw(body(), headers=SSE)
    lay_out(project, server.provider(type="openai"))
    project.run("bench")
    assert (project.rows()[0]["tokens_per_second"] is not None) == timed


def test_a_model_is_not_run_on_a_guess_when_ollama_fails_to_describe_it(project, server):
    server.pages["/api/show"] = Raw(status=503)
    lay_out(project, server.provider())
    assert "HTTP 503" in project.run("bench", status=1).stderr
    assert server.chats == []


def test_a_passing_fault_before_the_first_test_is_retried(project, server):
    class FailsOnce(dict):
        def get(self, path):
            return self.pop(path, None)

    server.pages = FailsOnce({"/api/tags": Raw(status=503), "/api/show": Raw(b"{", drop=True)})
    server.models["m:1b"] = {"capabilities": ["completion", "thinking"]}
    lay_out(project, server.provider())
    project.run("bench")
    assert project.rows()[0]["max_tokens"] == 1024 + 4096


def test_certificates_that_cannot_be_loaded_skip_only_the_provider_that_needs_them(project, server):
    lay_out(project, server.provider("tls", base_url=server.url.replace("http", "https")), server.provider())
    assert "SSL_CERT_FILE" in project.run("bench", status=1, env={"SSL_CERT_FILE": "missing.pem"}).stderr
    assert statuses(project) == [("t1", "pass")]
