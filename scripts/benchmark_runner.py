"""Measures what `merlin bench` costs beside a bare httpx loop and Inspect AI, and how true its timings are.

Usage: benchmark_runner.py [--inspect PROGRAM] [--real] [--loop]. Linux only. Times are medians, of whole processes.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path
from statistics import median
from typing import NamedTuple

from merlin_site.results.archive import Archive
from merlin_site.results.records import Measurement

PARTS = Path(__file__).parent / "runner_benchmark"
MERLIN = str(Path(sys.executable).with_name("merlin"))
ROUNDS = 7
CONTAINS = '{type = "contains", value = "42"}'
CODE = '{type = "python", tests = "assert answer() == 42"}'
EMBEDDED = '[merlin.providers.real]\ntype = "embedded"\nmodel = "HuggingFaceTB/SmolLM2-135M-Instruct"\n'


class Taken(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_mib: float


def measure(folder: Path, *command: str) -> Taken:
    shutil.rmtree(folder / "results", ignore_errors=True)
    started = time.perf_counter()
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = status
    if status:
        sys.exit(f"failed: {' '.join(command)}")
    return Taken(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def bench(folder: Path, provider: str, count: int, check: str = CONTAINS) -> Taken:
    test = '[[test]]\nname = "t{0}"\nprompt = "Question {0}"\nchecks = [{1}]\n'
    (folder / "suites" / "quiz.toml").write_text("".join(test.format(number, check) for number in range(count)))
    taken = measure(folder, MERLIN, "bench", "--suite", "quiz", "--provider", provider)
    if sum(row.status == "pass" for row in rows(folder)) != count:
        sys.exit("not every test passed")
    return taken


def rows(folder: Path) -> list[Measurement]:
    return [seen.row for seen in Archive(folder / "results").observations()]


def throughput(folder: Path, url: str, inspect: str | None, only_loop: bool) -> None:
    loop = (sys.executable, str(PARTS / "bare_loop.py"), url, "1000")
    pairs = [(measure(folder, *loop), bench(folder, "mock", 1000)) for _ in range(ROUNDS)]
    for clock in ("wall_s", "cpu_s"):
        bare, ours = (median(getattr(taken, clock) for taken in side) for side in zip(*pairs, strict=True))
        ratios = sorted(getattr(b, clock) / getattr(a, clock) for a, b in pairs)
        spread = f"{median(ratios):.2f} times ({ratios[0]:.2f} to {ratios[-1]:.2f})"
        print(f"1,000 tests, {clock}: {ours:.2f}, which is {spread} the bare loop's {bare:.2f}")
    print(f"Peak memory: {max(taken.peak_mib for _, taken in pairs):.0f} MiB")
    if only_loop:
        return
    ours_s = median(taken.wall_s for _, taken in pairs)
    many_s = median(bench(folder, "mock", 10_000).wall_s for _ in range(3))
    print(f"10,000 tests: {many_s:.2f} s, {many_s / ours_s:.1f} times 1,000")
    if inspect:
        samples = (json.dumps({"input": f"Question {number}", "target": "42"}) for number in range(1000))
        (folder / "rows.jsonl").write_text("\n".join(samples))
        shutil.copy(PARTS / "inspect_task.py.txt", folder / "task.py")
        os.environ.update(MOCK_API_KEY="x", MOCK_BASE_URL=url)
        flags = ("--model", "openai-api/mock/mock", "--max-connections", "8", "--display", "none")
        peer_s = median(measure(folder, inspect, "eval", "task.py", *flags).wall_s for _ in range(3))
        print(f"Inspect AI: {peer_s:.1f} s, {peer_s / ours_s:.1f} times ours")


def timings(folder: Path) -> None:
    for label, check in (("text checks", CONTAINS), ("code being graded", CODE)):
        bench(folder, "timed", 200, check)
        latency = median(row.latency_ms or 0 for row in rows(folder))
        ttft = median(row.ttft_ms or 0 for row in rows(folder))
        print(f"Reported for 200 ms and 50 ms, with {label}: {latency:.1f} ms and {ttft:.1f} ms")


def waiting(folder: Path) -> None:
    """Between the first reply's end and the last's, the time in which no request was in flight."""
    measure(folder, MERLIN, "bench", "--provider", "real", "--suite", "basic,reasoning,coding,hercules")
    ends = sorted((row.finished_at.timestamp(), row.latency_ms or 0) for row in rows(folder) if row.finished_at)
    idle_s = sum(end - latency_ms / 1000 - before for (before, _), (end, latency_ms) in pairwise(ends))
    print(f"A real Ollama waits for merlin: {idle_s / (ends[-1][0] - ends[0][0]):.2%} of the run")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--inspect", type=os.path.abspath, help="Inspect AI's program, in an environment of its own")
    parser.add_argument("--real", action="store_true", help="also run SmolLM2-135M on a private Ollama")
    parser.add_argument("--loop", action="store_true", help="only compare with the bare loop")
    options = parser.parse_args()
    server = subprocess.Popen([sys.executable, PARTS / "server.py"], stdout=subprocess.PIPE, text=True)
    try:
        url = f"http://127.0.0.1:{server.stdout.readline().strip() if server.stdout else ''}/v1"
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            (folder / "suites").mkdir()
            provider = '[merlin.providers.{0}]\ntype = "openai"\nmodel = "{0}"\nbase_url = "{1}"\nconcurrency = 8\n'
            (folder / "fledge.toml").write_text(provider.format("mock", url) + provider.format("timed", url) + EMBEDDED)
            print(f"merlin --help: {median(measure(folder, MERLIN, '--help').wall_s for _ in range(15)):.3f} s")
            throughput(folder, url, options.inspect, options.loop)
            if not options.loop:
                timings(folder)
            if options.real:
                waiting(folder)
    finally:
        server.kill()


if __name__ == "__main__":
    main()
