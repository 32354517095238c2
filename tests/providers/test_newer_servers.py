"""What newer servers do. The traffic is written from their sources and documentation, not recorded."""

import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from merlin_site.config.loading import load_config
from merlin_site.config.settings import Provider
from merlin_site.providers.client import connect
from merlin_site.providers.faults import DiskFullError
from merlin_site.runner.memory import weigh
from merlin_site.runner.session import Options, Session
from tests.quizzes import PROTOCOLS, WEATHER, lay_out, quiz, statuses
from tests.servers import Raw, Say, complaint, sse

UNPARSED = [
    "The model produced output that does not match the expected peg-native format",
    "Failed to parse input at pos 12: <tool_call>the context length",
]
FULL_DISK = "write /models/blobs/sha256-1-partial: no space left on device"
OLD, NEW = "a" * 64, "b" * 64


def page(value):
    return Raw(json.dumps(value).encode())


def with_format(format, count=1):
    return quiz(count).replace("checks", f"format = {format}\nchecks")


def files(digest, engine, quantisation="Q4_K_M"):
    return {"digest": digest, "details": {"runner": engine, "quantization_level": quantisation}}


def be_ollama(server, version, name="m:1b", owner="library"):
    """Lets the server be recognised in all of Ollama's protocols."""
    server.models = {name: {}}
    server.pages["/api/version"] = page({"version": version})
    server.pages["/v1/models"] = page({"data": [{"id": name, "owned_by": owner}]})


@pytest.mark.parametrize("words", UNPARSED)
@pytest.mark.parametrize("in_stream", [False, True])
def test_a_call_that_llama_cpp_cannot_parse_is_the_models_failure(project, server, words, in_stream):
    server.answer = lambda asked: (
        sse({"error": {"code": 500, "message": words}}) if in_stream else complaint(500, words)
    )
    lay_out(project, server.provider(type="openai"), suite=WEATHER)
    project.run("bench")
    (row,) = project.rows()
    assert (row["status"], len(server.chats), row["latency_ms"] > 0) == ("fail", 1, True)


def test_without_tools_an_unparsed_reply_is_the_servers_fault(project, server):
    server.answer = lambda asked: complaint(500, UNPARSED[0])
    lay_out(project, server.provider(type="openai", retries=0))
    project.run("bench", status=1)
    assert statuses(project) == [("t1", "error")]


def change_after_the_first_load(server, after):
    server.models["m:1b"] = files(OLD, "ggml")

    def load(body):
        if body.get("keep_alive") == 0 and server.resident:
            server.models["m:1b"] = after

    server.load = load


def test_speed_goes_on_when_ollama_repacks_the_model(project, server):
    change_after_the_first_load(server, files(NEW, "llamacpp"))
    lay_out(project, server.provider())
    assert "repacked m:1b" in project.run("speed", "--context", "1k,2k", "--repeat", 1).stderr
    samples = [(sample["status"], sample["model"]["digest"]) for sample in project.stored("speed")]
    assert samples == [("measured", OLD), ("measured", NEW)]


@pytest.mark.parametrize(
    ("after", "asked"), [(files(NEW, "llamacpp"), 1), (files(NEW, "ggml"), 2), (files(NEW, "llamacpp", "Q8_0"), 2)]
)
def test_a_repack_makes_nothing_stale_and_a_replacement_does(project, server, after, asked):
    change_after_the_first_load(server, after)
    lay_out(project, server.provider())
    project.run("bench")
    project.run("bench", "--stale")
    assert len(server.chats) == asked


def test_of_a_names_two_rows_the_one_that_answered_is_recorded(project, server):
    server.models["m:1b"] = files(NEW, "mlx")
    server.pages["/api/tags"] = page(
        {"models": [{"name": "m:1b", **files(OLD, "ggml")}, *server.listing(["m:1b"])["models"]]}
    )
    lay_out(project, server.provider())
    project.run("bench")
    project.run("bench", "--stale")
    assert [result["model"]["digest"] for result in project.stored("result")] == [NEW]


def test_cached_tokens_are_not_counted_as_read(project, server):
    counts = {"prompt_eval_count": 1000, "prompt_eval_cached_count": 400, "prompt_eval_duration": 10**9}
    server.answer = lambda asked: page({"message": {"content": "ok"}, "done": True, **counts})
    lay_out(project, server.provider())
    project.run("bench")
    (row,) = project.rows()
    assert (row["cached_tokens"], row["prompt_tokens_per_second"]) == (400, 600)


