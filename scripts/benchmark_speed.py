"""Measures how true the figures of `merlin speed` are: on a server of known rates, on Ollama, or against llama-bench.

A busy machine changes a model's speed from one request to the next. So on Ollama each client goes through a relay
that keeps Ollama's own counters, and its figures are divided by the counters of the very same requests.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from statistics import median
from typing import Any

import httpx

from merlin_site.providers.address import server_id
from merlin_site.results.archive import Archive
from merlin_site.results.records import SpeedSample
from merlin_site.runner.pacing import turn_on

ROOT = Path(__file__).parent.parent
READS, WRITES = 1000, 25
CONTEXT, REPLY, REPEAT = 1024, 64, 3
Json = dict[str, Any]


def speed(protocol: str, url: str, model: str, sizes: str) -> list[SpeedSample]:
    address = f"{url}/v1" if protocol == "openai" else url
    return _samples(f'type = "{protocol}"\nmodel = "{model}"\nbase_url = "{address}"\n', sizes, REPEAT)


def _samples(provider_keys: str, sizes: str, repeat: int) -> list[SpeedSample]:
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "fledge.toml").write_text(f"[merlin.providers.it]\n{provider_keys}")
        command = [sys.executable, "-m", "merlin_site", "speed", f"--context={sizes}", f"--repeat={repeat}"]
        subprocess.run([*command, f"--project={scratch}"], check=True, stdout=sys.stderr)
        return Archive(Path(scratch, "results")).speed_samples()


def report(client: str, ratios: dict[str, list[float]]) -> None:
    parts = (f"{what} {median(r) - 1:+.1%} ({min(r) - 1:+.1%} to {max(r) - 1:+.1%})" for what, r in ratios.items())
    print(f"{client}: {', '.join(parts)}", flush=True)


def known_rates() -> None:
    command = [sys.executable, "-m", "tests.metered_server", str(READS), str(WRITES)]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().strip() if server.stdout else ""
            for protocol in ("ollama", "openai", "anthropic"):
                samples = speed(protocol, url, "m:1b", "2k,8k")
                ratios = {
                    "TTFT": [(s.ttft_ms or 0) / 1000 / ((s.input_tokens or 0) / READS) for s in samples],
                    "reading": [(s.prompt_tokens_per_second or 0) / READS for s in samples],
                    "writing": [(s.tokens_per_second or 0) / WRITES for s in samples],
                }
                report(protocol, ratios)
        finally:
            server.kill()


class Relay(ThreadingHTTPServer):
    """Passes Ollama's protocol on, and translates OpenAI's into it, since only the first gives the counters."""

    def __init__(self, ollama: str) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.ollama = httpx.Client(base_url=ollama, timeout=None, trust_env=False)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.counters: list[Json] = []

    def chat(self, body: Json) -> Iterator[Json]:
        with self.ollama.stream("POST", "/api/chat", json=body) as response:
            for chunk in map(json.loads, response.iter_lines()):
                if "eval_count" in chunk:
                    self.counters.append(chunk)
                yield chunk

    def compare(self, client: str, ttft_ms: list[float], reading: list[float], writing: list[float]) -> None:
        """The figures are those of the last requests."""
        own = self.counters[-len(ttft_ms) :]
        truth = {
            "TTFT": [c["prompt_eval_duration"] / 1e6 for c in own],
            "reading": [c["prompt_eval_count"] / c["prompt_eval_duration"] * 1e9 for c in own],
            "writing": [c["eval_count"] / c["eval_duration"] * 1e9 for c in own],
        }
        told = zip(truth.items(), (ttft_ms, reading, writing), strict=True)
        report(client, {what: [a / b for a, b in zip(ours, theirs, strict=True)] for (what, theirs), ours in told})
        print(f"  It reported {median(reading):.1f} tokens read and {median(writing):.1f} written a second.")


class _Handler(BaseHTTPRequestHandler):
    server: Relay
    disable_nagle_algorithm = True

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def do_GET(self) -> None:
        if self.path.startswith("/api/"):
            self._send(iter([self.server.ollama.get(self.path).text]))
        else:  # llama-benchy takes its prompts from a book.
            self._send(page.read_text() for page in ROOT.glob("docs/*.md") if self.path == "/book")

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if self.path == "/api/chat":
            self._send(f"{json.dumps(chunk)}\n" for chunk in self.server.chat(body))
        elif self.path.startswith("/api/"):
            self._send(iter([self.server.ollama.post(self.path, json=body).text]))
        else:
            options = {"num_ctx": CONTEXT, "num_predict": body["max_tokens"], "temperature": 0}
            chunks = self.server.chat({"model": body["model"], "messages": body["messages"], "options": options})
            self._send(f"data: {json.dumps(_as_openai(chunk))}\n\n" for chunk in chunks)

    def _send(self, pieces: Iterator[str]) -> None:
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        for piece in pieces:
            self.wfile.write(piece.encode())


def _as_openai(chunk: Json) -> Json:
    choice = {"delta": {"content": chunk["message"]["content"]}, "finish_reason": chunk.get("done_reason")}
    usage = {"prompt_tokens": chunk.get("prompt_eval_count"), "completion_tokens": chunk.get("eval_count")}
    return {"choices": [choice], "usage": usage if chunk["done"] else None}


def llama_benchy(program: str, tokenizer: str, url: str, model: str, tokens: int) -> list[list[float]]:
    with tempfile.TemporaryDirectory() as scratch:
        saved = Path(scratch, "figures.json")
        flags = [f"--base-url={url}/v1", f"--book-url={url}/book", f"--model={model}", f"--tokenizer={tokenizer}"]
        flags += [f"--pp={tokens}", f"--tg={REPLY}", f"--runs={REPEAT}", "--format=json", f"--save-result={saved}"]
        flags += ["--no-warmup", "--no-adapt-prompt", "--skip-coherence"]
        subprocess.run([program, *flags], check=True, stdout=sys.stderr, env=os.environ | {"HOME": scratch})
        figures = json.loads(saved.read_text())["benchmarks"][0]
    return [figures[key]["values"] for key in ("e2e_ttft", "pp_throughput", "tg_throughput")]


def real(ollama: str, model: str, benchy: str | None, tokenizer: str) -> None:
    with turn_on(server_id(ollama), threading.Event()), Relay(ollama) as relay:
        threading.Thread(target=relay.serve_forever, daemon=True).start()
        for protocol in ("ollama", "openai"):
            samples = speed(protocol, relay.url, model, str(CONTEXT))
            keys = ("ttft_ms", "prompt_tokens_per_second", "tokens_per_second")
            relay.compare(f"merlin, {protocol}", *([getattr(sample, key) for sample in samples] for key in keys))
        if benchy:
            relay.compare("llama-benchy", *llama_benchy(benchy, tokenizer, relay.url, model, CONTEXT - 2 * REPLY))
        relay.shutdown()


def against_llama_bench(model: Path, threads: int) -> None:
    """The two take turns, so that a drift in the machine's speed reaches both."""
    keys = f'type = "llama"\nmodel = "{model}"\nserver_options = {{ threads = {threads} }}\n'
    ratios: dict[str, list[float]] = {"reading": [], "writing": []}
    for _ in range(REPEAT):
        (sample,) = _samples(keys, str(CONTEXT), 1)
        ours = {"reading": sample.prompt_tokens_per_second, "writing": sample.tokens_per_second}
        # A model writes more slowly after a prompt, so llama-bench writes at the same depth.
        tests = {
            "reading": f"--n-prompt {sample.input_tokens} --n-gen 0",
            "writing": f"--n-prompt 0 --n-gen {REPLY} --n-depth {sample.input_tokens}",
        }
        for what, flags in tests.items():
            command = ["llama-bench", "--model", str(model), "--threads", str(threads), *flags.split()]
            printed = subprocess.check_output([*command, "--repetitions", "1", "--no-warmup", "--output", "json"])
            theirs = json.loads(printed)[0]["avg_ts"]
            print(f"  {what}: merlin {ours[what]:.1f} tokens a second, llama-bench {theirs:.1f}", flush=True)
            ratios[what].append(ours[what] / theirs)
    report("merlin against llama-bench", ratios)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ollama", metavar="URL", help="a real Ollama, in place of the server of known rates")
    parser.add_argument("--model", default="smollm2:360m", help="a model that it holds")
    parser.add_argument("--benchy", metavar="PROGRAM", help="llama-benchy's program, in an environment of its own")
    parser.add_argument("--tokenizer", default="HuggingFaceTB/SmolLM2-360M-Instruct", help="for llama-benchy")
    parser.add_argument("--gguf", metavar="FILE", type=Path, help="for the llama-server and llama-bench on PATH")
    parser.add_argument("--threads", type=int, default=2, help="for both of those")
    options = parser.parse_args()
    if options.gguf:
        against_llama_bench(options.gguf.resolve(), options.threads)
    elif options.ollama:
        real(options.ollama, options.model, options.benchy, options.tokenizer)
    else:
        known_rates()


if __name__ == "__main__":
    main()
