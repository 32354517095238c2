"""An interpreter that has imported merlin once, and forks for each command that it is sent.

Each command still gets a process of its own, so no folder, variable, cache, thread or signal handler carries over.
Commands come on standard input, or from `tests/workflows/step.py` if the argument is a listening socket's descriptor.
"""

import atexit
import gc
import importlib
import inspect
import json
import os
import pkgutil
import signal
import socket
import sys
import threading

import jinja2

import merlin_site
from merlin_site.cli import main

IMPORTED_ON_DEMAND = ["httpcore", "jsonschema", "regex", "rich.console", "rich.table"]


def warm_up():
    ours = [found.name for found in pkgutil.walk_packages(merlin_site.__path__, "merlin_site.")]
    ours.remove("merlin_site.__main__")
    for name in ours + IMPORTED_ON_DEMAND:
        importlib.import_module(name)
    for name in ours:
        for _, cached in inspect.getmembers(sys.modules[name], _is_cached_environment):
            for template in cached().list_templates(extensions=["j2"]):
                cached().get_template(template)
    gc.freeze()  # Otherwise each child would copy all of this memory in order to collect it.


def _is_cached_environment(member):
    wanted = inspect.Signature(return_annotation=jinja2.Environment)
    return hasattr(member, "cache_info") and inspect.signature(member) == wanted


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
