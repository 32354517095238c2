"""A whole agent as a provider: the user's own program, run in a copy of the workspace with the suites hidden."""

import contextlib
import functools
import hashlib
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from merlin_site.chat.messages import Message
from merlin_site.chat.replies import read_reply
from merlin_site.config.loading import load_config
from merlin_site.config.secret_masking import Secrets
from merlin_site.config.settings import Config, Provider
from merlin_site.providers.answer_keys import answer_keys
from merlin_site.providers.faults import NoImagesError, NoToolsError, RequestError, TimedOutError, UnavailableError
from merlin_site.providers.kind import Connection, Facts, Kind, Reply
from merlin_site.providers.probe import configured_model
from merlin_site.providers.protocol import MAX_REPLY_CHARS, Request
from merlin_site.results.records import Settings, now
from merlin_site.sandbox import hiding, limits
from merlin_site.suites.workspace import all_text
from merlin_site.system.files import shown, slug, state_dir
from merlin_site.system.trees import TooLargeError, Tree, read_tree, write_tree

MAX_OUTPUT_BYTES = 32 * limits.MIB
_WATCH_INTERVAL_S = 0.1
_LOGGED_CHARS = 20_000
_HOST = Path(__file__).with_name("agent_host.py")


class Agent(Connection):
    """Each answer gets a folder inside `scratch`, and cannot see those of the others."""

    has_own_tools = True

    def __init__(self, provider: Provider, config: Config, scratch: Path) -> None:
        program, *arguments = (word.replace("{project}", str(config.root)) for word in provider.command)
        program = os.path.expanduser(program)
        if not (found := shutil.which(config.root / program if os.sep in program else program)):
            raise UnavailableError(f'there is no program "{program}" to run; install it, or mend "command"')
        if provider.api_key_env and not os.environ.get(provider.api_key_env):
            raise UnavailableError(f"{provider.api_key_env} is not set; set it to the key that the agent needs")
        self._command = [os.path.abspath(found), *arguments]
        self._scratch, self._hidden = scratch, {scratch, *answer_keys(config)}
        for word in filter(os.path.isabs, self._command):
            if any(map(Path(word).resolve().is_relative_to, self._hidden)):
                raise UnavailableError(f"{shown(Path(word))} is hidden from the agent, with the suites; move it")
        self._secrets = Secrets((p.api_key_env for p in (provider, *config.providers.values())), config.root)
        # Other arguments make another set-up. They may hold a key, so only their hash is stored.
        digest = hashlib.sha256(json.dumps(provider.command).encode()).hexdigest()
        facts = Facts(model=replace(configured_model(provider), digest=digest), hosted=False, tools=True)
        super().__init__(provider, facts, place=f"the program {os.path.basename(program)}", is_here=True)

    def chat(self, request: Request) -> Reply:
        if request.has_images:
            raise NoImagesError("an agent is given only text")
        if any(message.tool_calls for message in request.messages):
            raise NoToolsError("the test's messages hold tool calls, and an agent uses only its own tools")
        asked, files = _as_one_prompt(request.messages), request.workspace.files if request.workspace else {}
        masked = functools.partial(self._secrets.out_of_answer, given=asked + all_text(files))
        with tempfile.TemporaryDirectory(dir=self._scratch, ignore_cleanup_errors=True) as temporary:
            folder, prompt, reply, log = (Path(temporary, name) for name in ("workspace", "prompt", "reply", "log"))
            folder.mkdir()
            write_tree(files, folder)
            prompt.write_bytes(asked.encode(errors="replace"))
            seconds = self._run(folder, prompt, reply, log)
            if len(text := _text(reply)) > MAX_REPLY_CHARS:
                raise RequestError(f"the reply is longer than the limit of {MAX_REPLY_CHARS:,} characters")
            if request.workspace:
                request.workspace.files = _masked_changes(files, _left_in(folder), masked)
        return Reply(message=read_reply(Message(role="assistant", content=masked(text))), latency_ms=1000 * seconds)

    def _run(self, folder: Path, prompt: Path, reply: Path, log: Path) -> float:
        """The seconds that the agent took. Nothing that it started is left running."""
        outputs, timeout_s = (reply, log), self.provider.timeout_s
        for path in outputs:
            path.touch()
        # Where nothing can be hidden, the runner asks an agent only with --unsafe-exec.
        hider = [] if hiding.unavailable_reason() else hiding.arguments(self._hidden, folder, kept=[folder.parent])
        deadline = time.monotonic() + timeout_s
        with subprocess.Popen(
            [*hider, sys.executable, "-IS", _HOST, prompt, *outputs, *self._command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            cwd=folder,
            env=os.environ | {"PWD": str(folder)},
            start_new_session=True,
        ) as host:
            while host.poll() is None and time.monotonic() < deadline and not _is_too_much(outputs):
                with contextlib.suppress(subprocess.TimeoutExpired):
                    host.wait(_WATCH_INTERVAL_S)
            was_stopped = host.poll() is None
            report = host.communicate()[0].decode(errors="replace").strip().rpartition("\n")[2]
        if host.returncode:
            raise RequestError(f"the command could not be run: {report}")
        status, seconds = int(report.split()[0]), float(report.split()[1])
        if _is_too_much(outputs):
            raise RequestError(f"the command printed more than the limit of {MAX_OUTPUT_BYTES // limits.MIB} MiB")
        if status == 0:
            return seconds
        if was_stopped:
            late = TimedOutError(self._logged(f"the command was stopped after {timeout_s:g} s, its timeout_s", outputs))
            late.latency_ms = 1000 * max(seconds, timeout_s)
            raise late
        how = f"with status {status}" if status > 0 else f"by a signal ({signal.strsignal(-status)})"
        raise RequestError(self._logged(f"the command ended {how}", outputs))

    def _logged(self, ending: str, outputs: Sequence[Path]) -> str:
        """The error to store. What a program prints as it dies can hold anything, so that stays on this machine."""
        ends = [self._secrets.out_of_answer(_text(path))[-_LOGGED_CHARS:] for path in outputs]
        if not any(ends):
            return f"{ending}; it printed nothing"
        log = state_dir() / "logs" / f"{slug(self.provider.model)}.log"
        log.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with log.open("a", encoding="utf-8") as file:
            file.write("\n".join([f"--- {now():%Y-%m-%d %H:%M:%S} UTC: {ending}", *filter(None, ends), ""]))
        return f"{ending}; its output is in {log}"


def _left_in(folder: Path) -> Tree:
    try:
        most = {"max_bytes": limits.COMMAND_DISK_BYTES, "max_files": limits.COMMAND_FILES}
        return read_tree(folder, **most, only_sources=True).files
    except TooLargeError as error:
        raise RequestError(f"the command left {error} in the workspace") from error
    except OSError as error:
        raise RequestError(f"the workspace cannot be read after the command: {error.strerror}") from error


def _masked_changes(before: Tree, after: Tree, masked: Callable[[str], str]) -> Tree:
    """Binary files are not stored, so only their names are masked."""
    files = {}
    for path, file in after.items():
        is_new_text = file.text is not None and not file.is_like(before.get(path))
        name = path if path in before else masked(path)
        files[name] = file._replace(data=masked(file.data.decode()).encode()) if is_new_text else file
    return files


def _text(path: Path) -> str:
    return path.read_bytes().decode("utf-8-sig", "replace").strip()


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
        with tempfile.TemporaryDirectory(prefix="merlin-agent-", ignore_cleanup_errors=True) as scratch:
            yield Agent(provider, load_config(root), Path(scratch).resolve())

    def settings(self, provider: Provider, facts: Facts | None) -> Settings:
        """The agent chooses its own seed, temperature and limit on tokens."""
        usual = super().settings(provider, facts)
        return replace(usual, seed=None, learns_thinking=False, refused=("temperature", "max_tokens"))


KIND = _Command()
