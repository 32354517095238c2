"""`merlin speed`, against a model whose tokens, cache and memory the test knows."""

import json
import signal
import threading

import pytest

from tests.metered_server import GB, MeteredServer
from tests.quizzes import PROTOCOLS, lay_out
from tests.servers import Raw, Say, complaint
from tests.sums import adder, lay_out_trial

pytestmark = pytest.mark.slow


@pytest.fixture
def server():
    with MeteredServer() as running:
        yield running


def speed(project, sizes, *flags, repeat=1, **options):
    return project.json("speed", "--context", sizes, "--repeat", repeat, *flags, **options)


def trained_for(tokens):
    return Raw(json.dumps({"model_info": {"general.architecture": "llama", "llama.context_length": tokens}}).encode())


def column(lines, key):
    return [line[key] for line in lines]


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_each_prompt_fills_its_size_by_the_servers_count_and_no_cache_helps(project, server, protocol):
    lay_out(project, server.provider(type=protocol, system="Be brief. " * 100))
    lines = speed(project, "8k,2048", repeat=2)
    assert column(lines, "context_tokens") == [2048, 8192]
    for line in lines:
        assert 0.98 * line["context_tokens"] < line["input_tokens"] + 64 <= line["context_tokens"]
        assert line["ttft_ms_low"] <= line["ttft_ms"] <= line["ttft_ms_high"]
        assert (line["recall"], line["samples"], line["energy_j"]) == (1, 2, None)
        assert line["prompt_tokens_per_second_high"] == pytest.approx(line["input_tokens"] / line["ttft_ms_low"] * 1000)
    assert max(server.cached) < 12


def test_a_model_that_lost_the_start_of_its_context_shows_it(project, server):
    server.recalls = 3000
    lay_out(project, server.provider())
    assert column(speed(project, "2k,4k,8k"), "recall") == pytest.approx([1, 2 / 3, 1 / 3])


def test_the_model_is_loaded_with_each_size_and_the_largest_in_vram_is_named(project, server):
    server.card = 6 * GB
    lay_out(project, server.provider(options={"num_ctx": 4096, "num_predict": 5}))
    done = project.run("speed", "--context", "2k,8k,16k", "--repeat", 1)
    assert "up to 8k, and spills 2.0 GB at 16k" in done.stdout
    lines = project.json("speed", "--history")
    assert column(lines, "vram_bytes") == [4.5 * GB, 6 * GB, 6 * GB]
    assert column(lines, "spill_bytes") == [0, 0, 2 * GB]
    assert all(column(lines, "load_ms"))
    assert server.contexts == [2048, 8192, 16384]
    assert {sample["output_tokens"] for sample in project.stored("speed")} == {64}
    assert not server.resident


@pytest.mark.parametrize("limit", ["memory", "longest", "cuts", "stated"])
def test_a_size_that_cannot_be_held_is_reported_and_the_others_run(project, server, limit):
    if limit == "stated":
        server.pages["/api/show"] = trained_for(4096)
    elif limit == "memory":
        server.memory = 5 * GB
    else:
        server.longest, server.cuts = 4096, limit == "cuts"
    lay_out(project, server.provider(retries=0))
    small, large = speed(project, "4k,8k", repeat=2)
    assert (small["status"], small["samples"], small["largest_in_vram"]) == ("measured", 2, 4096)
    assert (large["status"], large["ttft_ms"], large["vram_bytes"]) == ("too_large", None, None)
    assert large["recall"] == (pytest.approx(1 / 3, abs=0.34) if limit == "cuts" else None)
    assert len(project.stored("speed")) == 3
    assert project.json("speed", "--resume") == []


def test_a_prompt_that_had_to_be_sent_again_is_replaced_by_a_new_one(project, server):
    answer = server.answer

    def fail_once(asked):
        reply = answer(asked)
        return complaint(500, "crashed") if len(server.chats) == 3 else reply

    server.answer = fail_once
    lay_out(project, server.provider())
    speed(project, "2k")
    (sample,) = project.stored("speed")
    assert [cached > 1000 for cached in server.cached[2:]] == [False, True, False]
    assert all(code in server.chats[-1].prompt for code in sample["codes"])


def test_a_model_that_thinks_gets_room_to_and_its_unfinished_thought_is_no_failure_to_recall(project, server):
    ending = {"message": {"thinking": "Let me see"}, "done": True, "done_reason": "length"}
    server.answer = lambda asked: Raw(json.dumps(ending).encode())
    lay_out(project, server.provider())
    (line,) = speed(project, "2k")
    options = server.chats[-1].body["options"]
    assert (options["num_ctx"], options["num_predict"], line["recall"]) == (2048 + 4096, 64 + 4096, None)
    assert line["vram_bytes"] == 5.5 * GB


def test_a_server_that_counts_no_tokens_gets_an_estimated_prompt(project, server):
    server.answer = lambda asked: Say("ok", tokens=())
    lay_out(project, server.provider(type="openai"))
    (line,) = speed(project, "2k")
    assert (line["input_tokens"], line["prompt_tokens_per_second"], line["recall"]) == (None, None, 0)
    assert 1200 < len(server.chats[-1].prompt.split()) < 2048


