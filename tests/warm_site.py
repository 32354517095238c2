"""Spares each site build in a warm interpreter the start of MkDocs and of the charts' JavaScript engine.

Both are still the real ones. A merlin in a new interpreter starts them as it does for a user.
"""

import importlib
import multiprocessing
import os
import subprocess
import sys
import tempfile
import traceback
from pathlib import Path
from types import SimpleNamespace

import jinja2

from merlin_site.site import mkdocs

MKDOCS = ["mkdocs.commands.build", "pymdownx.superfences", "markdown.extensions.md_in_html"]
MKDOCS += [f"material.plugins.{name}.plugin" for name in ("search", "offline", "blog")]


def share_chart_engine():
    """A process of its own draws for every command, since the engine's threads would not survive a fork."""
    (ours, theirs), turn = multiprocessing.Pipe(), multiprocessing.Lock()
    if not os.fork():
        ours.close()
        _draw_until_closed(theirs)
    theirs.close()

    def draw(spec, **options):
        with turn:
            ours.send((spec, options))
            drawn = ours.recv()
        if isinstance(drawn, Exception):
            raise drawn
        return drawn

    sys.modules["vl_convert"] = SimpleNamespace(vegalite_to_svg=draw)


def _draw_until_closed(connection):
    import vl_convert

    os.close(1)  # The test that reads the warm interpreter's output waits for its end.
    os.open(os.devnull, os.O_WRONLY)
    try:
        while True:
            spec, options = connection.recv()
            try:
                connection.send(vl_convert.vegalite_to_svg(spec, **options))
            except ValueError as error:
                connection.send(error)
    finally:
        os._exit(0)


class _CompiledTemplates(jinja2.FileSystemBytecodeCache):
    """By name alone, since each build has a new folder. Jinja compiles a template again if its source differs."""

    def get_cache_key(self, name, filename=None):
        return super().get_cache_key(name)


def fork_mkdocs():
    """MkDocs then runs in a fork too, and compiles its theme only once."""
    os.environ["NO_MKDOCS_2_WARNING"] = "1"
    for name in ["mkdocs.__main__", *MKDOCS]:
        importlib.import_module(name)
    theme = sys.modules["mkdocs.theme"].Theme
    plain, folder = theme.get_env, Path(__file__).with_name("__pycache__")
    folder.mkdir(exist_ok=True)

    def get_env(self):
        environment = plain(self)
        environment.bytecode_cache = _CompiledTemplates(str(folder))
        return environment

    theme.get_env = get_env
    mkdocs.subprocess = SimpleNamespace(run=_run_mkdocs, DEVNULL=subprocess.DEVNULL)


def _run_mkdocs(command, *, cwd, env, **_):
    with tempfile.TemporaryFile("w+", encoding="utf-8") as log:
        if not (child := os.fork()):
            try:
                os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
                os.dup2(log.fileno(), 2)
                os.chdir(cwd)
                os.environ.update(env)
                sys.modules["mkdocs.__main__"].cli([str(word) for word in command[command.index("mkdocs") + 1 :]])
            except SystemExit as leaving:
                os._exit(leaving.code or 0)
            except Exception:
                traceback.print_exc()
            finally:
                os._exit(1)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        log.seek(0)
        return subprocess.CompletedProcess(command, status, "", log.read())
