"""Real models on a real Ollama. The first run downloads them into the user's cache folder."""

import contextlib
import json
import math
import os
import shutil
import signal
import string
import time
from pathlib import Path

import httpx
import pytest

from merlin_site.providers import embedded
from merlin_site.servers import ollama as own_ollama
from merlin_site.system.files import cache_dir, slug
from tests.quizzes import PROTOCOLS, WEATHER, lay_out, quiz
from tests.servers import WIRE

pytestmark = pytest.mark.slow

SMALL, LARGER = (f"HuggingFaceTB/SmolLM2-{size}-Instruct" for size in ("135M", "360M"))
CONTEXT = 512  # Each load fills the whole context with zeroes.
CAPITAL = """
[[test]]
name = "capital"
system = "Be brief."
turns = [{prompt = "What is the capital of France?"}, {prompt = "And what is the capital of Italy?"}]
max_tokens = 24
checks = [{type = "contains", value = "Rome"}]
"""
ONE_CALL = WEATHER.replace("max_steps = 3", "max_steps = 2").replace("max_tokens = 60", "max_tokens = 36")
SUM = '[[test]]\nname = "sum"\nprompt = "What is 3+4?"\nmax_tokens = 60\nchecks = [{type = "number", value = 7}]\n'


def converted(model, folder):
    """The store of Ollama's that holds the model."""
    with embedded.serve(model, folder):
        (ready,) = cache_dir().glob(f"models/*{slug(model)}*/ready")
    return ready.parent / "models"


@pytest.fixture(scope="module")
def ollama(tmp_path_factory):
    """The 360M model as it is, and with templates that make it call tools and think. "secret" has other weights."""
    folder = tmp_path_factory.mktemp("ollama")
    shutil.copytree(converted(LARGER, folder), folder / "models")
    weights = max((converted(SMALL, folder) / "blobs").iterdir(), key=lambda blob: blob.stat().st_size)
    sources = {"smollm2:360m": embedded.TAG, "secret:135m": weights}
    # On a busy machine, a model's threads spend most of their time waiting for each other.
    parameters = f"PARAMETER num_thread 1\nPARAMETER num_ctx {CONTEXT}"
    texts = {name: f"FROM {source}\n{parameters}" for name, source in sources.items()}
    texts |= {name: (WIRE / f"Modelfile.{name}").read_text() for name in ("tools", "think")}
    with own_ollama.running(folder) as url:
        for name, text in texts.items():
            (folder / "Modelfile").write_text(text)
            own_ollama.run(folder, url, "create", name, "-f", str(folder / "Modelfile"))
        yield url


def provider_for(type, model, url, name=None):
    address = f"{url}/v1" if type == "openai" else url
    table = f'[merlin.providers.{name or type}]\ntype = "{type}"\nmodel = "{model}"\nbase_url = "{address}"\n'
    return f"{table}max_context_tokens = {CONTEXT}\n" if type == "ollama" else table


def ask_in_every_protocol(project, url, model, suite, *further):
    """A `further` provider shares a load of the model with the one of its type."""
    lay_out(project, *(provider_for(type, model, url) for type in PROTOCOLS), *further, suite=suite)
    project.run("bench")
    results = project.stored("result")
    assert [result["provider"] for result in results if result["provider"] in PROTOCOLS] == list(PROTOCOLS)
    assert len(results) == len(PROTOCOLS) + len(further)
    assert len({result["model"]["digest"] for result in results} - {None}) == 1
    rows = [result["tests"][0] for result in results]
    assert all(row["input_tokens"] and row["output_tokens"] and row["ttft_ms"] <= row["latency_ms"] for row in rows)
    return rows


def test_every_protocol_holds_a_conversation(project, ollama):
    rows = ask_in_every_protocol(project, ollama, "smollm2:360m", CAPITAL)
    assert [row["status"] for row in rows] == ["pass"] * 3
    assert all("Paris" in row["transcript"][2]["content"] for row in rows)


