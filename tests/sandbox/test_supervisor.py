"""Both ways of confining are watched alike."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from merlin_site.sandbox import commands, run_python
from tests.projects import wait_until

pytestmark = pytest.mark.slow
WAITED_TOO_LONG = ("limit", "timed out after sleeping or waiting for 2 s")


@pytest.mark.usefixtures("bubblewrap")
def test_a_stopped_command_is_waiting():
    assert commands.run_command("kill -STOP $$", {}, cpu_s=0.5).outcome[:2] == WAITED_TOO_LONG


def test_stopped_python_is_waiting(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    source = "import os, time; os.mkdir(f'pid-{os.getpid()}'); time.sleep(600)"
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(run_python, source, cpu_s=0.5)
        wait_until(lambda: any(tmp_path.glob("*/pid-*")))
        pid = int(next(tmp_path.glob("*/pid-*")).name.removeprefix("pid-"))
        os.kill(pid, signal.SIGSTOP)
        try:
            assert running.result(timeout=15)[:2] == WAITED_TOO_LONG
        finally:
            if not running.done():
                os.kill(pid, signal.SIGKILL)
