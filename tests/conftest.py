"""Fixtures that every test shares."""

import gc
import os
import shutil
import signal
import tempfile
from collections import defaultdict
from pathlib import Path

import platformdirs
import pytest
from hypothesis import settings

from merlin_site.sandbox import commands
from tests.projects import Project
from tests.servers import ModelServer

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")
# A shell's background job ignores Ctrl-C, and nohup a hang-up. The processes under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)
# Looking for garbage as often as Python does by default takes a tenth of the tests' time.
gc.set_threshold(50_000)

USER_CACHE = platformdirs.user_cache_path()
SHARED_DOWNLOADS = ("merlin/models", "merlin/programs", "merlin/conda", "huggingface", "pip")
SLOW_FIXTURES = {"built", "chromium", "hub"}
LONGEST_FIXTURES = ["ollama", "installed", "eight", "hub"]
"""Work that uses one of these starts first, in this order, so that no core ends a long job alone."""


def pytest_itemcollected(item):
    if SLOW_FIXTURES.intersection(item.fixturenames):
        item.add_marker("slow")
    item.add_marker(pytest.mark.xdist_group(_group(item)))


def _group(item):
    """Tests of one group run in one process, which sets up what they share only once."""
    if "eight" in item.fixturenames:
        return "showcase"
    if item.nodeid.startswith("tests/generators/"):
        return "generators"
    return item.name if "hub" in item.fixturenames else item.nodeid.partition("::")[0]


def pytest_collection_modifyitems(items):
    """Orders the groups: the longest, then those with a slow test, then the rest. Each keeps its tests together."""
    groups = defaultdict(list)
    for item in items:
        groups[_group(item)].append(item)

    def order(group):
        used = {name for item in group for name in item.fixturenames}
        is_quick = not any(item.get_closest_marker("slow") for item in group)
        return [name not in used for name in LONGEST_FIXTURES], is_quick, -len(group)

    items[:] = [item for group in sorted(groups.values(), key=order) for item in group]


def pytest_collection_finish():
    gc.freeze()  # The modules and the tests live until the end.


def _isolate(monkeypatch, folder):
    """Hides the user's settings, keys, journals, cache and locks. Only the large downloads stay shared."""
    for name in list(os.environ):
        ours = name.startswith(("MERLIN_", "OLLAMA_", "GITHUB_")) and not name.startswith("MERLIN_TEST_")
        if ours or name.endswith("_API_KEY"):
            monkeypatch.delenv(name)
    (folder / "cache/merlin").mkdir(parents=True)
    for name in SHARED_DOWNLOADS:
        (folder / "cache" / name).symlink_to(USER_CACHE / name)
    (folder / "state").mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    monkeypatch.setenv("XDG_CACHE_HOME", str(folder / "cache"))
    monkeypatch.setenv("XDG_STATE_HOME", str(folder / "state"))
    monkeypatch.setenv("MERLIN_MACHINE", "testbed")


@pytest.fixture(autouse=True, scope="session")
def _homes(request, tmp_path_factory):
    """Isolates the fixtures that outlive one test, and gives the folder that holds each test's own files."""
    for name in SHARED_DOWNLOADS:
        (USER_CACHE / name).mkdir(parents=True, exist_ok=True)
    homes = tmp_path_factory.mktemp("homes")
    with pytest.MonkeyPatch.context() as monkeypatch:
        _isolate(monkeypatch, homes)
        monkeypatch.setattr(os, "fsync", lambda _: None)  # No test cuts the power, so none need wait for the disk.
        yield homes
    if not request.session.testsfailed:  # Otherwise a later run, perhaps a quick one, would have to remove it all.
        shutil.rmtree(homes.parent, ignore_errors=True)


@pytest.fixture(autouse=True)
def _own_environment(monkeypatch, _homes):
    _isolate(monkeypatch, home := Path(tempfile.mkdtemp(dir=_homes)))
    yield
    shutil.rmtree(home, ignore_errors=True)


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")


@pytest.fixture
def server():
    with ModelServer() as running:
        yield running


@pytest.fixture(scope="session")
def need():
    """`need(condition, reason)` skips a test on a user's machine, and fails it where no skip is allowed."""

    def check(condition, reason):
        if not condition:
            (pytest.fail if os.environ.get("MERLIN_TEST_NO_SKIPS") else pytest.skip)(reason)

    return check


@pytest.fixture
def bubblewrap(need):
    need(commands.unavailable_reason() is None, f"commands cannot be confined: {commands.unavailable_reason()}")
