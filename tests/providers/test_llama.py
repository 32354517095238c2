"""`type = "llama"`, on a real llama-server with a model that can say one word.

The server is the one in MERLIN_TEST_LLAMA_SERVER, or else the one that merlin finds or installs.
"""

import hashlib
import json
import os
import string
import threading
from pathlib import Path
from types import SimpleNamespace

import gguf
import httpx
import numpy as np
import pytest

from merlin_site import History
from merlin_site.config.loading import load_config
from merlin_site.config.settings import Provider
from merlin_site.project.diagnosis import diagnose
from merlin_site.providers.client import connect
from merlin_site.runner.pacing import turn_on
from merlin_site.servers import llama, process
from tests.projects import wait_until
from tests.quizzes import lay_out, quiz
from tests.servers import Raw, _toml

pytestmark = pytest.mark.slow

SERVER = os.environ.get("MERLIN_TEST_LLAMA_SERVER")
WIDTH = 64
CACHE_BYTES_A_TOKEN = 2 * WIDTH * 2
"""A key and a value, of two bytes a number, in the one layer."""
SHORT = quiz(2).replace("checks", "max_tokens = 3\nchecks")
PLAIN = "{% for m in messages %}{{ m.content }}{% endfor %}"
THINKING = PLAIN + "{% if enable_thinking %}{# <think> #}THINK{% endif %}"


