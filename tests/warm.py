"""An interpreter that has imported merlin once, and forks for each command that it is sent.

Each command still gets a process of its own, so no folder, variable, cache, thread or signal handler carries over.
"""

import gc
import importlib
import json
import os
import pkgutil
import signal
import sys

import merlin_site
from merlin_site.cli import main

IMPORTED_ON_DEMAND = ["httpcore", "jsonschema", "regex", "rich.console", "rich.table"]


def next_command():
    """Answers each line of standard input with an exit status. Only a forked child returns, with its request."""
    for line in sys.stdin:
        child = os.fork()
        if not child:
            return json.loads(line)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
    sys.exit()


def run(args, cwd, env, streams, timeout_s):
    for descriptor, path in enumerate(streams):
        with open(path, "r+b") as file:
            os.dup2(file.fileno(), descriptor)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    signal.alarm(timeout_s)
    sys.argv[1:] = args
    main(prog_name="merlin")


if __name__ == "__main__":
    ours = [found.name for found in pkgutil.walk_packages(merlin_site.__path__, "merlin_site.")]
    ours.remove("merlin_site.__main__")
    for name in ours + IMPORTED_ON_DEMAND:
        importlib.import_module(name)
    gc.freeze()  # Otherwise each child would copy all of this memory in order to collect it.
    run(**next_command())
