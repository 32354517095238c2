"""A whole agent as a provider: the user's own program, run with the user's rights in a copy of the workspace."""

import contextlib
import hashlib
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from merlin_site.config import Provider
from merlin_site.messages import Message
from merlin_site.providers.faults import RequestError, TimedOutError, UnavailableError
from merlin_site.providers.kind import Connection, Facts, Kind, Reply
from merlin_site.providers.probe import configured_model
from merlin_site.providers.protocol import MAX_REPLY_CHARS, Request
from merlin_site.replies import read_reply
from merlin_site.results.records import Settings
from merlin_site.sandbox import limits
from merlin_site.trees import TooLargeError, Tree, read_tree, write_tree

MAX_OUTPUT_BYTES = 32 * limits.MIB
_WATCH_INTERVAL_S = 0.1
_END_OF_OUTPUT_CHARS = 500
_HOLDS_A_KEY = re.compile(r"KEY|TOKEN|SECRET|PASSWORD", re.IGNORECASE)
_SHORTEST_KEY = 16
"""A shorter value is a placeholder or a setting, and masking that in a reply would change its grade."""


class Agent(Connection):
    has_own_tools = True

    def __init__(self, provider: Provider, root: Path) -> None:
        program, *arguments = (word.replace("{project}", str(root)) for word in provider.command)
        program = os.path.expanduser(program)
        if not (found := shutil.which(root / program if os.sep in program else program)):
            raise UnavailableError(f'there is no program "{program}" to run; install it, or mend "command"')
        if provider.api_key_env and not os.environ.get(provider.api_key_env):
            raise UnavailableError(f"{provider.api_key_env} is not set; set it to the key that the agent needs")
        self._command = [os.path.abspath(found), *arguments]
        named = (name for name in os.environ if name == provider.api_key_env or _HOLDS_A_KEY.search(name))
        self._keys = [key for name in named if len(key := os.environ[name].strip()) >= _SHORTEST_KEY]
        # Other arguments make another set-up. They may hold a key, so only their hash is stored.
        digest = hashlib.sha256(json.dumps(provider.command).encode()).hexdigest()
        facts = Facts(model=replace(configured_model(provider), digest=digest), hosted=False, tools=True)
        super().__init__(provider, facts, place=f"the program {os.path.basename(program)}", is_here=True)

    def chat(self, request: Request) -> Reply:
        with tempfile.TemporaryDirectory(prefix="merlin-agent-", ignore_cleanup_errors=True) as temporary:
            folder, prompt, reply, log = (Path(temporary, name) for name in ("workspace", "prompt", "reply", "log"))
            folder.mkdir()
            write_tree(request.workspace.files if request.workspace else {}, folder)
            prompt.write_bytes(_as_one_prompt(request.messages).encode(errors="replace"))
            seconds = self._run(folder, prompt, reply, log)
            if len(text := self._text(reply).strip()) > MAX_REPLY_CHARS:
                raise RequestError(f"the reply is longer than the limit of {MAX_REPLY_CHARS:,} characters")
            if request.workspace:
                request.workspace.files = self._left_in(folder, request.workspace.files)
        return Reply(message=read_reply(Message(role="assistant", content=text)), latency_ms=1000 * seconds)

    def _run(self, folder: Path, prompt: Path, reply: Path, log: Path) -> float:
        """The seconds that the agent took. Nothing that it started is left running."""
        outputs, timeout_s = (reply, log), self.provider.timeout_s
        for path in outputs:
            path.touch()
        deadline = time.monotonic() + timeout_s
        with subprocess.Popen(
            [sys.executable, "-IS", Path(__file__).with_name("keeper.py"), prompt, *outputs, *self._command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            cwd=folder,
            env=os.environ | {"PWD": str(folder)},
            start_new_session=True,
        ) as keeper:
            while keeper.poll() is None and time.monotonic() < deadline and not _is_too_much(outputs):
                with contextlib.suppress(subprocess.TimeoutExpired):
                    keeper.wait(_WATCH_INTERVAL_S)
            was_stopped = keeper.poll() is None
            report = keeper.communicate()[0].decode(errors="replace").strip().rpartition("\n")[2]
        if keeper.returncode:
            raise RequestError(f"the command could not be run: {report}")
        status, seconds = int(report.split()[0]), float(report.split()[1])
        if _is_too_much(outputs):
            raise RequestError(f"the command printed more than the limit of {MAX_OUTPUT_BYTES // limits.MIB} MiB")
        if status == 0:
            return seconds
        ends = (self._text(path).strip()[-_END_OF_OUTPUT_CHARS:] for path in outputs)
        said = f"its output ends: {end}" if (end := "\n".join(filter(None, ends))) else "it printed nothing"
        if was_stopped:
            late = TimedOutError(f"the command was stopped after {timeout_s:g} s, its timeout_s; {said}")
            late.latency_ms = 1000 * max(seconds, timeout_s)
            raise late
        how = f"with status {status}" if status > 0 else f"by a signal ({signal.strsignal(-status)})"
        raise RequestError(f"the command ended {how}; {said}")

    def _left_in(self, folder: Path, before: Tree) -> Tree:
        try:
            most = {"max_bytes": limits.COMMAND_DISK_BYTES, "max_files": limits.COMMAND_FILES}
            files = read_tree(folder, **most, only_sources=True).files
        except TooLargeError as error:
            raise RequestError(f"the command left {error} in the workspace") from error
        except OSError as error:
            raise RequestError(f"the workspace cannot be read after the command: {error.strerror}") from error
        changed = {path: file for path, file in files.items() if not file.is_like(before.get(path))}
        return {**files, **{path: file._replace(data=self._masked(file.data)) for path, file in changed.items()}}

    def _text(self, path: Path) -> str:
        return self._masked(path.read_bytes()).decode("utf-8-sig", "replace")

    def _masked(self, data: bytes) -> bytes:
        for key in self._keys:
            data = data.replace(os.fsencode(key), b"[key]")
        return data


def _is_too_much(outputs: Sequence[Path]) -> bool:
    return sum(path.stat().st_size for path in outputs) > MAX_OUTPUT_BYTES


def _as_one_prompt(messages: Sequence[Message]) -> str:
    """The agent starts afresh in each turn, so a later turn brings the conversation with it."""
    if all(message.role != "assistant" for message in messages):
        return "\n\n".join(message.content for message in messages)
    return "\n\n".join(f"{message.role.capitalize()}: {message.content}" for message in messages)


class _Command(Kind):
    @contextlib.contextmanager
    def connect(self, provider: Provider, root: Path, *, pull: bool) -> Iterator[Agent]:
        yield Agent(provider, root)

    def settings(self, provider: Provider, facts: Facts | None) -> Settings:
        """The agent chooses its own seed, temperature and limit on tokens."""
        usual = super().settings(provider, facts)
        return replace(usual, seed=None, learns_thinking=False, refused=("temperature", "max_tokens"))


KIND = _Command()
