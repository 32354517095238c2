"""The product, installed outside the checkout into an environment that holds nothing else."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.project import Project
from tests.repositories import Clone, git, isolate_git
from tests.servers import ModelServer

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
TIMEOUT_S = 1800


def run(folder, *command, status=0):
    done = subprocess.run(
        command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8", timeout=TIMEOUT_S
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def source(tmp_path, monkeypatch, need):
    """A repository of the working tree as it is now, without what git ignores."""
    need((ROOT / ".git").exists(), "only a git checkout says which files are the source")
    paths = git(ROOT, "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0")
    isolate_git(monkeypatch, tmp_path)
    copy = Clone(tmp_path / "source")
    for path in filter(lambda path: (ROOT / path).is_file(), paths):
        (copy.root / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / path, copy.root / path)
    copy.git("init")
    copy.commit()
    monkeypatch.setenv("PIP_CONSTRAINT", (ROOT / "constraints.txt").as_uri())
    monkeypatch.delenv("PYTHONPATH", raising=False)
    return copy


@pytest.fixture
def ollama(monkeypatch):
    with ModelServer(lambda asked: "Answer: 56") as server:
        monkeypatch.setenv("OLLAMA_HOST", server.url)
        yield server


def use(merlin, folder):
    """Runs init, bench, gate and site build. Returns the script through which the workflows would install."""
    guide = run(folder.parent, merlin, "init", folder).rpartition(": ")[2].strip()
    assert (folder.parent / guide).read_bytes() == (ROOT / "docs/setup.md").read_bytes()
    assert (folder / ".github/workflows/bench.yml").exists()
    run(folder, merlin, "bench", "--suite", "example,basic,reasoning")
    metrics = json.loads(run(folder, merlin, "gate", "--json", status=1))["metrics"]
    measured = {metric["id"] for metric in metrics if metric["value"] is not None}
    assert measured == {"latency_p95", "ttft_p50"}
    run(folder, merlin, "site", "build")
    assert "m:1b" in (folder / "site/index.html").read_text()
    return (folder / "scripts/merlin").read_text()


def test_it_works_from_a_wheel(source, ollama, tmp_path):
    run(tmp_path, sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", "dist", source.root)
    [wheel] = (tmp_path / "dist").iterdir()
    shutil.rmtree(source.root)
    run(tmp_path, sys.executable, "-m", "venv", "env")
    run(tmp_path, tmp_path / "env/bin/pip", "install", wheel)
    merlin = tmp_path / "env/bin/merlin"

    assert f"source='merlin-site @ {wheel.as_uri()}'" in use(merlin, tmp_path / "bench")
    assert run(tmp_path, merlin.with_name("merlin-site"), "--version").split()[-1] == wheel.name.split("-")[1]

    run(tmp_path, merlin, "demo", "--smallest")
    assert "smollm2-135m" in (tmp_path / "merlin-demo/site/index.html").read_text()


def test_it_works_from_a_git_url_which_the_workflows_script_installs_once(source, ollama, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    url, commit = f"git+{source.root.as_uri()}", source.git("rev-parse", "HEAD")
    Project(tmp_path / "first").run("init", "--source", url)
    merlin = tmp_path / "first/scripts/merlin"
    run(tmp_path, merlin, "--version")
    shutil.rmtree(source.root)

    assert f"source={shlex.quote(f'{url}@{commit}')}\n" in use(merlin, tmp_path / "bench")

    # The wheel's test runs a real model. The demo keeps a configuration that it finds, so this one takes seconds.
    demo = (ROOT / "merlin_site/cli/templates/demo.toml").read_text().replace('"embedded"', '"ollama"')
    Project(tmp_path / "demo").write("fledge.toml", demo)
    ollama.models = {line.split('"')[1]: {} for line in demo.splitlines() if line.startswith("model =")}
    run(tmp_path, merlin, "demo", "demo")
    assert "smollm2-360m" in (tmp_path / "demo/site/index.html").read_text()
    assert [plan["challenger"] for plan in Project(tmp_path / "demo").stored("plan")] == ["", "smollm2-360m"]
