import importlib.util
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from merlin_site import sandbox

NOBODY = 65534
OPEN_FOLDER = tempfile.gettempdir()
"""The machine's own. No other user can enter a test's temporary folder."""
DRIVER = """
import json, sys
from merlin_site.sandbox import run_python
print(json.dumps(run_python(sys.argv[1], cpu_s=float(sys.argv[2]))))
"""


class Account:
    """Runs code as one user. Everything in `folder` is open to that user, so only the sandbox stands in the way."""

    def __init__(self, folder, python, settings, identity):
        self.folder, self._python, self._identity = folder, python, identity
        self.scratch = folder / "scratch"
        self.scratch.mkdir()
        self._env = os.environ | settings | {"TMPDIR": str(self.scratch), "PLANTED_KEY": "hunter2"}
        self.own(folder, self.scratch)

    def own(self, *paths):
        for path in paths if self._identity else ():
            os.chown(path, NOBODY, NOBODY)

    def start(self, source, *arguments):
        command = [self._python, "-B", "-c", source, *map(str, arguments)]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        return subprocess.Popen(command, cwd=self.folder, env=self._env, text=True, **pipes, **self._identity)

    def start_confined(self, source, cpu_s=10, before=""):
        return self.start(before + DRIVER, source, cpu_s)

    def confined(self, source, **options):
        with self.start_confined(source, **options) as process:
            return sandbox.Outcome(*json.loads(process.communicate()[0]))

    def unconfined(self, source):
        """The control, which shows that the attempt works where nothing stops it."""
        with self.start(source) as process:
            output = process.communicate()[0]
        assert process.returncode == 0
        return output


@pytest.fixture(autouse=True)
def _confinement(need):
    need(sandbox.unavailable_reason() is None, f"no sandbox: {sandbox.unavailable_reason()}")


@pytest.fixture(scope="session")
def public_installation():
    """A Python and a copy of the sandbox that any user can run; root's own may be in a closed folder."""
    identity = {"user": NOBODY, "group": NOBODY, "extra_groups": []}
    with tempfile.TemporaryDirectory(dir=OPEN_FOLDER) as folder:
        for name in ("merlin_site", "landlock"):
            shutil.copytree(Path(importlib.util.find_spec(name).origin).parent, Path(folder, name))
        shutil.copy(importlib.util.find_spec("pyseccomp").origin, folder)
        subprocess.run(["chmod", "-R", "a+rX", folder], check=True)
        probe = 'for python; do "$python" -c "import tomllib" && echo "$python" && break; done'
        pythons = [sys.executable, "/usr/bin/python3"]
        found = subprocess.run(["sh", "-c", probe, "sh", *pythons], cwd="/", capture_output=True, text=True, **identity)
        yield found.stdout.strip(), {"PYTHONPATH": folder}, identity


@pytest.fixture
def me():
    with tempfile.TemporaryDirectory() as folder:
        yield Account(Path(folder), sys.executable, {}, {})


@pytest.fixture(params=["root", "ordinary user"] if os.geteuid() == 0 else ["ordinary user"])
def account(request, need):
    installation = (sys.executable, {}, {})
    if request.param != "root" and os.geteuid() == 0:
        installation = request.getfixturevalue("public_installation")
        need(installation[0], "no Python 3.11+ that an ordinary user can run")
    with tempfile.TemporaryDirectory(dir=OPEN_FOLDER) as folder:
        yield Account(Path(folder), *installation)
