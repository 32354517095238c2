"""An interpreter that has imported merlin once, and runs each command that it is sent in a fork of itself.

Commands come on standard input, or from `tests/workflows/step.py` if the argument is a listening socket's descriptor.
A fork costs as much as a short command, so one goes on to the next line of input if nothing is left of the last.
"""

import atexit
import contextlib
import functools
import gc
import importlib
import json
import os
import pkgutil
import signal
import socket
import sys
import tempfile
import threading
from pathlib import Path

import msgspec
import rich.cells

import merlin_site
from merlin_site.cli import main
from merlin_site.config.loading import load_config
from merlin_site.errors import UserError
from merlin_site.reports import templating
from merlin_site.results.index import package_id
from merlin_site.sandbox.policy import UnavailableError, libseccomp
from merlin_site.suites import catalog
from tests import warm_site

IMPORTED_ON_DEMAND = ["httpcore", "jsonschema", "regex", "rich.console", "rich.table", "tomlkit", "yaml"]
IMPORTED_ON_DEMAND += ["_strptime", "click._textwrap", "encodings.idna", "encodings.utf_8_sig", "termios"]


def warm_up():
    """Does the work that is the same for every command, and that depends on no project and no variable."""
    warm_site.share_chart_engine()
    ours = [found.name for found in pkgutil.walk_packages(merlin_site.__path__, "merlin_site.")]
    ours.remove("merlin_site.__main__")
    for name in ours + IMPORTED_ON_DEMAND:
        importlib.import_module(name)
    for name in ours:
        _describe_records(sys.modules[name])
    with contextlib.suppress(UnavailableError):
        libseccomp()  # Importing it starts a program that looks for the library.
        importlib.import_module("landlock")
    _compile_templates()
    warm_site.fork_mkdocs()
    _load_built_in_suites()
    package_id()
    rich.cells.cell_len("—")  # This loads the widths of all characters.
    os.fsync = lambda _: None  # No test cuts the power, so none need wait for the disk.
    gc.freeze()  # Otherwise each child would copy all of this memory in order to collect it.


def _compile_templates():
    for package, markdown in {"site": False, "reports": True, "publishing": True}.items():
        jinja = templating._environment(package, markdown=markdown)
        for template in jinja.list_templates():
            jinja.get_template(template)


def _describe_records(module):
    """msgspec works out a record's types when it first decodes one, and keeps them on the class."""
    for member in vars(module).values():
        if isinstance(member, msgspec.StructMeta):
            with contextlib.suppress(TypeError, NameError):  # Some records are never decoded, and could not be.
                msgspec.json.Decoder(member)


def _load_built_in_suites():
    """They are the same in every project, and take longer to load than most commands take to run."""
    loaded, load = {}, catalog.load_suite
    with tempfile.TemporaryDirectory() as empty, contextlib.suppress(UserError):
        loaded = {suite.path: suite for suite in catalog.load_suites(load_config(Path(empty))).values()}

    def load_once(path, *, root, **asked):
        if path in loaded and not any(asked.values()):
            return msgspec.structs.replace(loaded[path], root=root)
        return load(path, root=root, **asked)

    catalog.load_suite = load_once


def serve_input():
    """Answers each line of standard input with an exit status."""
    caches = _unused_caches()
    for line in sys.stdin:
        print(_in_fork(_serve_while_clean, line, caches), flush=True)


def _serve_while_clean(line, caches):
    """Gives the status of a command that left something behind. The parent reports it when this process has ended."""
    requests, answers = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    before, switch_s = _holdings(), sys.getswitchinterval()
    while line:
        request = json.loads(line)
        status = _run([os.open(path, os.O_RDWR) for path in request.pop("streams")], **request)
        for cache in caches:
            cache.cache_clear()
        gc.collect()
        if _holdings() != before:
            return status
        signal.alarm(0)
        sys.setswitchinterval(switch_s)
        print(status, file=answers, flush=True)
        line = requests.readline()
    return 0


def _unused_caches():
    """merlin's cached functions, but for those that `warm_up` has filled, which no project or variable can change."""
    ours = (vars(module) for name, module in sys.modules.items() if name.startswith("merlin_site."))
    caches = {member for names in ours for member in names.values() if type(member) is type(functools.cache(len))}
    return [cache for cache in caches if not cache.cache_info().currsize]


def _holdings():
    """What a command may leave behind. A module counts, since it may have read a variable as it was imported."""
    try:
        has_children = os.waitpid(-1, os.WNOHANG) is not None
    except ChildProcessError:
        has_children = False
    handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)]
    return len(sys.modules), threading.active_count(), os.listdir("/dev/fd"), has_children, handlers


def serve_socket(listener):
    """Answers each connection with an exit status. Several commands may run at once."""
    while True:
        connection, _ = listener.accept()
        with connection:
            if not os.fork():
                _, streams, _, _ = socket.recv_fds(connection, 1, 3)
                request = json.loads(connection.makefile("rb").readline())
                connection.sendall(b"%d" % _in_fork(_run, streams, **request))
                os._exit(0)
        with contextlib.suppress(ChildProcessError):
            os.waitpid(-1, os.WNOHANG)  # An earlier command's process may have ended.


def _in_fork(work, *args, **options):
    """The exit status of a fork that does the work."""
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    status = work(*args, **options)
    # This is how Python ends, except that it would also free every module, which takes as long as a command.
    threading._shutdown()
    atexit._run_exitfuncs()
    os._exit(status)


def _run(streams, args, cwd, env, timeout_s):
    for descriptor, stream in enumerate(streams):
        os.dup2(stream, descriptor)
        os.close(stream)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    tempfile.tempdir = None  # Each command reads its own TMPDIR.
    signal.alarm(timeout_s)
    sys.argv[1:] = args
    try:
        main(prog_name="merlin")
    except SystemExit as leaving:
        sys.stdout.flush()
        sys.stderr.flush()
        return leaving.code or 0


if __name__ == "__main__":
    warm_up()
    if sys.argv[1:]:
        serve_socket(socket.socket(fileno=int(sys.argv[1])))
    else:
        serve_input()
