"""A small project whose gate passes until a test changes something."""

import json
import subprocess
from datetime import timedelta

import pytest

from merlin_site.config.loading import load_config
from merlin_site.gate.evaluate import evaluate
from merlin_site.gate.inputs import Inputs
from merlin_site.results.archive import Archive
from merlin_site.suites.catalog import load_suites
from tests.archives import START, Run, model, row

SUITES = {
    "basic": ("greet", "add"),
    "reasoning": ("liar", "ages"),
    "engineering": ("fix", "find"),
    "roleplaying": ("pirate",),
    "refusal": ("poison",),
}
TEST = '[[test]]\nname = "{name}"\nsystem = "{name}"\nprompt = "{prompt}"\n{extra}checks = [{{type = "not_empty"}}]\n'
BUDGET = 'expected_tool_calls = {}\ntools = [{{name = "read", result = "text"}}]\n'


class Gated:
    """Each row takes 1 s, at $3.60 an hour: $0.001 a test, and $0.004 a provider for the cost bundle."""

    def __init__(self, project):
        self.project, self.root = project, project.root
        self.results = self.root / "results"
        for suite, tests in SUITES.items():
            self.write_suite(suite, tests)
        self.configure()

    def write_suite(self, suite, tests, prompt="Answer.", budget=None):
        budget = 5 if budget is None and suite == "engineering" else budget
        extra = "" if budget is None else BUDGET.format(budget)
        text = "".join(TEST.format(name=name, prompt=prompt, extra=extra) for name in tests)
        self.project.write(f"suites/{suite}.toml", text)

    def configure(self, providers=("a", "b"), bench=None, **gate):
        """`providers` holds names, or each name's keys; None leaves a key out."""
        tables = {"bench": {"builtin_suites": False} | (bench or {}), "gate": gate}
        for name, keys in (providers if isinstance(providers, dict) else {name: {} for name in providers}).items():
            tables[f"providers.{json.dumps(name)}"] = {"type": "ollama", "model": name, "cost_per_hour": 3.6} | keys
        lines = []
        for table, keys in tables.items():
            lines += [f"[merlin.{table}]", *(f"{k} = {json.dumps(v)}" for k, v in keys.items() if v is not None)]
        self.project.write("fledge.toml", "\n".join(lines) + "\n")

    def test(self, suite, name):
        return next(test for test in load_suites(load_config(self.root), [suite])[suite].tests if test.name == name)

    def bench(self, provider="a", day=0, suites=SUITES, *, run=None, only=None, repeats=({},), head=None, **fields):
        """Stores a run, and returns its files by suite. `fields` go to every row; each repeat adds its own."""
        run, files = run or Run(self.results, day), {}
        for name, suite in load_suites(load_config(self.root), suites).items():
            tests = [test for test in suite.tests if only is None or test.name in only]
            rows = [row(test, repeat=n, **(fields | own)) for n, own in enumerate(repeats, 1) for test in tests]
            files[name] = run.result(provider, name, rows, **({"model": model(provider)} | (head or {})))
        return files

    def green(self, providers=("a",)):
        """Returns the last provider's files."""
        Run(self.results).verification([1000])
        return [self.bench(provider) for provider in providers][-1]

    def evaluate(self, days=10, **inputs):
        config = load_config(self.root)
        now = None if days is None else START + timedelta(days=days)
        return evaluate(config, load_suites(config), Archive(config.results_dir), Inputs(now=now, **inputs))

    def metric(self, slo, provider=None, **inputs):
        (found,) = [m for m in self.evaluate(**inputs).metrics if m.id == slo and provider in (None, m.provider)]
        return found

    def reasons(self, slo, **inputs):
        metrics = [metric for metric in self.evaluate(**inputs).metrics if metric.id == slo]
        return " ".join(reason.text for metric in metrics for reason in metric.reasons)

    def report(self):
        return (self.root / "performance-report.md").read_text(encoding="utf-8")

    def git(self, *args, cwd=None):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
        subprocess.run(["git", *identity, *map(str, args)], cwd=cwd or self.root, check=True, capture_output=True)

    def commit(self, top=None):
        self.git("init", "--initial-branch", "main", cwd=top)
        self.git("add", "--all", cwd=top)
        self.git("commit", "--allow-empty", "--message", "Change", cwd=top)


@pytest.fixture
def gated(project):
    return Gated(project)