def test_a_hidden_model_that_was_loaded_beside_another_is_nowhere_on_the_site(project, ollama):
    table = '[merlin.providers.{}]\ntype = "ollama"\nmodel = "{}"\nbase_url = "{}"\n'
    models = {"secret": "secret:135m", "shown": "tools", "absent": "not-installed"}
    tables = [table.format(name, model, ollama) for name, model in models.items()]
    lay_out(project, *tables, '[merlin.site]\nhide_providers = ["secret"]\n', suite=SUM.replace("60", "2"))
    httpx.post(f"{ollama}/api/generate", json={"model": "secret:135m"}, timeout=600).raise_for_status()
    project.run("bench", "-p", "shown,absent", status=None)
    assert "secret:135m" in project.stored("result")[0]["model"]["other_residents"]
    assert "secret:135m" in project.stored("skip")[0]["reason"]
    project.run("site", "build")
    files = [path for path in (project.root / "site").rglob("*") if path.is_file()]
    assert [path.name for path in files if b"secret:135m" in path.read_bytes()] == []


def test_every_protocol_calls_a_tool_and_sends_its_result(project, ollama):
    responses = provider_for("openai", "tools", ollama, "responses") + 'chat_path = "/responses"\n'
    for row in ask_in_every_protocol(project, ollama, "tools", ONE_CALL, responses):
        _, _, asked, result, answered = row["transcript"]
        assert [(call["name"], call["arguments"]) for call in asked["tool_calls"]] == [
            ("get_weather", {"city": "Paris"})
        ]
        assert (result["content"], answered["role"]) == ("18 C and sunny", "assistant")


def test_every_protocol_keeps_thinking_apart(project, ollama):
    for row in ask_in_every_protocol(project, ollama, "think", SUM):
        assert (row["status"], "<think>" in row["reply"]) == ("pass", False)
        assert "3 and 4" in row["transcript"][-1]["thinking"]


def test_a_prompt_is_never_cut_to_fit(project, ollama):
    provider = f'[merlin.providers.p]\ntype = "ollama"\nmodel = "smollm2:360m"\nbase_url = "{ollama}"\n'
    lay_out(project, provider + "max_context_tokens = 256", suite=SUM.replace("What", "The sky is blue. " * 200))
    assert "max_context_tokens" in project.run("bench", status=1).stderr


@pytest.mark.parametrize("later", ["", ', {prompt = "What is 3+4?"}'])
def test_a_prompt_that_the_openai_protocol_cuts_is_an_error(project, ollama, later):
    httpx.post(f"{ollama}/api/create", json={"model": "short", "from": "smollm2:360m", "parameters": {"num_ctx": 128}})
    provider = f'[merlin.providers.p]\ntype = "openai"\nmodel = "short"\nbase_url = "{ollama}/v1"\n'
    written = ', reply = "Yes."' if later else ""
    turns = f'turns = [{{prompt = "{"The sky is blue. " * 60}"{written}}}{later}]'
    lay_out(project, provider, suite=SUM.replace('prompt = "What is 3+4?"', turns).replace("= 60", "= 2"))
    assert 'type = "ollama"' in project.run("bench", status=1).stderr


def test_an_embedded_model_never_runs_on_the_ollama_on_path(project):
    impostor = project.write("bin/ollama", '#!/bin/sh\ntouch "$0.ran"\nexit 1\n')
    impostor.chmod(0o755)
    provider = f'[merlin.providers.p]\ntype = "embedded"\nmodel = "{SMALL}"\noptions = {{num_thread = 1}}\n'
    lay_out(project, provider, suite=quiz(1).replace("checks", "max_tokens = 1\nchecks"))
    project.run("bench", env={"PATH": f"{impostor.parent}{os.pathsep}{os.environ['PATH']}"})
    assert project.stored("result")[0]["machine"]["server"] == "Ollama 0.24.0"
    assert not impostor.with_suffix(".ran").exists()


def test_an_embedded_model_reads_and_answers_as_its_original_does(project):
    """The counts of tokens and the greedy replies are those of the unquantised model in the transformers library."""
    fruits = (
        "Write these fruits as a numbered list (1., 2., 3.), one on each line, in the same order: "
        "mango, plum, cherry.\nReply with the list only."
    )
    original = {
        "Greet my friend Maya by name, in 20 words or fewer. Reply with the greeting only.": (53, "Hi Maya,"),
        "What is 27 + 16? Be brief, and end with the number.": (49, "27 + 16 = 43"),
        fruits: (70, "1. Mango\n2. Plum\n3. Cherry"),
    }
    suite = quiz(len(original)).replace("checks", "max_tokens = 24\nchecks")
    for number, prompt in enumerate(original, 1):
        suite = suite.replace(f'"q{number}"', json.dumps(prompt))
    provider = f'[merlin.providers.p]\ntype = "embedded"\nmodel = "{LARGER}"\noptions = {{num_thread = 1}}\n'
    lay_out(project, provider, suite=suite)
    project.run("bench")
    assert [(row["input_tokens"], row["reply"]) for row in project.rows()] == list(original.values())


