"""Gives the CPU time of the commands that read results, on a made-up year: weekly campaigns of eight models.

Every run asks every default suite and two datasets, and no set-up ever changes, so the whole year is pooled.
With --trials, the project holds that many trials instead: one a day, each of a new model for one of three roles.
A cold command starts with no index, and a warm one with the index that the cold one left.
Both find the files in the system's cache.
"""

import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterable
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import cycle, product
from pathlib import Path

import click
import msgspec
from msgspec.structs import replace

from merlin_site.chat.messages import Message
from merlin_site.checks.verdict import Verdict
from merlin_site.config.loading import load_config
from merlin_site.config.settings import FILE, MARGIN_POINTS
from merlin_site.decisions.betting import Referee
from merlin_site.results import plans, records
from merlin_site.results.index import SETTLING_S
from merlin_site.results.layout import PLAN_FILE, new_path, new_run_id
from merlin_site.results.storing import indented
from merlin_site.results.validation import Record
from merlin_site.runner.planning import tests_by_key
from merlin_site.runner.trial_planning import draw_contests
from merlin_site.suites.catalog import load_suites
from merlin_site.suites.records import Test

SKILL = {f"model-{number}:8b": 0.4 + number / 15 for number in range(8)}
ROLES = dict(zip(("scout", "engineer", "analyst"), SKILL, strict=False))
REPLY = 'Take each `item` in turn, so that total < limit and "done" is printed.\n' * 29
SERVER_VERSION = "0.24.0"
DATASETS = {"sums": 200, "products": 164}
"""Local stand-ins for gsm8k and humaneval, which would need a download, with their numbers of tests."""
DATASET_SUITE = """
[[test]]
name = "problem"
dataset = "NAME.jsonl"
prompt = "Give the NAME of {{ number }} and 7."
checks = [{ type = "contains", value = "{{ number }}" }]
"""
GENERATOR = "def make(rng, level):\n    return {'number': rng.randrange(10**9)}\n"
GENERATED_SUITE = DATASET_SUITE.replace(
    'dataset = "NAME.jsonl"', 'generator = "numbers.py"\nlevel = [1, 2]\ncount = 60'
)
COMMANDS = {
    "history": ("bench --history", 2),
    "roster": ("roster", 2),
    "stale": ("bench --stale --dry-run", 2),
    "gate": ("gate --verify-durations-ms 1000", 1),
    "site": ("site build", 20),
}
"""Each with its target, in seconds of CPU when warm."""


class Ollama(BaseHTTPRequestHandler):
    """Says which models it holds, which is all that planning asks."""

    def do_GET(self) -> None:
        models = [{"name": name, "model": name, "digest": "d" * 64, "size": 5 * 10**9} for name in SKILL]
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        facts = {"version": SERVER_VERSION, "models": models, "capabilities": ["completion", "tools"]}
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(facts).encode())

    def do_POST(self) -> None:
        self.do_GET()

    def log_message(self, *_: object) -> None:
        pass


def row(provider: str, test: Test, skill: float, text: str = REPLY) -> records.Row:
    """A model mostly gives the same verdict on a test from week to week."""
    luck = random.random() if random.random() < 0.1 else random.Random(f"{provider} {test.name}").random()
    passed, reply = luck < skill, Message(role="assistant", content=text)
    exchanges = [(Message(role="user", content=turn.prompt), reply) for turn in test.conversation]
    return records.Row(
        name=test.name,
        ask_hash=test.ask_hash,
        hash=test.hash,
        question=test.ask_hash,
        status="pass" if passed else "fail",
        score=test.points if passed else 0,
        points=test.points,
        finished_at=records.now() - timedelta(days=1),
        latency_ms=round(random.uniform(500, 5000), 1),
        ttft_ms=round(random.uniform(50, 500), 1),
        input_tokens=200,
        output_tokens=250,
        tokens_per_second=50,
        tool_calls=test.expected_tool_calls or 0,
        expected_tool_calls=test.expected_tool_calls,
        reply=text,
        checks=(Verdict(type="contains", passed=passed, reason="The answer was searched for the text."),) * 3,
        transcript=sum(exchanges, ()),
    )


