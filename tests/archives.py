"""Builds archives without running a model.

    run = Run(project.root / "results", day=2)
    run.result("llama", "basic", [row("greet"), row("sum", "fail", latency_ms=900)])
    run.result("llama", "reasoning", rows(suites["reasoning"], failing={"liar"}))
    run.skip("qwen", "no server")

Each builder takes its record's other fields as keywords, and returns the file that it wrote.
"""

from datetime import UTC, datetime, timedelta

from merlin_site.results import plans, records
from merlin_site.results.layout import new_run_id
from merlin_site.results.outlines import outline
from merlin_site.results.storing import store

START = datetime(2026, 5, 1, 12, tzinfo=UTC)
TOOL = records.Tool(version="0")
SETTINGS = records.Settings(type="ollama")


def row(test, status="pass", **fields):
    """A row for a loaded test, with its hashes and points, or for a bare name, with made-up ones."""
    if isinstance(test, str):
        known = {"name": test, "ask_hash": f"ask-{test}", "hash": f"hash-{test}", "points": 1.0}
    else:
        known = {key: getattr(test, key) for key in ("name", "ask_hash", "hash", "points", "expected_tool_calls")}
        known["tool_calls"] = test.expected_tool_calls or 0
    if status in records.ANSWERED:
        known |= {"latency_ms": 1000.0, "ttft_ms": 100.0, "input_tokens": 100, "output_tokens": 50}
        known |= {"tokens_per_second": 55.0, "reply": "A reply."}
    elif status == "timeout":
        known |= {"latency_ms": 1000.0, "error": "no reply in time"}
    else:
        known |= {"error": "the server refused"}
    score = fields.get("points", known["points"]) if status == "pass" else 0.0
    return records.Row(**(known | {"status": status, "score": score} | fields))


def rows(suite, failing=(), **fields):
    """A row for each test of a loaded suite, or for each of some names. All pass but those named in `failing`."""
    tests = getattr(suite, "tests", suite)
    return [
        row(test, **({"status": "fail" if getattr(test, "name", test) in failing else "pass"} | fields))
        for test in tests
    ]


def model(name, **fields):
    return records.Model(**({"name": name, "requested": name, "confirmed": True} | fields))


def outline_of(suite, **fields):
    """The outline of a loaded suite, or of bare test names with the hashes that `row` makes up."""
    if hasattr(suite, "tests"):
        return outline(suite)
    tests = [plans.TestOutline(name=r.name, points=r.points, ask_hash=r.ask_hash, hash=r.hash) for r in rows(suite)]
    return plans.SuiteOutline(tests=tuple(tests), **fields)


class Run:
    """One run folder in the archive `root`, begun `at` a time, or `day` days after START."""

    def __init__(self, root, day=0, *, at=None, name="bench", machine="testbed"):
        self.root = root
        self.at = at or START + timedelta(days=day)
        self.id = new_run_id(self.at, name)
        self.machine = records.Machine(name=machine) if isinstance(machine, str) else machine

    def plan(self, providers, suites, **fields):
        """Plans all of `suites` (by name: a loaded suite, an outline or test names) for each provider."""
        outlines = {name: s if isinstance(s, plans.SuiteOutline) else outline_of(s) for name, s in suites.items()}
        work = {name: tuple(test.name for test in suite.tests) for name, suite in outlines.items()}
        if not isinstance(providers, dict):
            providers = {p: plans.PlannedProvider(model=model(p), settings=SETTINGS, work=work) for p in providers}
        return self._store(plans.Plan, {"providers": providers, "suites": outlines, "tool": TOOL} | fields)

    def result(self, provider, suite, tests, **fields):
        """The model has the provider's name, unless `model` gives another."""
        known = {"provider": provider, "suite": suite, "model": model(provider), "settings": SETTINGS, "tool": TOOL}
        return self._store(records.Result, known | {"tests": tuple(tests)} | fields)

    def skip(self, provider, reason="the server could not be reached", **fields):
        return self._store(records.Skip, {"provider": provider, "reason": reason} | fields)

    def verification(self, samples_ms, command="merlin check && merlin site build", **fields):
        known = {"samples_ms": tuple(samples_ms), "command": command, "tool": TOOL}
        return self._store(records.Verification, known | fields)

    def _store(self, record, fields):
        return store(self.root, record(**({"run": self.id, "started_at": self.at, "machine": self.machine} | fields)))