def write_toy(project, width=64):
    """A model in safetensors whose weights are all zero. It converts in a moment, where a real one takes 15 s."""
    tokens = ["<s>", "</s>", "Ġ", "Ċ", *string.ascii_letters, *string.digits, "ok"]
    layer = {f"self_attn.{name}_proj": [width, width] for name in "qkvo"}
    layer |= {f"mlp.{name}_proj": [width, width] for name in ("gate", "up", "down")}
    layer |= {"input_layernorm": [width], "post_attention_layernorm": [width]}
    shapes = {"embed_tokens": [len(tokens), width], "norm": [width]} | {f"layers.0.{k}": v for k, v in layer.items()}
    header, size = {}, 0
    for name, shape in shapes.items():
        start, size = size, size + 4 * math.prod(shape)
        header[f"model.{name}.weight"] = {"dtype": "F32", "shape": shape, "data_offsets": [start, size]}
    config = {"architectures": ["LlamaForCausalLM"], "vocab_size": len(tokens), "rms_norm_eps": 1e-5}
    config |= {"hidden_size": width, "intermediate_size": width, "max_position_embeddings": 256}
    config |= {"num_hidden_layers": 1, "num_attention_heads": 1, "bos_token_id": 0, "eos_token_id": 1}
    bpe = {"type": "BPE", "vocab": {token: number for number, token in enumerate(tokens)}, "merges": ["o k"]}
    project.write("toy/config.json", json.dumps(config))
    project.write("toy/tokenizer.json", json.dumps({"model": bpe, "pre_tokenizer": {"type": "ByteLevel"}}))
    project.write("toy/chat_template.jinja", "{{ messages[-1].content }}")
    encoded = json.dumps(header).encode()
    (project.root / "toy/model.safetensors").write_bytes(len(encoded).to_bytes(8, "little") + encoded + bytes(size))


def test_a_model_that_an_earlier_release_converted_is_converted_again(project):
    (cache_dir() / "models").unlink()  # The shared store is for the downloaded models.
    write_toy(project)
    provider = '[merlin.providers.p]\ntype = "embedded"\nmodel = "toy"\noptions = {num_thread = 1}\n'
    lay_out(project, provider, suite=quiz(1).replace("checks", "max_tokens = 1\nchecks"))
    assert ["Converting" in project.run("bench").stderr for _ in range(2)] == [True, False]
    (ready,) = cache_dir().glob("models/toy*/ready")
    ready.write_text("")
    assert ["Converting" in project.run("bench").stderr for _ in range(2)] == [True, False]


def test_the_demo_leaves_a_folder_in_use_alone(project):
    project.write("fledge.toml", "# mine")
    assert "new or empty folder" in project.run("demo", ".", status=2).stderr
    assert [path.read_text() for path in project.root.iterdir()] == ["# mine"]


def processes_marked(mark):
    found = []
    for file in Path("/proc").glob("[0-9]*/environ"):
        with contextlib.suppress(OSError):
            found += [file.parent.name] * (mark.encode() in file.read_bytes())
    return found


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_the_embedded_server_never_outlives_merlin(project, need, number):
    need(Path("/proc").is_dir(), "listing processes needs Linux")
    mark = str(project.root)
    provider = f'[merlin.providers.p]\ntype = "embedded"\nmodel = "{SMALL}"\noptions = {{num_thread = 1}}\n'
    lay_out(project, provider, suite=quiz(500).replace("checks", "max_tokens = 16\nchecks"))
    with project.start("bench", env={"MARK": mark}) as process:
        assert any(line.startswith("p: quiz") for line in process.stderr)
        assert len(processes_marked(mark)) >= 3
        process.send_signal(number)
    deadline = time.monotonic() + 60
    while processes_marked(mark) and time.monotonic() < deadline:
        time.sleep(0.1)
    assert processes_marked(mark) == []


def test_every_protocol_answers_whole_with_the_providers_own_prompt(project, ollama):
    keys = 'stream = false\nsystem = "You know geography."\n'
    lay_out(project, *(provider_for(type, "smollm2:360m", ollama) + keys for type in PROTOCOLS), suite=CAPITAL)
    project.run("bench")
    rows = project.rows()
    assert [(row["status"], row["ttft_ms"]) for row in rows] == [("pass", None)] * 3
    assert all(row["input_tokens"] and row["output_tokens"] for row in rows)