def result(plan: plans.Plan, provider: str, suite: str, rows: list[records.Row]) -> records.Result:
    planned = plan.providers[provider]
    return records.Result(
        run=plan.run,
        started_at=plan.started_at,
        provider=provider,
        suite=suite,
        model=replace(planned.model, vram_bytes=int(SKILL.get(provider, 0.5) * 1e10), spill_bytes=0),
        settings=planned.settings,
        machine=replace(plan.machine, server=f"Ollama {SERVER_VERSION}"),
        tool=plan.tool,
        tests=tuple(rows),
    )


def store(results: Path, record: Record) -> str:
    path = results / new_path(record)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(indented(record))
    return path.relative_to(results).as_posix()


def write_settings(root: Path, role_keys: str = "") -> None:
    """ROLE in `role_keys` stands for each role's name."""
    tables = [f'[merlin.providers."{n}"]\ntype = "ollama"\nmodel = "{n}"\ncost_per_hour = 0.06\n' for n in SKILL]
    for role, name in ROLES.items():
        tables.append(f'[merlin.roster.{role}]\nprovider = "{name}"\n{role_keys.replace("ROLE", role)}\n')
    (root / FILE).write_text("".join(tables), encoding="utf-8")


def real_plan(root: Path, suites: Iterable[str], env: dict[str, str]) -> plans.Plan:
    measure(root, f"plan --suite {','.join(suites)}", env)
    [path] = (root / "results").glob(f"*/{PLAN_FILE}")
    plan = msgspec.json.decode(path.read_bytes(), type=plans.Plan)
    shutil.rmtree(path.parent)
    return plan


def write_year(root: Path, runs: int, env: dict[str, str]) -> None:
    """The runs are copies of a real plan, filled in."""
    for name, count in DATASETS.items():
        (root / "suites" / f"{name}.toml").write_text(DATASET_SUITE.replace("NAME", name))
        (root / "suites" / f"{name}.jsonl").write_text("".join(f'{{"number": {n}}}\n' for n in range(count)))
    write_settings(root)
    suites = {name: suite for name, suite in load_suites(load_config(root)).items() if suite.default}
    template = real_plan(root, suites, env)
    for week in range(runs):
        at = template.started_at - timedelta(weeks=week)
        campaign = plans.PlannedCampaign(name="weekly")
        plan = replace(template, run=new_run_id(at, campaign.name), started_at=at, campaign=campaign)
        store(root / "results", plan)
        for (provider, skill), (name, suite) in product(SKILL.items(), suites.items()):
            store(root / "results", result(plan, provider, name, [row(provider, test, skill) for test in suite.tests]))


def write_trials(root: Path, count: int, env: dict[str, str]) -> None:
    """Each challenger meets the holder until there is a verdict. The holder answers in the role's first trial only."""
    (root / "suites" / "numbers.py").write_text(GENERATOR)
    for role in ROLES:
        (root / "suites" / f"{role}-work.toml").write_text(GENERATED_SUITE.replace("NAME", role))
    write_settings(root, 'suites = ["ROLE-work"]')
    config = load_config(root)
    contests, suites = draw_contests(config, [(n, plans.PlannedRole.of(r)) for n, r in config.roster.items()], None)
    template, tests = real_plan(root, suites, env), tests_by_key(suites)
    held: dict[str, list[records.Row]] = {}
    reused: dict[str, dict[str, tuple[str, ...]]] = {}
    for number, contest in zip(range(count), cycle(contests)):
        name, holder, (suite,) = f"challenger-{number}:8b", contest.terms.provider, contest.terms.suites
        places = {test: place for group in contest.groups for test, place in group.tests.items()}
        order = [tests[suite, test] for test in sorted(places, key=places.__getitem__)]
        at, planned = template.started_at - timedelta(days=count - number), replace(template.providers[holder], work={})
        plan = replace(
            template,
            run=new_run_id(at, "trial"),
            started_at=at,
            challenger=name,
            contests=(contest,),
            providers={
                name: replace(planned, model=replace(planned.model, name=name, requested=name)),
                holder: planned,
            },
            suites={},
            reused=reused.get(holder, {}),
        )
        store(root / "results", plan)
        if holder not in held:
            held[holder] = [row(holder, test, SKILL[holder], "7") for test in order]
            reused[holder] = {store(root / "results", result(plan, holder, suite, held[holder])): tuple(places)}
        answers = answered_until_decided(name, SKILL[holder] + random.uniform(-0.25, 0.05), order, held[holder])
        store(root / "results", result(plan, name, suite, answers))


