"""Taking turns on a local server, and what is recorded of a model, its cost and its GPU."""

import ctypes.util
import threading
from pathlib import Path

import pytest

from tests.quizzes import ONLY_OURS, WEATHER, lay_out, prompts, quiz
from tests.servers import ModelServer, Say

NVML = """
import itertools, types
class NVMLError(Exception): pass
_readings = itertools.count(0, 2500)
def nvmlInit(): pass
def nvmlDeviceGetCount(): return 1
def nvmlDeviceGetHandleByIndex(index): return index
def nvmlDeviceGetName(device): return "Stand-in GPU"
def nvmlDeviceGetMemoryInfo(device): return types.SimpleNamespace(total=12_000, used=7_000)
def nvmlDeviceGetTotalEnergyConsumption(device): return next(_readings)
"""


def test_each_model_is_loaded_once_runs_all_its_suites_and_is_unloaded(project, server):
    server.models = {"a": {}, "b": {}}
    lay_out(project, server.provider("b"), server.provider("a"))
    project.write("suites/other.toml", quiz(1))
    project.run("bench")
    assert server.events == [(what, model) for model in "ba" for what in ("load", "chat", "chat", "unload")]


@pytest.mark.slow
def test_a_second_merlin_waits_for_the_first(project, server):
    release = threading.Event()
    server.models, server.answer = {"a": {}, "b": {}}, lambda asked: release.wait() and "ok"
    lay_out(project, server.provider("a"), server.provider("b", base_url=server.url.replace("127.0.0.1", "localhost")))
    with project.start("bench", "-p", "a") as first:
        server.wait_for_chats(1)
        with project.start("bench", "-p", "b") as second:
            waited = any("Waiting for another merlin" in line for line in second.stderr)
            release.set()
            second.communicate()
        first.communicate()
    assert (waited, first.returncode, second.returncode) == (True, 0, 0)
    assert server.events == [(what, model) for model in "ab" for what in ("load", "chat", "unload")]


def test_repeats_are_whole_passes(project, server):
    lay_out(project, server.provider(), suite=2)
    project.run("bench", "--repeat", 2)
    assert prompts(server) == ["q1", "q2", "q1", "q2"]
    assert [row["repeat"] for row in project.rows()] == [1, 1, 2, 2]


def test_the_model_and_its_spill_are_recorded(project, server):
    server.models["m:1b"] = {"size": 19 * 10**9, "size_vram": 11 * 10**9}
    server.resident.add("other:7b")
    lay_out(project, server.provider())
    assert "other:7b" in project.run("bench").stderr
    (result,) = project.stored("result")
    expected = {"digest": "d" * 64, "quantisation": "Q4_K_M", "vram_bytes": 11 * 10**9, "spill_bytes": 8 * 10**9}
    assert result["model"].items() >= (expected | {"other_residents": ["other:7b"]}).items()
    assert result["model"]["load_ms"] > 0
    assert (result["machine"]["name"], result["tests"][0]["tokens_per_second"]) == ("testbed", 5 / 0.1)


def test_a_model_without_tools_is_not_asked_to_use_them(project, server):
    server.models["m:1b"] = {"capabilities": ["completion"]}
    lay_out(project, server.provider(), suite=WEATHER)
    project.run("bench")
    assert (project.rows()[0]["status"], server.chats) == ("unsupported", [])


def test_installed_runs_every_chat_model_with_no_configuration(project, server):
    server.models = {"big:9b": {"size": 9}, "embed": {"capabilities": ["embedding"]}, "small:1b": {"size": 1}}
    project.run("bench", "--installed", "--suite", "basic", "--test", "greeting", env={"OLLAMA_HOST": server.url})
    assert [result["provider"] for result in project.stored("result")] == ["small:1b", "big:9b"]


def test_pull_fetches_only_what_is_missing(project, server):
    lay_out(project)
    done = project.run("bench", "--model", "m:1b,new:2b", "--pull", env={"OLLAMA_HOST": server.url})
    assert [event for event in server.events if event[0] == "pull"] == [("pull", "new:2b")]
    assert "Pulling new:2b: 1.0 GB of 1.0 GB" in done.stderr
    assert len(project.rows()) == 2