@pytest.mark.parametrize(
    ("second", "tokens", "speed"), [("b" * 3000, 1000, 1000), ("a" * 1200 + "b" * 1800, 1000, None), ("b", 40, None)]
)
def test_without_that_count_a_partly_cached_prompt_has_no_speed(project, server, second, tokens, speed):
    counts = {"prompt_eval_count": tokens, "prompt_eval_duration": 10**9}
    server.answer = lambda asked: page({"message": {"content": "ok"}, "done": True, **counts})
    lay_out(project, server.provider(), suite=quiz(2).replace("q1", "a" * 3000).replace("q2", second))
    project.run("bench")
    assert [row["prompt_tokens_per_second"] for row in project.rows()] == [tokens, speed]


def test_each_of_ollamas_words_for_no_memory_makes_a_size_too_large(project, server):
    words = ["out-of-memory", "out of device memory", "not enough memory", "allocation failed", "hipMalloc failed"]
    words += ["VK_ERROR_OUT_OF_DEVICE_MEMORY", "ErrorOutOfMemory", "failed to reserve graph"]
    server.load = lambda body: "options" in body and complaint(500, words[body["options"]["num_ctx"] // 1024 - 1])
    lay_out(project, server.provider(retries=0))
    project.run("speed", "--context", "1k,2k,3k,4k,5k,6k,7k,8k")
    assert [sample["status"] for sample in project.stored("speed")] == ["too_large"] * 8


def test_anthropic_is_told_of_bounds_in_words_and_the_checks_still_hold_them(project, server):
    properties = (
        'minimum = {type = "integer", minimum = 1, description = "A count"}, '
        'tags = {type = "array", minItems = 2, items = {oneOf = [{type = "string", maxLength = 3}, {type = "null"}]}}'
    )
    schema = f'{{type = "object", properties = {{{properties}}}}}'
    suite = f'[[test]]\nname = "t"\nprompt = "q"\nformat = {schema}\nchecks = [{{type = "json", schema = {schema}}}]\n'
    server.answer = lambda asked: '{"minimum": 0}'
    lay_out(project, server.provider(type="anthropic"), suite=suite)
    project.run("bench")
    either = [{"type": "string", "description": '{"maxLength": 3}'}, {"type": "null"}]
    assert server.chats[0].body["output_config"]["format"]["schema"]["properties"] == {
        "minimum": {"type": "integer", "description": 'A count\n\n{"minimum": 1}'},
        "tags": {"type": "array", "items": {"anyOf": either}, "description": '{"minItems": 2}'},
    }
    (result,) = project.stored("result")
    assert result["settings"]["refused"] == ["format.maxLength", "format.minItems", "format.minimum", "format.oneOf"]
    assert result["tests"][0]["status"] == "fail"


@pytest.mark.parametrize(
    ("model", "reply", "warnings", "refused"),
    [
        ({}, '{"n": 1}', 0, []),
        ({}, "{}", 1, []),
        ({}, "Sure", 1, []),
        ({"remote_host": "cloud"}, '{"n": 1}', 1, ["format"]),
    ],
)
def test_a_server_that_does_not_force_a_format_is_named_once(project, server, model, reply, warnings, refused):
    server.models["m:1b"], server.answer = model, lambda asked: reply
    lay_out(project, server.provider(), suite=with_format('{required = ["n"]}', 2))
    assert project.run("bench").stderr.count("does not hold replies") == warnings
    assert project.stored("result")[0]["settings"]["refused"] == refused


@pytest.mark.parametrize(
    ("version", "thinking", "counts"),
    [("0.24.0", "Hm", (None, None)), ("0.24.0", "", (10, 5)), ("0.34.4", "Hm", (10, 5))],
)
def test_counts_that_leave_out_the_thinking_are_unknown(project, server, version, thinking, counts):
    be_ollama(server, version)
    server.answer = lambda asked: Say('"ok"', thinking)
    lay_out(project, server.provider(), suite=with_format('"json"'))
    project.run("bench")
    assert [(row["input_tokens"], row["output_tokens"]) for row in project.rows()] == [counts]


@pytest.mark.parametrize("protocol", PROTOCOLS[1:])
@pytest.mark.parametrize(
    ("version", "read", "status"),
    [("0.24.0", 4096, "error"), ("0.30.0", 4095, "error"), ("0.40.0", 2050, "error"), ("0.24.0", 2050, "fail")],
)
def test_a_prompt_that_ollamas_other_protocols_cut_is_an_error(project, server, protocol, version, read, status):
    be_ollama(server, version, "maker/m:1b", "maker")
    server.models["maker/m:1b"] = {"context_length": 4096}
    server.answer = lambda asked: Say("What?", tokens=(read, 5))
    lay_out(project, server.provider("maker/m:1b", protocol))
    printed = project.run("bench", status=int(status == "error")).stderr
    assert (statuses(project), 'type = "ollama"' in printed) == ([("t1", status)], status == "error")


@pytest.mark.parametrize(
    ("version", "protocol", "fits", "status"),
    [
        ("0.24.0", "openai", False, "error"),
        ("0.24.0", "openai", True, "pass"),
        ("0.12.5", "ollama", True, "error"),
        ("0.12.6", "ollama", True, "pass"),
    ],
)
def test_a_conversation_that_lost_an_early_message_is_an_error(project, server, version, protocol, fits, status):
    be_ollama(server, version)
    too_long = complaint(400, "the input length exceeds the context length")
    server.answer = lambda asked: too_long if asked.path == "/api/chat" and not fits else "ok"
    turns = f'turns = [{{prompt = "{"word " * 2000}", reply = "Read."}}, {{prompt = "Say ok"}}]'
    lay_out(project, server.provider(type=protocol), suite=quiz(1).replace('prompt = "q1"', turns))
    project.run("bench", status=int(status == "error"))
    assert statuses(project) == [("t1", status)]


@pytest.mark.parametrize("reply", [page({"error": FULL_DISK}), complaint(500, FULL_DISK)])
def test_a_pull_onto_a_full_disk_says_so(project, server, reply):
    server.pages["/api/pull"] = reply
    lay_out(project, server.provider("big"))
    printed = project.run("bench", "--pull", status=1).stderr
    assert ("disk is full" in printed, "network" in printed) == (True, False)
    provider = Provider(type="ollama", model="big", base_url=server.url)
    with pytest.raises(DiskFullError), connect(provider, Path(), pull=True):
        pass


@pytest.mark.parametrize(("reported", "rise", "stored"), [(900, 5000, 5000), (900, 100, 900), (0, 5000, 0)])
def test_ollamas_vram_is_raised_to_what_the_load_took_from_the_card(server, reported, rise, stored):
    server.models["m:1b"] = {"size": 900, "size_vram": reported}
    with connect(Provider(type="ollama", model="m:1b", base_url=server.url), Path()) as client:
        client.vram_in_use = lambda: 300 + rise if server.resident else 300
        client.load()
        client.load()
    assert client.model.vram_bytes == stored


def test_a_model_that_was_left_loaded_is_weighed_like_any_other(server):
    server.models["m:1b"] = {"size": 900, "size_vram": 900}
    for _ in range(2):  # The first leaves it loaded.
        with connect(Provider(type="ollama", model="m:1b", base_url=server.url), Path()) as client:
            client.vram_in_use = lambda: 5300 if server.resident else 300
            client.load()
    assert client.model.vram_bytes == 5000


def test_variants_that_share_a_load_record_the_same_vram(project, server, monkeypatch):
    server.models["m:1b"] = {"size": 900, "size_vram": 900}
    card = SimpleNamespace(vram_in_use=lambda: 5300 if server.resident else 300)
    monkeypatch.setattr("merlin_site.providers.kind.find_gpus", lambda: card)
    lay_out(project, server.provider(sweep={"system": ["Be brief.", "Be kind."]}))
    config = load_config(project.root)
    with Session(config, Options()) as session:
        session.connect(config.providers)
        for name in config.providers:
            session.take_seat(name)
            session.load(name)
        assert [client.model.vram_bytes for client in session.clients.values()] == [5000, 5000]


def test_a_trial_weighs_a_model_by_what_each_load_took_from_the_card(project, server, monkeypatch):
    server.models["m:1b"] = {"size": 900, "size_vram": 900}
    card = SimpleNamespace(vram_in_use=lambda: 5300 if server.resident else 300)
    monkeypatch.setattr("merlin_site.providers.kind.find_gpus", lambda: card)
    lay_out(project, server.provider())
    config = load_config(project.root)
    with Session(config, Options()) as session:
        session.connect(config.providers)
        weigh(session, "m:1b", [2048, 4096])
        model = session.clients["m:1b"].model
    assert (model.vram_bytes, model.bytes_at) == (5000, ((2048, 5000), (4096, 5000)))
