"""An interpreter that has imported merlin once, and forks for each command that it is sent.

Each command still gets a process of its own, so no folder, variable, thread or signal handler carries over.
Commands come on standard input, or from `tests/workflows/step.py` if the argument is a listening socket's descriptor.
"""

import atexit
import contextlib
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
from merlin_site.suites.catalog import load_suites

IMPORTED_ON_DEMAND = ["httpcore", "jsonschema", "regex", "rich.console", "rich.table"]


def warm_up():
    """Does the work that is the same for every command, and that depends on no project and no variable."""
    ours = [found.name for found in pkgutil.walk_packages(merlin_site.__path__, "merlin_site.")]
    ours.remove("merlin_site.__main__")
    for name in ours + IMPORTED_ON_DEMAND:
        importlib.import_module(name)
    for name in ours:
        _describe_records(sys.modules[name])
    _compile_templates()
    _load_built_in_suites()
    rich.cells.cell_len("—")  # This loads the widths of all characters.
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
    """The suites are thrown away. What stays is their patterns, compiled, and their schemas, checked."""
    with tempfile.TemporaryDirectory() as empty, contextlib.suppress(UserError):
        load_suites(load_config(Path(empty)))
    tempfile.tempdir = None  # Each command reads its own TMPDIR.


def serve_input():
    """Answers each line of standard input with an exit status."""
    for line in sys.stdin:
        request = json.loads(line)
        streams = [os.open(path, os.O_RDWR) for path in request.pop("streams")]
        print(_status_of(streams, request), flush=True)


def serve_socket(listener):
    """Answers each connection with an exit status. Several commands may run at once."""
    while True:
        connection, _ = listener.accept()
        with connection:
            if not os.fork():
                _, streams, _, _ = socket.recv_fds(connection, 1, 3)
                request = json.loads(connection.makefile("rb").readline())
                connection.sendall(b"%d" % _status_of(streams, request))
                os._exit(0)


def _status_of(streams, request):
    child = os.fork()
    if not child:
        for descriptor, stream in enumerate(streams):
            os.dup2(stream, descriptor)
    for stream in streams:
        os.close(stream)
    if not child:
        _run(**request)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def _run(args, cwd, env, timeout_s):
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    signal.alarm(timeout_s)
    sys.argv[1:] = args
    try:
        main(prog_name="merlin")
    except SystemExit as leaving:
        # This is how Python ends, except that it would also free every module, which takes as long as a command.
        threading._shutdown()
        atexit._run_exitfuncs()
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(leaving.code or 0)


if __name__ == "__main__":
    warm_up()
    if sys.argv[1:]:
        serve_socket(socket.socket(fileno=int(sys.argv[1])))
    else:
        serve_input()
