"""Times `merlin gate`, start-up included, on archives of 10,000 six-test results. The target is under 1 s.

The results are synthetic, about 13 kB a file, and in the file cache. The gate's suites are the built-in ones, whose
tests are repeated to fill six rows. Python may keep bytecode, as it does for an installed package.
Each figure is the median of five runs.
"""

import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import msgspec

from merlin_site.chat.messages import Message
from merlin_site.config.loading import load_config
from merlin_site.results import records
from merlin_site.results.layout import new_path, new_run_id
from merlin_site.suites.catalog import load_suites
from merlin_site.suites.records import Suite, Test

RESULTS, RUNS = 10_000, 5
PROVIDERS = [f"model-{number}" for number in range(10)]
GATE_SUITES = ["basic", "reasoning", "engineering", "roleplaying", "refusal"]
OTHER_SUITES = [f"other_{number}" for number in range(15)]
TEST = '[[test]]\nname = "test_{}"\nprompt = "Answer."\nchecks = [{{type = "not_empty"}}]\n'
PROVIDER = '[merlin.providers.{0}]\ntype = "ollama"\nmodel = "{0}"\ncost_per_hour = 0.06\n'


def row(tests: tuple[Test, ...], number: int) -> records.Row:
    test = tests[number % len(tests)]
    reply, passed = "word " * 130, random.random() < 0.7
    return records.Row(
        name=test.name,
        repeat=number // len(tests) + 1,
        ask_hash=test.ask_hash,
        hash=test.hash,
        status="pass" if passed else "fail",
        score=int(passed),
        points=1,
        latency_ms=random.uniform(500, 5000),
        ttft_ms=random.uniform(50, 500),
        tool_calls=test.expected_tool_calls or 0,
        expected_tool_calls=test.expected_tool_calls,
        reply=reply,
        transcript=(Message(role="assistant", content=reply),),
    )


def result(run: str, at: datetime, provider: str, suite: Suite) -> records.Result:
    return records.Result(
        run=run,
        started_at=at,
        provider=provider,
        suite=suite.name,
        model=records.Model(name=provider, requested=provider, confirmed=True),
        settings=records.Settings(type="ollama"),
        machine=records.Machine(name="tower"),
        tool=records.Tool(version="0"),
        tests=tuple(row(suite.tests, number) for number in range(6)),
    )


def fill(root: Path, names: list[str]) -> None:
    (root / "fledge.toml").write_text("".join(map(PROVIDER.format, PROVIDERS)))
    (root / "suites").mkdir()
    for name in OTHER_SUITES:
        (root / "suites" / f"{name}.toml").write_text("".join(map(TEST.format, range(6))))
    suites = load_suites(load_config(root), names).values()
    for day in range(RESULTS // len(PROVIDERS) // len(names)):
        at = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(day)
        run = new_run_id(at, "daily")
        for record in (result(run, at, provider, suite) for provider in PROVIDERS for suite in suites):
            path = root / "results" / new_path(record)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(msgspec.json.format(msgspec.json.encode(record), indent=2))


def commit(root: Path) -> None:
    settings = ["user.name=Benchmark", "user.email=benchmark@example.invalid", "commit.gpgsign=false", "gc.auto=0"]
    git = ["git", *(word for setting in settings for word in ("-c", setting))]
    for step in (["init"], ["add", "--all"], ["commit", "--message", "Add results"]):
        subprocess.run([*git, *step], cwd=root, check=True, capture_output=True)


def seconds(root: Path, *options: str) -> tuple[float, float]:
    """On the clock, and of CPU."""
    command = [sys.executable, "-m", "merlin_site", "--project", str(root), "gate", "--json", *options]
    env = {name: value for name, value in os.environ.items() if not name.startswith(("MERLIN_", "GITHUB_"))}
    env |= {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(root / ".bytecode")}
    began, before = time.perf_counter(), os.times()
    done = subprocess.run([*command, "--verify-durations-ms", "1000"], env=env, capture_output=True, check=False)
    elapsed, after = time.perf_counter() - began, os.times()
    if done.returncode or json.loads(done.stdout)["status"] != "PASS":
        sys.exit(f"The gate should pass on this archive:\n{done.stdout.decode()}{done.stderr.decode()}")
    return elapsed, after.children_user + after.children_system - before.children_user - before.children_system


def main() -> None:
    random.seed(0)
    cases = {
        "3 required providers": ["--required-providers", ",".join(PROVIDERS[:3])],
        "all 10 providers": [],
        "all 10 providers, with --base": ["--base", "HEAD"],
    }
    for names in (GATE_SUITES + OTHER_SUITES, GATE_SUITES):
        with tempfile.TemporaryDirectory() as folder:
            fill(Path(folder), names)
            commit(Path(folder))
            print(f"{RESULTS:,} results in {len(names)} suites, of which the gate reads {len(GATE_SUITES)}")
            for label, options in cases.items():
                runs = [seconds(Path(folder), *options) for _ in range(RUNS)]
                clock, cpu = map(statistics.median, zip(*runs, strict=True))
                print(f"  {label}: {clock:.2f} s ({cpu:.2f} s of CPU)")


if __name__ == "__main__":
    main()