def test_it_starts_no_history_and_a_provider_that_is_lost_does_not_reach_the_gate(project, server):
    lay_out(project, server.provider(), server.provider("absent", default=False))
    project.run("bench")
    before = project.json("bench", "--history"), project.json("gate", status=None)
    lines = speed(project, "32k", "-p", "m:1b,absent", status=1)
    assert column(lines, "status") == ["measured", "error"]
    assert (project.json("bench", "--history"), project.json("gate", status=None)) == before
    assert project.json("bench", "--stale", "--dry-run")["providers"] == []
    assert project.json("bench", "--resume")["providers"] == []
    assert column(project.json("speed", "--history"), "provider") == ["m:1b"]
    project.run("check")


def test_with_no_provider_to_reach_nothing_is_stored(project, server):
    lay_out(project, server.provider("absent"))
    assert "ollama pull absent" in project.run("speed", status=1).stderr
    assert not (project.root / "results").exists()


def test_a_killed_run_resumes_with_what_it_lacks_and_only_on_its_own_set_up(project, server):
    answer, release = server.answer, threading.Event()
    server.answer = lambda asked: (len(server.chats) != 4 or release.wait()) and answer(asked)
    lay_out(project, server.provider())
    with project.start("speed", "--context", "1k,2k", "--repeat", 2) as process:
        server.wait_for_chats(4)
        process.send_signal(signal.SIGKILL)
    release.set()
    server.models["m:1b"]["digest"] = "e" * 64
    assert "digest changed" in project.run("speed", "--resume", status=1).stdout
    server.models["m:1b"]["digest"] = "d" * 64
    assert [(line["samples"], line["error"]) for line in project.json("speed", "--resume")] == [(2, None)] * 2
    assert sum(sample["status"] == "measured" for sample in project.stored("speed")) == 4


def test_a_fall_since_the_previous_set_up_is_named(project, server):
    def reading_for(seconds):
        done = {"message": {"content": "ok"}, "done": True, "prompt_eval_count": 2000, "eval_count": 64}
        return Raw(json.dumps(done | {"prompt_eval_duration": int(seconds * 1e9), "eval_duration": 10**9}).encode())

    lay_out(project, server.provider())
    falls = []
    for digest, seconds in (("a", 2), ("b", 2.1), ("c", 4), ("c", 4), ("d", 4)):
        server.models["m:1b"]["digest"], server.answer = digest * 64, lambda asked, s=seconds: reading_for(s)
        done = project.run("speed", "--context", "2k", "--repeat", 1)
        falls.append("reading fell from 952 to 500" in done.stdout and f"{'b' * 12} to {'c' * 12}" in done.stdout)
        assert ("fell" in done.stdout) == falls[-1]
    assert falls == [False, False, True, True, False]


@pytest.mark.parametrize("size", ["8", "0", "-2k", "8kb", "9999k", "1e9", "２k"])
def test_a_size_that_makes_no_sense_is_refused(project, server, size):
    lay_out(project, server.provider())
    assert f'--context: "{size}"' in project.run("speed", f"--context=2k,{size}", status=2).stderr
    assert not server.events


@pytest.mark.parametrize(
    ("role", "reason"),
    [
        ("max_vram_gb = 7\ncontext_tokens = 32768", "12.0 GB of VRAM at 32k"),
        ("max_vram_gb = 7\ncontext_tokens = 65536", "cannot be held in memory at 64k"),
        ("context_tokens = 262144", "at most 128k"),
        ("max_vram_gb = 5\ncontext_tokens = 2048", None),
    ],
)
def test_a_trial_checks_a_roles_limit_at_its_context(project, server, role, reason):
    """With its usual 8k the model takes 6 GB."""
    lay_out_trial(project, server, adder(old=0, new=1), role=role)
    server.memory, server.pages["/api/show"] = 16 * GB, trained_for(131_072)
    (trial,) = project.json("trial", "new")
    assert trial["verdict"] == ("unfit" if reason else "swap")
    assert reason in trial["reason"] if reason else {chat.body["options"]["num_ctx"] for chat in server.chats} == {8192}
    assert not server.resident


def test_the_roster_goes_by_the_memory_that_speed_measured(project, server):
    metered = server.answer
    lay_out_trial(project, server, adder(old=0, new=1), role="max_vram_gb = 7\ncontext_tokens = 16384")
    project.run("bench", "-p", "old,new")
    assert "8.0 GB" not in project.run("roster", "scout").stdout
    server.answer = metered
    speed(project, "16k", "-p", "new")
    assert "8.0 GB of VRAM at 16k" in project.run("roster", "scout").stdout


def test_a_small_size_that_speed_measured_does_not_hide_the_memory_at_the_usual_context(project, server):
    metered = server.answer
    lay_out_trial(project, server, adder(old=0, new=1), role="max_vram_gb = 5\ncontext_tokens = 16384")
    project.run("bench", "-p", "old,new")
    server.answer = metered
    speed(project, "2k", "-p", "new")
    assert "6.0 GB of VRAM at 8k" in project.json("roster")[0]["unfit"]["new"]


@pytest.mark.parametrize(("size", "reason"), [("16k", "8.0 GB of VRAM at 16k"), ("64k", "cannot be held in memory")])
def test_the_roster_knows_of_a_smaller_size_that_broke_the_limit_and_of_one_that_did_not_fit(
    project, server, size, reason
):
    metered = server.answer
    lay_out_trial(project, server, adder(old=0, new=1), role="max_vram_gb = 7\ncontext_tokens = 65536")
    project.run("bench", "-p", "old,new")
    server.answer, server.memory = metered, 16 * GB
    speed(project, size, "-p", "new")
    assert reason in project.json("roster")[0]["unfit"]["new"]
