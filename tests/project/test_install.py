"""The product, installed outside the checkout into an environment that holds nothing else."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from importlib.metadata import distribution
from pathlib import Path

import pytest

from tests.projects import Project
from tests.repositories import Clone, git, isolate_git
from tests.servers import ModelServer

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
TIMEOUT_S = 1800
PIP = [sys.executable, "-m", "pip"]


def run(folder, *command, status=0):
    done = subprocess.run(
        command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8", timeout=TIMEOUT_S
    )
    assert done.returncode == status, done.stdout + done.stderr
    assert "Traceback (most recent call last)" not in done.stderr, done.stderr
    return done.stdout


def copy_source(folder):
    """The working tree as it is now, without what git ignores."""
    paths = git(ROOT, "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0")
    for path in filter(lambda path: (ROOT / path).is_file(), paths):
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / path, folder / path)
    return folder


def lend_libraries(wheel, packages):
    """Links to our copies of the libraries that pip finds the wheel to need. Unpacking them again would take long."""
    plan = run(wheel.parent, *PIP, "install", "--dry-run", "--no-index", "--no-color", wheel)
    for library in map(distribution, set(re.findall(r"already satisfied: ([\w.-]+)", plan))):
        for name in {file.parts[0] for file in library.files} - {"..", "__pycache__"}:
            if not (packages / name).exists():
                (packages / name).symlink_to(library.locate_file(name))


@pytest.fixture(scope="module")
def installed(tmp_path_factory, need):
    """A folder with a wheel in `dist`, and `env`, which holds that wheel and only what it asks for."""
    need((ROOT / ".git").exists(), "only a git checkout says which files are the source")
    folder = tmp_path_factory.mktemp("installed")
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("PIP_CONSTRAINT", (ROOT / "constraints.txt").as_uri())
        monkeypatch.delenv("PYTHONPATH", raising=False)
        # Only the modules that are imported get compiled, and only once.
        monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
        run(folder, *PIP, "wheel", "--no-deps", "--wheel-dir", "dist", copy_source(folder / "source"))
        shutil.rmtree(folder / "source")
        run(folder, sys.executable, "-m", "venv", "--without-pip", "env")
        [wheel], [packages] = (folder / "dist").iterdir(), folder.glob("env/lib/*/site-packages")
        lend_libraries(wheel, packages)
        run(folder, *PIP, "--python", "env/bin/python", "install", "--no-compile", wheel)
        yield folder


@pytest.fixture
def source(installed, tmp_path, monkeypatch):
    """A repository of the source. Whoever installs it finds the libraries in place, which saves a second download."""
    copy = Clone(copy_source(tmp_path / "source"))
    isolate_git(monkeypatch, tmp_path)
    copy.git("init")
    copy.commit()
    (tmp_path / "libraries").mkdir()
    for path in installed.glob("env/lib/*/site-packages/*"):
        if not path.name.startswith("merlin_site"):
            (tmp_path / "libraries" / path.name).symlink_to(path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "libraries"))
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
    assert measured == {"latency_p95", "ttft_p50", "pass_rate"}
    run(folder, merlin, "site", "build")
    assert "m:1b" in (folder / "site/index.html").read_text()
    return (folder / "scripts/merlin").read_text()


def test_it_works_from_a_wheel(installed, ollama, tmp_path):
    [wheel], merlin = (installed / "dist").iterdir(), installed / "env/bin/merlin"
    assert f"source='merlin-site @ {wheel.as_uri()}'" in use(merlin, tmp_path / "bench")
    assert run(tmp_path, merlin.with_name("merlin-site"), "--version").split()[-1] == wheel.name.split("-")[1]


def test_the_demo_goes_from_a_real_model_to_a_gate_report_and_a_site(installed, tmp_path):
    printed = run(tmp_path, installed / "env/bin/merlin", "demo", "--smallest")
    demo = Project(tmp_path / "merlin-demo")
    results = demo.stored("result")
    assert {result["suite"]: len(result["tests"]) for result in results} == {"basic": 3, "reasoning": 5, "hercules": 6}
    assert all(row["status"] in ("pass", "fail") and row["reply"] and row["checks"] for row in demo.rows())
    assert results[0]["model"]["quantisation"] == "Q8_0"
    assert "Provider p95 latency" in (demo.root / "performance-report.md").read_text()
    assert "smollm2-135m" in (demo.root / "site/index.html").read_text()
    assert (demo.root / "site/index.html").as_uri() in printed


def test_it_works_from_a_git_url_which_the_workflows_script_installs_once(source, ollama, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    url, commit = f"git+{source.root.as_uri()}", source.git("rev-parse", "HEAD")
    Project(tmp_path / "first").run("init", "--source", url)
    merlin = tmp_path / "first/scripts/merlin"
    run(tmp_path, merlin, "--version")
    shutil.rmtree(source.root)

    assert f"source={shlex.quote(f'{url}@{commit}')}\n" in use(merlin, tmp_path / "bench")

    # The test above runs a real model. The demo keeps a configuration that it finds, so this one takes seconds.
    demo = (ROOT / "merlin_site/cli/templates/demo.toml").read_text().replace('"embedded"', '"ollama"')
    Project(tmp_path / "demo").write("fledge.toml", demo)
    ollama.models = {line.split('"')[1]: {} for line in demo.splitlines() if line.startswith("model =")}
    run(tmp_path, merlin, "demo", "demo")
    assert "smollm2-360m" in (tmp_path / "demo/site/index.html").read_text()
