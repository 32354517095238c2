"""A benchmark repository in a temporary folder, driven through the command line."""

import atexit
import json
import os
import subprocess
import sys
import tempfile
import textwrap
import time
from pathlib import Path

MERLIN = [sys.executable, "-m", "merlin_site"]
WARM = Path(__file__).with_name("warm.py")
TIMEOUT_S = 900


def _read_at_start(env):
    """The variables that an interpreter reads as it starts, and that a fork therefore cannot change."""
    return {name: env[name] for name in env if name.startswith(("PYTHON", "LD_", "LC_", "LANG", "TZ"))}


_USUAL_START = _read_at_start(os.environ)
_idle_interpreters = []


def _run_forked(args, cwd, env):
    """Runs merlin in a fork of a warm interpreter, which saves most of a short command's time."""
    try:
        warm = _idle_interpreters.pop()
    except IndexError:
        warm = subprocess.Popen([sys.executable, "-P", WARM], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        atexit.register(warm.communicate)
    with (
        tempfile.NamedTemporaryFile("r", encoding="utf-8") as stdout,
        tempfile.NamedTemporaryFile("r", encoding="utf-8") as stderr,
    ):
        streams = [os.devnull, stdout.name, stderr.name]
        request = {"args": args, "cwd": cwd, "env": env, "streams": streams, "timeout_s": TIMEOUT_S}
        print(json.dumps(request, default=str), file=warm.stdin, flush=True)
        status = warm.stdout.readline()
        assert status, "merlin could not be imported; the reason is on standard error"
        _idle_interpreters.append(warm)
        return subprocess.CompletedProcess(args, int(status), stdout.read(), stderr.read())


def wait_until(condition):
    deadline = time.monotonic() + 40
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


class Project:
    def __init__(self, root):
        self.root = root
        root.mkdir(parents=True, exist_ok=True)

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text), encoding="utf-8")
        return path

    def start(self, *args, env=None):
        """Starts merlin in a new interpreter, for a test that signals it or runs something beside it."""
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(
            [*MERLIN, *map(str, args)], cwd=self.root, env=os.environ | (env or {}), encoding="utf-8", **pipes
        )

    def run(self, *args, status=0, env=None):
        """Runs merlin, and asserts its exit status (unless that is None) and that it printed no traceback."""
        environment = os.environ | (env or {})
        if _read_at_start(environment) == _read_at_start(os.environ) == _USUAL_START:
            done = _run_forked([str(arg) for arg in args], self.root, environment)
        else:
            with self.start(*args, env=env) as process:
                try:
                    output = process.communicate(timeout=TIMEOUT_S)
                finally:
                    process.kill()
            done = subprocess.CompletedProcess(args, process.returncode, *output)
        assert "Traceback (most recent call last)" not in done.stderr, done.stderr
        assert status in (None, done.returncode), f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
        return done

    def json(self, *args, **options):
        return json.loads(self.run(*args, "--json", **options).stdout)

    def stored(self, kind):
        """The archive's files of one kind, oldest first."""
        files = [json.loads(path.read_bytes()) for path in (self.root / "results").rglob("*.json")]
        return sorted((file for file in files if file["kind"] == kind), key=lambda file: file["started_at"])

    def rows(self):
        return [row for result in self.stored("result") for row in result["tests"]]
