"""A trial, from the dispatch form to its commit."""

import json
import shutil

import pytest

from tests.repositories import Clone, isolate_git
from tests.sums import adder, lay_out_trial


@pytest.mark.slow
def test_a_trial_is_packed_accepted_and_committed_with_its_verdict(tmp_path, monkeypatch, server):
    isolate_git(monkeypatch, tmp_path)
    clone, upload = Clone(tmp_path / "bench"), tmp_path / "upload"
    lay_out_trial(clone, server, adder(old=0, new=1))
    clone.git("init")
    clone.commit()
    assert clone.run("actions", "pack", "--trial", upload).stdout == ""
    clone.run("actions", "trial", env={"INPUTS": json.dumps({"model": " new ", "roles": "scout", "gate": False})})
    run = clone.run("actions", "pack", "--trial", upload).stdout.strip().removeprefix("run=")
    rows = clone.rows()
    shutil.rmtree(clone.root / "results")
    clone.run("actions", "accept", "--run", run, upload)
    assert clone.rows() == rows
    clone.run("publish")
    assert clone.git("log", "-1", "--format=%s") == "trial: Swap old for new as scout"
    assert "| work | sums | 1 |" in (clone.root / "results" / run / "README.md").read_text()


@pytest.mark.parametrize(
    "inputs",
    [
        *({"model": text} for text in (" ", "--help", "a b", "$(id)", "a\n::error::b", ",", "new,a b", "x" * 201)),
        {"model": "new", "campaign": "first"},
        {"model": "new", "candidates": True},
        {"candidates": True, "gate": True},
        {"roles": "scout"},
    ],
)
def test_a_form_that_names_no_plain_models_is_refused_before_any_request(project, server, inputs):
    lay_out_trial(project, server, adder(old=0, new=1))
    done = project.run("actions", "trial", status=2, env={"INPUTS": json.dumps(inputs), "OLLAMA_HOST": server.url})
    [line] = done.stderr.splitlines()
    assert line.startswith(f"{next(iter(inputs))}: ")
    assert not server.events
