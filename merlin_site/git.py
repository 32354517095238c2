"""Runs git."""

import os
import re
import subprocess
from collections.abc import Mapping
from pathlib import Path

from merlin_site.errors import RunError, UserError

_TIMEOUT_S = 600


class GitError(RunError):
    """git failed. `output` is all that it printed, without the credentials of any address."""

    def __init__(self, verb: str, output: str) -> None:
        self.output = re.sub(r"://[^/\s]*@", "://", output)
        lines = [line.strip() for line in self.output.splitlines() if line.strip() and not line.startswith("hint:")]
        self.reason = " ".join(lines)[:400]
        super().__init__(f"git {verb} failed ({self.reason})")


def run_git(folder: Path, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> bytes:
    """What git printed on standard output."""
    environment = {**os.environ, "LC_ALL": "C", **(env or {})}
    try:
        done = subprocess.run(
            ["git", *args], cwd=folder, env=environment, input=stdin, capture_output=True, timeout=_TIMEOUT_S
        )
    except subprocess.TimeoutExpired as error:
        raise GitError(args[0], f"no answer in {_TIMEOUT_S} s") from error
    except FileNotFoundError as error:
        raise UserError("git is not on PATH; install it") from error
    if done.returncode:
        raise GitError(args[0], (done.stderr + done.stdout).decode(errors="replace"))
    return done.stdout