def write_model(path, word="ok", longest=16384, template=PLAIN, width=WIDTH):
    """Every weight is zero, except those that make `word` the next token."""
    letters = "▁" + string.ascii_lowercase
    pieces = sorted({*letters, *(first + second for first in letters for second in letters)} - {word})
    tokens = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256)), *pieces, word]
    path.parent.mkdir(parents=True, exist_ok=True)
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(longest)
    writer.add_embedding_length(width)
    writer.add_block_count(1)
    writer.add_feed_forward_length(width)
    writer.add_head_count(1)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_file_type(gguf.LlamaFileType.ALL_F32)
    writer.add_tokenizer_model("llama")
    writer.add_token_list(tokens)
    writer.add_token_scores([0.0] * len(tokens))
    writer.add_token_types([2, 3, 3, *[6] * 256, *[1] * len(pieces), 1])
    writer.add_chat_template(template)
    output = np.zeros((len(tokens), width), np.float32)
    output[-1] = 1
    writer.add_tensor("token_embd.weight", np.ones_like(output))
    writer.add_tensor("output.weight", output)
    for name in ("output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"):
        writer.add_tensor(f"{name}.weight", np.ones(width, np.float32))
    for name in ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"):
        writer.add_tensor(f"blk.0.{name}.weight", np.zeros((width, width), np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def table(name="toy", model="toy.gguf", flags=None, **keys):
    keys = {"type": "llama", "model": str(model), "server_options": {"threads": 1} | (flags or {})} | keys
    keys = ({"server": SERVER} if SERVER else {}) | keys
    return f"[merlin.providers.{name}]\n" + "".join(f"{key} = {_toml(value)}\n" for key, value in keys.items())


def servers_of(model):
    """The ids of the processes that have been told to load that file."""

    def names_it(folder):
        try:
            return os.fsencode(model) in (folder / "cmdline").read_bytes()
        except OSError:
            return False

    return [int(folder.name) for folder in Path("/proc").glob("[0-9]*") if names_it(folder)]


@pytest.fixture
def toy(project):
    return write_model(project.root / "toy.gguf")


def test_a_run_records_the_setup_and_the_memory_and_no_path_of_the_home(project, tmp_path):
    model = write_model(tmp_path / "alice/models/toy.gguf")
    (template := model.with_name("plain.jinja")).write_text("{{ messages[-1].content }}")
    lay_out(project, table(model=model, flags={"chat-template-file": str(template), "warmup": False}), suite=SHORT)
    project.run("bench", env={"LLAMA_ARG_API_PREFIX": "/elsewhere", "LLAMA_API_KEY": "of-the-user"})
    (result,) = project.stored("result")
    assert [(row["reply"], row["status"]) for row in result["tests"]] == [("okokok", "pass")] * 2
    stored = result["model"]
    assert (stored["name"], stored["quantisation"], stored["longest_context"]) == ("toy.gguf", "F32", 16384)
    assert stored["spill_bytes"] == stored["bytes_by_device"]["CPU"] > 8192 * CACHE_BYTES_A_TOKEN
    assert (stored["vram_bytes"], stored["load_ms"] > 0) == (0, True)
    assert result["settings"]["server_options"] == {"threads": 1, "chat-template-file": "plain.jinja", "warmup": False}
    assert result["machine"]["server"].startswith("llama-server b")
    assert not any("alice" in path.read_text() for path in (project.root / "results").rglob("*.json"))
    assert not servers_of(model)

    def is_stale():
        return "quiz" in project.run("bench", "--stale", "--dry-run").stdout

    assert not is_stale()
    template.write_text("{{ messages[-1].content }}!")
    assert is_stale()


def test_a_file_is_hashed_once_and_again_when_it_changes(project, toy, monkeypatch):
    hashed, file_digest = [], hashlib.file_digest
    monkeypatch.setattr(hashlib, "file_digest", lambda *given: hashed.append(1) or file_digest(*given))

    def digest():
        with connect(Provider(type="llama", model="toy.gguf", server=SERVER), project.root) as client:
            assert not servers_of(toy)
            return client.model.digest

    assert [digest(), digest(), len(hashed)] == [hashlib.sha256(toy.read_bytes()).hexdigest()] * 2 + [1]
    write_model(toy, "no")
    assert digest() == hashlib.sha256(toy.read_bytes()).hexdigest()


def test_each_slot_has_the_whole_context_and_a_crashed_server_is_started_again(project, toy):
    provider = Provider(type="llama", model="toy.gguf", server=SERVER, concurrency=3, max_context_tokens=1024)
    with connect(provider, project.root) as client:
        client.load()
        props = httpx.get(client.url.removesuffix("/v1") + "/props", trust_env=False).json()
        assert (props["total_slots"], props["default_generation_settings"]["n_ctx"]) == (3, 1024)
        first = servers_of(toy)
        os.killpg(os.getpgid(first[0]), 9)
        wait_until(lambda: not servers_of(toy))
        wait_until(lambda: client.load() or servers_of(toy))
    wait_until(lambda: not servers_of(toy))


def test_the_server_dies_with_a_merlin_that_is_killed(project, toy):
    lay_out(project, table(max_requests_per_minute=1), suite=SHORT)
    with project.start("bench") as merlin:
        wait_until(lambda: servers_of(toy))
        merlin.kill()
    wait_until(lambda: not servers_of(toy))


def test_speed_starts_each_variant_afresh_for_each_size(project, toy):
    lay_out(project, table(sweep={"server_options": {"cache-type-k": ["f16", "f32"]}}))
    lines = project.json("speed", "-p", "toy", "--context", "2k,4k,32k", "--repeat", 1)
    assert [line["status"] for line in lines] == ["measured", "measured", "too_large"] * 2
    small, large, _, wide_small, *_ = lines
    assert all(line["load_ms"] and line["tokens_per_second"] for line in (small, large, wide_small))
    assert 3900 < large["input_tokens"] < 4096
    assert large["spill_bytes"] - small["spill_bytes"] > 0.95 * 2048 * CACHE_BYTES_A_TOKEN
    assert wide_small["spill_bytes"] > small["spill_bytes"]


def test_think_reaches_the_chat_template(project):
    write_model(project.root / "toy.gguf", template=THINKING)
    lay_out(project, table(thinking_tokens=0, sweep={"options": {"think": [True, False]}}), suite=SHORT)
    project.run("bench", "--test", "t1")
    told, untold = (row["input_tokens"] for row in project.rows())
    assert told - untold == len("THINK")


@pytest.mark.parametrize(("words", "allowance"), [("<think>", 4096), ("Think between <think></think>", 0)])
def test_a_template_that_only_speaks_of_thinking_gets_no_allowance(project, words, allowance):
    write_model(project.root / "toy.gguf", template=f"{PLAIN}{{# {words} #}}")
    with connect(Provider(type="llama", model="toy.gguf", server=SERVER), project.root) as client:
        assert client.settings.thinking_tokens == allowance


def cramped(project):
    """A server whose address space cannot hold a context of twenty million tokens, on any machine."""
    write_model(project.root / "vast.gguf", longest=2**30)
    program = llama.find_build(SERVER, project.root).program
    project.write("cramped", f'#!/bin/sh\nulimit -v 4000000\nexec "{program}" "$@"\n').chmod(0o755)
    return {"model": "vast.gguf", "server": "./cramped"}


def test_a_trial_names_the_best_variant_that_fits_the_role(project):
    """A context of 400,000 tokens takes more than the role allows, and one of 20 million cannot be loaded."""
    for word in ("no", "ok"):
        write_model(project.root / f"{word}.gguf", word, longest=2**30)
    sweep = {"model": ["no.gguf", "ok.gguf"], "max_context_tokens": [20_000_000, 400_000, 512]}
    role = '[merlin.roster.scout]\nprovider = "old"\nsuites = ["quiz"]\nmax_vram_gb = 0.1\n'
    providers = table("old", "no.gguf", max_context_tokens=512), table(sweep=sweep, **cramped(project))
    lay_out(project, *providers, role, suite=quiz(40).replace("checks", "max_tokens = 2\nchecks"))
    said = project.run("trial", "toy").stdout
    verdicts = {trial.challenger: trial.verdict for trial in History.open(project.root).trials()}
    best, wrong = "toy--max_context_tokens-512--ok", "toy--max_context_tokens-512--no"
    assert {name for name, verdict in verdicts.items() if verdict != "unfit"} == {best, wrong}
    assert len(verdicts) == 6
    assert f"--adopt scout {best}" in said
    assert project.json("roster")[0]["leader"] == best
    assert not servers_of(project.root / "ok.gguf")


def test_each_fault_is_one_line_and_the_other_providers_go_on(project, toy):
    project.write("page.gguf", "<html>")
    write_model(project.root / "split-00001-of-00002.gguf")
    (project.root / "cut.gguf").write_bytes(toy.read_bytes()[:-1000])
    faults = {
        "missing": (table("missing", "gone.gguf"), 'there is no file "gone.gguf"'),
        "part": (table("part", "split-00001-of-00002.gguf"), 'there is no file "split-00002-of-00002.gguf"'),
        "page": (table("page", "page.gguf"), '"page.gguf" is not a GGUF file'),
        "cut": (table("cut", "cut.gguf"), "model is corrupted or incomplete"),
        "flag": (table("flag", flags={"cache-typ-k": "f16"}), 'no flag "cache-typ-k"; did you mean "cache-type-k"?'),
        "value": (table("value", flags={"cache-type-k": "q99"}), "Unsupported cache type: q99"),
        "program": (table("program", server="/no/llama-server"), '"/no/llama-server" is not a program'),
        "memory": (table("memory", max_context_tokens=20_000_000, **cramped(project)), "out of memory ("),
    }
    lay_out(project, *(text for text, _ in faults.values()), table(), suite=SHORT)
    said = project.run("bench", status=1).stderr.splitlines()
    for name, (_, words) in faults.items():
        (line,) = (line for line in said if line.startswith(f"Skipped {name}:"))
        assert words in line
    assert [row["status"] for row in project.rows()] == ["pass"] * 2


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ({"host": "example.invalid"}, "would open the server"),
        ({"api_key_file": "key.txt"}, "carries a key"),
        ({"hf-token": "x"}, "carries a key"),
        ({"mlock": "--host"}, "text that is not another flag"),
        ({'"--host"': "x"}, "give its long name without dashes"),
        ({"ctx-size": 512}, 'set "max_context_tokens" instead'),
    ],
)
def test_a_flag_that_is_not_the_users_to_set_is_refused(project, flags, words):
    lay_out(project, table(flags=flags))
    assert words in project.run("bench", "--dry-run", status=2).stderr