def answered_until_decided(name: str, skill: float, order: list[Test], held: list[records.Row]) -> list[records.Row]:
    referee, answers = Referee(MARGIN_POINTS), []
    for test, theirs in zip(order, held, strict=True):
        answers.append(ours := row(name, test, skill, "7"))
        referee.add(round(ours.score - theirs.score))
        if referee.verdict():
            break
    return answers


def measure(root: Path, command: str, env: dict[str, str]) -> tuple[float, int]:
    """Seconds of CPU, with those of MkDocs, and the peak MiB of the largest process."""
    arguments = [sys.executable, "-P", "-m", "merlin_site", *command.split()]
    with subprocess.Popen(arguments, cwd=root, env=env, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    exit_status = os.waitstatus_to_exitcode(status)
    if exit_status and (exit_status, command.split()[0]) != (1, "gate"):  # A gate that fails has done its work too.
        raise click.ClickException(f"merlin {command} ended with status {exit_status}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss // 1024


@click.command(help=__doc__)
@click.option("--folder", type=click.Path(path_type=Path), help="Keep the project here, and reuse it if it is there.")
@click.option("--runs", type=click.IntRange(1), default=52, show_default=True, help="Weekly runs in a new project.")
@click.option("--repeat", type=click.IntRange(1), default=3, show_default=True, help="Warm runs of each command.")
@click.option("--only", type=click.Choice(list(COMMANDS)), multiple=True, help="Time only these commands.")
@click.option("--cold/--no-cold", default=True, help="Whether to time each command with no index too.")
@click.option("--trials", type=click.IntRange(1), help="Fill a new project with this many trials, and no weekly runs.")
@click.option("--beside", type=click.Path(exists=True, path_type=Path), help="Time this checkout too, once and warm.")
def main(
    folder: Path | None,
    runs: int,
    repeat: int,
    only: tuple[str, ...],
    cold: bool,
    trials: int | None,
    beside: Path | None,
) -> None:
    random.seed(0)
    with tempfile.TemporaryDirectory() as temporary, ThreadingHTTPServer(("127.0.0.1", 0), Ollama) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        root = (folder or Path(temporary)).resolve()
        env = {name: value for name, value in os.environ.items() if not name.startswith(("MERLIN_", "GITHUB_"))}
        env |= {"OLLAMA_HOST": f"127.0.0.1:{server.server_port}", "XDG_CACHE_HOME": str(root / ".cache")}
        if not (root / FILE).exists():
            (root / "suites").mkdir(parents=True)
            (write_trials if trials else write_year)(root, trials or runs, env)
            time.sleep(SETTLING_S)
        sizes = [path.stat().st_size for path in (root / "results").rglob("*.json")]
        click.echo(f"{len(sizes):,} files, {sum(sizes) / 1e9:.2f} GB")
        measure(root, COMMANDS["history"][0], env)
        for command, target in (COMMANDS[name] for name in only or COMMANDS):
            if cold:
                shutil.rmtree(root / ".cache" / "merlin" / "index", ignore_errors=True)
            first = f", cold {measure(root, command, env)[0]:.2f} s" if cold else ""
            seconds, memory = zip(*(measure(root, command, env) for _ in range(repeat)), strict=True)
            warm = f"warm {statistics.median(seconds):.2f} s (target {target} s) and {max(memory)} MiB"
            click.echo(f"{command}: {warm}{first}")
            if beside:
                other = env | {"PYTHONPATH": str(beside.resolve()), "XDG_CACHE_HOME": str(root / ".cache" / "beside")}
                measure(root, command, other)
                theirs = measure(root, command, other)[0]
                click.echo(
                    f"  {beside}: warm {theirs:.2f} s, or {theirs / statistics.median(seconds):.1f} times as long"
                )
        server.shutdown()


if __name__ == "__main__":
    main()
