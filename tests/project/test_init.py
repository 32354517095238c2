"""`merlin init`."""

import os
import socket
import subprocess
import sys
import sysconfig

import pytest
import tomli

from merlin_site.system.files import bundled
from tests.repositories import Clone, isolate_git
from tests.servers import ModelServer

SOURCE = "merlin-site @ git+https://example.invalid/merlin-site@abc"


@pytest.fixture
def ollama(monkeypatch):
    with ModelServer(lambda asked: "Answer: 56", models=()) as server:
        monkeypatch.setenv("OLLAMA_HOST", server.url)
        yield server


def settings(project):
    return tomli.loads((project.root / "fledge.toml").read_text())["merlin"]


def listing(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.slow
def test_the_chat_models_of_a_running_ollama_are_filled_in_and_the_first_campaign_runs(project, ollama):
    ollama.models |= {
        "hf.co/some/Big.GGUF:Q4": {"size": 9 * 10**9},
        "small:1b": {},
        "embedder:latest": {"capabilities": ["embedding"]},
    }
    done = project.run("init")
    assert "small:1b, hf.co/some/Big.GGUF:Q4" in done.stdout
    assert settings(project)["gate"]["required_providers"] == ["small:1b"]
    assert project.json("check", "--suite", "example")["problems"] == []

    [command] = (line.split() for line in done.stdout.splitlines() if line.startswith("  merlin bench"))
    project.run(*command[1:])
    scores = {r["provider"]: r["tests"][0]["status"] for r in project.stored("result") if r["suite"] == "example"}
    assert scores == {"small:1b": "pass", "hf.co/some/Big.GGUF:Q4": "pass"}
    [role] = project.json("roster")
    assert (role["incumbent"], role["suites"]) == ("small:1b", ["scout", "engineer", "analyst"])


def test_without_ollama_it_names_a_model_to_pull(project):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        done = project.run("init", env={"OLLAMA_HOST": f"127.0.0.1:{deaf.getsockname()[1]}"})
    assert "llama3.2:3b" in done.stdout
    assert list(settings(project)["providers"]) == ["llama3.2:3b"]


def test_the_workflows_are_this_repositorys_own_and_the_remaining_steps_are_printed(project, ollama):
    done = project.run("init", "new folder", "--source", SOURCE)
    made = project.root / "new folder"
    ours = listing(bundled(".github"))
    del ours["workflows/ci.yml"]
    assert listing(made / ".github") == ours
    assert list(listing(made / "site_src")) == ["docs/assets/extra.css"]
    assert os.access(made / "scripts/merlin", os.X_OK)
    assert f"source='{SOURCE}'" in (made / "scripts/merlin").read_text()
    steps = ["cd 'new folder'", "fork's pull request", "self-hosted runner", "Pages", "deploy key", "ruleset.json"]
    assert sorted(steps, key=done.stdout.index) == steps
    assert done.stdout.rstrip().endswith("docs/setup.md")


def test_no_file_is_overwritten(project, ollama):
    project.write("fledge.toml", "not even TOML")
    project.write(".gitignore", "mine\n")
    project.write("scripts/merlin", "mine\n")
    (project.root / "README.md").symlink_to("missing.md")
    before = listing(project.root)

    notes = project.run("init").stderr
    assert "Kept your fledge.toml" in notes
    assert "Kept your .gitignore; see that it has .venv/" in notes
    after = listing(project.root)
    assert before.items() < after.items()
    assert not (project.root / "missing.md").exists()
    assert not os.access(project.root / "scripts/merlin", os.X_OK)

    assert "Wrote 0 files" in project.run("init").stdout
    assert listing(project.root) == after


def test_a_file_where_a_folder_belongs_is_named(project, ollama):
    project.write("suites", "mine\n")
    assert "suites: not a folder" in project.run("init", status=2).stderr
    assert listing(project.root) == {"suites": b"mine\n"}


@pytest.mark.slow
def test_git_tracks_all_that_was_laid_out_and_nothing_that_is_generated(tmp_path, ollama, monkeypatch):
    isolate_git(monkeypatch, tmp_path)
    clone = Clone(tmp_path / "bench")
    clone.run("init")
    clone.git("init")
    clone.commit()
    assert set(clone.git("ls-files").split("\n")) == {p for p in listing(clone.root) if not p.startswith(".git/")}
    clone.run("gate", status=1)
    clone.run("site", "build")
    assert clone.git("status", "--porcelain") == ""


@pytest.mark.slow
def test_a_source_that_only_this_machine_has_is_pointed_out_and_a_missing_one_is_explained(project, ollama, tmp_path):
    done = project.run("init", "--source", f"merlin-site @ {tmp_path.as_uri()}/it's-$HOME-gone.whl")
    assert "only this machine" in done.stderr
    # The new environment borrows our pip, since installing its own would take five seconds.
    project.write("bin/python3", f'#!/bin/sh\nexec "{sys.executable}" "$@" --without-pip\n').chmod(0o755)
    lent = {"PATH": f"{project.root}/bin:{os.environ['PATH']}", "PYTHONPATH": sysconfig.get_path("purelib")}
    command = [project.root / "scripts/merlin", "--version"]
    launched = subprocess.run(command, capture_output=True, text=True, env=os.environ | lent)
    assert launched.returncode == 2
    assert "it's-$HOME-gone" in launched.stderr
    assert "cannot install merlin" in launched.stderr