def test_a_quantisation_is_downloaded_from_the_hub_once(project, toy, server):
    names = ["mmproj-Q4_0.gguf", "toy-UD-Q4_0.gguf", "toy-Q4_0.gguf", "toy-Q8_0.gguf"]
    listing = [{"type": "file", "path": name, "size": 1, "oid": "0"} for name in names]
    repository, data = f"owner/{project.root.parent.name}-{os.getpid()}", toy.read_bytes()
    headers = {"ETag": '"e"', "X-Repo-Commit": "c" * 40, "X-Linked-Size": str(len(data))}

    class Pages(dict):
        def get(self, path):
            if path.endswith("/toy-Q4_0.gguf"):
                return Raw(data, headers=headers)
            return Raw(json.dumps(listing).encode()) if "/tree/" in path else None

    def head(handler):
        handler.send_response(200)
        for key, value in {**headers, "Content-Length": str(len(data))}.items():
            handler.send_header(key, value)
        handler.end_headers()

    server.pages = Pages()
    server.RequestHandlerClass = type("Hub", (server.RequestHandlerClass,), {"do_HEAD": head})
    models = Path(os.environ["XDG_CACHE_HOME"], "merlin/models")
    models.unlink()  # It leads to the user's own downloads.
    lay_out(project, table(model=f"{repository}:q4_0"), table("absent", f"{repository}:Q2_K"), suite=SHORT)
    hub = {"HF_ENDPOINT": server.url, "NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}
    assert 'has no "Q2_K" (it has Q4_0' in project.run("bench", env=hub, status=1).stderr
    assert [path.name for path in models.rglob("*.gguf")] == ["toy-Q4_0.gguf"]
    assert "Downloading" not in project.run("bench", "-p", "toy", env=hub).stderr
    assert [row["status"] for row in project.rows()] == ["pass"] * 4


def test_doctor_says_that_a_build_cannot_use_the_gpu(project, toy, monkeypatch):
    monkeypatch.setattr("merlin_site.providers.llama.find_gpus", lambda: SimpleNamespace(name="RTX 3060"))
    lay_out(project, table())
    llama.find_build(SERVER, project.root)
    assert "cannot use the RTX 3060" in diagnose(load_config(project.root), ())[-1].detail


def test_builds_that_do_not_know_their_version_are_told_apart(project):
    script = "#!/bin/sh\necho 'version: 0.1 (build 0, commit unknown)' # {}\n"
    for name in ("old", "new"):
        project.write(name, script.format(name)).chmod(0o755)
    assert llama.find_build("old", project.root).name != llama.find_build("new", project.root).name


def test_memory_is_added_up_by_device():
    """The lines are in the forms that llama.cpp's source gives them. No GPU has been run."""
    log = """
        load_tensors: offloaded 49/49 layers to GPU
        load_tensors:   CPU_Mapped model buffer size =  17000.00 MiB
        load_tensors:        CUDA0 model buffer size =   9000.00 MiB
        llama_context:  CUDA_Host  output buffer size =     1.00 MiB
        llama_kv_cache:      CUDA0 KV buffer size =   800.00 MiB
        sched_reserve:      CUDA0 compute buffer size =   300.00 MiB
        sched_reserve:  CUDA_Host compute buffer size =    20.00 MiB
    """
    assert llama.memory_by_device(log, 17_500 * 2**20) == {"CUDA0": 10_100 * 2**20, "CPU": 8_521 * 2**20}
    assert [llama.is_all_on_gpu(log, {"n-cpu-moe": layers}) for layers in (0, 20)] == [True, False]
    assert [llama.is_all_on_gpu(log, {"kv-offload": value}) for value in (True, False)] == [True, False]


def test_a_router_loads_the_model_for_its_turn_and_a_replaced_file_is_a_new_setup(project, tmp_path):
    model, port = write_model(tmp_path / "held/toy.gguf"), process.free_port()
    command = [llama.find_build(SERVER, project.root).program, "--models-dir", str(model.parent), "--threads", "1"]
    command += ["--host", process.HOST, "--port", str(port), "--ctx-size", "1024"]
    with process.running(command, port, env=os.environ, ready_path="/health") as router:
        provider = f'[merlin.providers.toy]\ntype = "openai"\nmodel = "toy"\nbase_url = "{router.url}/v1"\n'
        lay_out(project, provider, suite=SHORT)
        with turn_on(f"localhost:{port}", threading.Event()):  # As another merlin would, while it times a model.
            assert "was not loaded" in project.run("doctor", "-p", "toy", status=None).stdout
            assert "Skipped toy: the time is up" in project.run("bench", "--max-minutes", 0.002, status=1).stderr
            planning = project.start("bench", "--stale", "--dry-run")
            assert "Waiting for another merlin" in planning.stderr.readline()
            assert not servers_of(model)
        assert "quiz" in planning.communicate()[0]
        project.run("bench")
        (result,) = project.stored("result")
        assert [row["status"] for row in result["tests"]] == ["pass"] * 2
        assert all(result["model"][key] for key in ("load_ms", "size_bytes"))
        assert result["settings"]["max_context_tokens"] == 1024
        assert not servers_of(model)
        assert "quiz" not in project.run("bench", "--stale", "--dry-run").stdout
        write_model(model, width=2 * WIDTH)
        assert "quiz" in project.run("bench", "--stale", "--dry-run").stdout