def test_hosted_providers_run_side_by_side_within_their_concurrency(project):
    together = threading.Barrier(3 + 2, timeout=60)

    def answer(asked):
        together.wait()
        return "ok"

    with ModelServer(answer) as one, ModelServer(answer) as two:
        project.write("suites/long.toml", quiz(6))
        lay_out(
            project,
            one.provider("one", "openai", api_key_env="K", concurrency=3, suites=["long"]),
            two.provider("two", "anthropic", api_key_env="K", concurrency=2, suites=["quiz"]),
            suite=4,
        )
        project.run("bench", env={"K": "k"})
    assert (one.most_in_flight, two.most_in_flight) == (3, 2)


def test_a_rate_limit_holds_for_all_workers_together(project, server):
    lay_out(project, server.provider(type="openai", concurrency=4, max_requests_per_minute=120), suite=4)
    project.run("bench")
    assert server.chats[-1].at - server.chats[0].at > 1


@pytest.mark.parametrize("protocol", ["ollama", "openai", "anthropic"])
def test_the_first_token_is_not_the_first_chunk(project, server, protocol):
    server.answer = lambda asked: Say("ok", first_token_s=0.2)
    lay_out(project, server.provider(type=protocol))
    project.run("bench")
    (row,) = project.rows()
    assert 200 <= row["ttft_ms"] <= row["latency_ms"]


@pytest.mark.parametrize(
    ("prices", "tokens", "cost"),
    [
        ({}, (10, 5), lambda ms: None),
        ({"input_cost_per_mtok": 2, "output_cost_per_mtok": 8}, (1000, 500), lambda ms: 0.002 + 0.004),
        ({"input_cost_per_mtok": 2, "output_cost_per_mtok": 8}, (), lambda ms: None),
        ({"cost_per_hour": 3600}, (), lambda ms: ms / 1000),
        (
            {"cost_per_hour": 3600, "input_cost_per_mtok": 2, "output_cost_per_mtok": 0},
            (500, 9),
            lambda ms: (ms + 1) / 1e3,
        ),
    ],
)
def test_cost_comes_from_tokens_or_time_and_unknown_is_null(project, server, prices, tokens, cost):
    server.answer = lambda asked: Say("ok", tokens=tokens)
    lay_out(project, server.provider(**prices))
    project.run("bench")
    (row,) = project.rows()
    assert row["cost_usd"] == pytest.approx(cost(row["latency_ms"]))


def stand_in_driver(project, need, source):
    """The environment in which merlin finds `source` as pynvml."""
    maps = Path("/proc/self/maps")
    need(maps.exists(), "the stand-in driver needs Linux")
    any_library = next(word for word in maps.read_text().split() if "/libm.so" in word or "/libc.so" in word)
    folder = project.write("driver/pynvml.py", source).parent
    (folder / "libnvidia-ml.so.1").symlink_to(any_library)
    return {"PYTHONPATH": str(folder), "LD_LIBRARY_PATH": str(folder)}


@pytest.mark.slow
def test_an_energy_counter_that_has_not_moved_is_0_joules_and_one_that_went_back_is_unknown(project, server, need):
    readings = NVML.replace("itertools.count(0, 2500)", "iter([500, 500, 500, 4500, 4500, 0])")
    lay_out(project, server.provider(), suite=3)
    project.run("bench", env=stand_in_driver(project, need, readings))
    assert [row["energy_j"] for row in project.rows()] == [0, 4, None]


@pytest.mark.parametrize(
    ("named", "gpu"), [('"Stand-in GPU"', "Stand-in GPU"), ("bytes([248]).decode()", "NVIDIA GPU")]
)
@pytest.mark.slow
def test_nvml_gives_the_gpu_its_peak_and_each_tests_energy(project, server, need, named, gpu):
    lay_out(project, server.provider())
    project.run("bench", env=stand_in_driver(project, need, NVML.replace('"Stand-in GPU"', named)))
    (result,) = project.stored("result")
    assert (result["machine"]["gpu"], result["machine"]["vram_bytes"]) == (gpu, 12_000)
    assert (result["model"]["peak_vram_bytes"], result["tests"][0]["energy_j"]) == (7_000, 2.5)


def test_without_a_gpu_of_the_models_own_its_readings_are_null(project, server):
    has_driver = ctypes.util.find_library("nvidia-ml")
    keys = {"type": "openai", "api_key_env": "K"} if has_driver else {}
    project.write("fledge.toml", ONLY_OURS + server.provider(**keys))
    project.write("suites/quiz.toml", quiz(1))
    project.run("bench", env={"K": "k"})
    (result,) = project.stored("result")
    assert [result["machine"]["gpu"], result["model"]["peak_vram_bytes"], result["tests"][0]["energy_j"]] == [None] * 3
