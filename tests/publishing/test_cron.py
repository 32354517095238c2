"""The guide's crontab line, as it is printed."""

import os
import re
import shlex
import subprocess

import pytest

from merlin_site.system.files import bundled
from tests.archives import Run, row
from tests.projects import MERLIN
from tests.repositories import Origin, isolate_git


@pytest.mark.slow
def test_the_crontab_line_publishes_and_rebuilds_the_site_only_when_there_are_results(tmp_path, monkeypatch):
    isolate_git(monkeypatch, tmp_path)
    [line] = re.findall(r"```crontab\n(?:\S+ ){5}(.+)\n```", (bundled("docs") / "setup.md").read_text())
    origin = Origin(tmp_path)
    clone = origin.clone("bench")
    clone.write("fledge.toml", "[merlin.bench]\nbuiltin_suites = false\n")
    clone.write("scripts/merlin", f'#!/bin/sh\nexec {shlex.join(MERLIN)} "$@"\n').chmod(0o755)
    clone.push()
    page = tmp_path / "public_html/bench/index.html"

    def tick():
        done = subprocess.run(line, shell=True, env=os.environ | {"HOME": str(tmp_path)}, capture_output=True)
        return done.stdout + done.stderr

    assert tick() == b""
    assert not page.exists()

    Run(clone.root / "results", day=-400).result("llama", "basic", [row("a")])
    output = tick()
    assert origin.subjects() == ["bench: results of llama"], output
    assert "llama" in page.read_text()

    page.unlink()
    assert tick() == b""
    assert not page.exists()
