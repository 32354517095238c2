"""The build under `ulimit -v`, where the chart library would die of a signal."""

import subprocess

import pytest

from tests.archives import Run, rows
from tests.projects import MERLIN


@pytest.mark.slow
def test_the_build_names_the_limit(project):
    project.write("fledge.toml", "[merlin.bench]\nbuiltin_suites = false")
    for provider in ("a", "b"):
        Run(project.root / "results").result(provider, "basic", rows(["one", "two"]))
    command = ["sh", "-c", 'ulimit -v 4000000 && exec "$@"', "sh", *MERLIN, "site", "build"]
    done = subprocess.run(command, cwd=project.root, capture_output=True, text=True)
    assert (done.returncode, 'under "ulimit -v 4000000"' in done.stderr) == (1, True), done.stderr
    assert not (project.root / "site").exists()
