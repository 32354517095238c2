"""Times the project's verify command, and records the samples."""

import os
import subprocess
import sys
import sysconfig
import time
from pathlib import Path

from merlin_site.config.secret_masking import Secrets
from merlin_site.config.settings import Config
from merlin_site.errors import RunError
from merlin_site.results.layout import new_run_id
from merlin_site.results.origin import this_machine, this_tool
from merlin_site.results.records import Verification, now
from merlin_site.results.storing import store
from merlin_site.text import units
from merlin_site.text.terminal import note

_DEFAULT_STEPS = (("check",), ("site", "build"))
_STDERR = 2


def command_of(config: Config) -> str:
    """The verify command, as it is recorded."""
    if config.gate.verify_command:
        return Secrets().out_of_message(config.gate.verify_command)
    return " && ".join(" ".join(("merlin", *step)) for step in _DEFAULT_STEPS)


def verify(config: Config, runs: int) -> tuple[Verification, Path]:
    """The record and its file. If any run fails, nothing is recorded."""
    started_at, samples = now(), []
    for run in range(1, runs + 1):
        samples.append(_time_once(config))
        note(f"Run {run} of {runs}: {units.duration(samples[-1])}")
    record = Verification(
        run=new_run_id(started_at, "verify"),
        started_at=started_at,
        command=command_of(config),
        samples_ms=tuple(samples),
        machine=this_machine(),
        tool=this_tool(config.root),
    )
    return record, store(config.results_dir, record)


def _time_once(config: Config) -> float:
    # The default steps run this very merlin, and a command of the user's finds it if PATH has no other.
    merlin = [sys.executable, "-P", "-m", "merlin_site", "--project", str(config.root)]
    custom = config.gate.verify_command
    steps: list[str | list[str]] = [custom] if custom else [[*merlin, *step] for step in _DEFAULT_STEPS]
    env = os.environ | {"PATH": os.pathsep.join([*os.get_exec_path(), sysconfig.get_path("scripts")])}
    start = time.perf_counter()
    for step in steps:
        status = subprocess.call(
            step, shell=bool(custom), cwd=config.root, env=env, stdin=subprocess.DEVNULL, stdout=_STDERR
        )
        if status:
            problem = f'"{command_of(config)}" ended with status {status}, so no samples were recorded'
            raise RunError(f"{problem}; mend what it reports, or verify_command in [merlin.gate]")
    return round((time.perf_counter() - start) * 1000, 1)
