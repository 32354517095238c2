"""Runs git."""

import io
import os
import re
import subprocess
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TypeVar

from merlin_site.errors import RunError, UserError

K = TypeVar("K")
_TIMEOUT_S = 600


class GitError(RunError):
    """git failed. `output` is all that it printed, without the credentials of any address."""

    def __init__(self, verb: str, output: str) -> None:
        self.output = re.sub(r"://[^/\s]*@", "://", output)
        lines = [line.strip() for line in self.output.splitlines() if line.strip() and not line.startswith("hint:")]
        self.reason = " ".join(lines)[:400]
        super().__init__(f"git {verb} failed ({self.reason})")


class Git:
    """git in one folder, with text in and out. Bytes that are not UTF-8, as a file's name may hold, pass unharmed."""

    def __init__(self, folder: Path, env: Mapping[str, str] | None = None) -> None:
        self.folder = folder
        self.env = dict(env or {})

    def run(self, *args: str, stdin: str = "") -> str:
        output = self._output(*args, stdin=stdin.encode(errors="surrogateescape"))
        return output.decode(errors="surrogateescape").removesuffix("\n")

    def ask(self, *args: str, stdin: str = "") -> str:
        """For a question that git answers with a failure when there is no such thing."""
        try:
            return self.run(*args, stdin=stdin)
        except GitError:
            return ""

    def names(self, verb: str, *args: str) -> set[str]:
        """What a command that lists files prints."""
        return split_paths(self.run(verb, "-z", *args))

    def top(self) -> Path:
        """The top folder of the working tree."""
        return Path(self.run("rev-parse", "--show-toplevel"))

    def commit_at(self, ref: str) -> str:
        """Empty if `ref` names no commit."""
        return self.ask("rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")

    def read_blobs(self, files: Mapping[K, str]) -> dict[K, bytes]:
        """The content of each, given its id."""
        ids = "".join(f"{blob}\n" for blob in files.values()).encode()
        stream = io.BytesIO(self._output("cat-file", "--batch", stdin=ids) if files else b"")
        contents = {}
        for key in files:
            _, _, size = stream.readline().split()
            contents[key] = stream.read(int(size))
            stream.readline()
        return contents

    def _output(self, *args: str, stdin: bytes) -> bytes:
        env = {**os.environ, "LC_ALL": "C", **self.env}
        try:
            done = subprocess.run(
                ["git", *args], cwd=self.folder, env=env, input=stdin, capture_output=True, timeout=_TIMEOUT_S
            )
        except subprocess.TimeoutExpired as error:
            raise GitError(args[0], f"no answer in {_TIMEOUT_S} s") from error
        except FileNotFoundError as error:
            raise UserError("git is not on PATH; install it") from error
        if done.returncode:
            raise GitError(args[0], (done.stderr + done.stdout).decode(errors="replace"))
        return done.stdout


def join_paths(paths: Iterable[str]) -> str:
    """As git reads them with `-z`."""
    return "".join(f"{path}\0" for path in paths)


def split_paths(listing: str) -> set[str]:
    return set(listing.split("\0")) - {""}
