import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.repositories import isolate_git
from tests.workflows.hub import NAMESPACE, Hub
from tests.workflows.tools import program


@pytest.fixture(scope="session")
def namespace(need):
    """A process with no network, which runs the commands of every hub so that they share one warm interpreter."""
    need(shutil.which("unshare") and shutil.which("ip"), "act runs in a network namespace, which needs unshare and ip")
    probe = subprocess.run([*NAMESPACE, "ip", "link", "set", "lo", "up"], capture_output=True, text=True)
    need(probe.returncode == 0, f"act runs in a network namespace, and none can be made: {probe.stderr}")
    command, pipes = [*NAMESPACE, sys.executable, "-m", "tests.workflows.network"], subprocess.PIPE
    with subprocess.Popen(command, cwd=Path(__file__).parents[2], stdin=pipes, stdout=pipes, text=True) as process:
        yield process


@pytest.fixture
def hub(tmp_path, monkeypatch, need, namespace):
    isolate_git(monkeypatch, tmp_path)
    return Hub(tmp_path, program("act", need), namespace)
