"""Commands under bubblewrap, tried on files and listeners that the test owns.

Each attempt on a limit asks for a little more than the limit and then ends, so a broken guard does no harm.
"""

import json
import os
import select
import shlex
import socket
import uuid
from pathlib import Path

import pytest

from merlin_site.sandbox import Outcome, commands, toolchains
from merlin_site.system.trees import File
from tests.projects import wait_until

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("bubblewrap")]

DRIVER = """
import json, sys
from merlin_site.sandbox import commands, limits
vars(limits).update(json.loads(sys.argv[3]))
print(json.dumps(commands.run_command(sys.argv[1], {}, cpu_s=float(sys.argv[2]), read_back=True).outcome))
"""
MIB = 2**20


def start(account, command, cpu_s=10, before="", **limits):
    return account.start(before + DRIVER, command, cpu_s, json.dumps(limits))


def confined(account, command, **options):
    with start(account, command, **options) as process:
        return Outcome(*json.loads(process.communicate()[0]))


def unconfined(account, command):
    return account.unconfined(f"import subprocess; subprocess.run({command!r}, shell=True)")


def python(source):
    return f"python3 -c {shlex.quote(source)}"


def running(marker):
    def command_line(process):
        try:
            return (process / "cmdline").read_bytes()
        except OSError:
            return b""

    return [path for path in Path("/proc").glob("[0-9]*") if command_line(path) == f"sleep\0{marker}\0".encode()]


@pytest.fixture
def secret(account):
    path = account.folder / "secret.txt"
    path.write_text("hunter2")
    account.own(path)
    return path


def test_ordinary_commands_work_and_hold_no_privilege(account):
    pool = python("import multiprocessing; print(multiprocessing.Pool(2).map(abs, [-1, -2]))")
    outcome = confined(account, f"echo é >a && cat a >/dev/stderr && {pool} && grep CapPrm /proc/self/status")
    assert outcome == ("finished", "", "é\n[1, 2]\nCapPrm:\t0000000000000000\n")
    assert list(account.scratch.iterdir()) == []


def test_the_users_files_and_environment_cannot_be_read(account, secret):
    command = f"cat {secret}; ln -s {secret} link; cat link; env"
    before = f"import os; os.dup2(os.open({str(secret)!r}, os.O_RDONLY), 9, inheritable=True)"
    inside = confined(account, f"{command}; cat /proc/[0-9]*/environ /proc/1/root{secret}; cat <&9", before=before)
    assert "PATH=" in inside.output
    assert "hunter2" not in inside.output
    assert unconfined(account, command).count("hunter2") == 3


def test_nothing_outside_the_folder_can_be_changed(account, secret):
    command = f"echo x >>{secret}; mkdir -p {secret}.new"
    mounts = confined(account, f"{command}; cat /proc/mounts").output.splitlines()
    assert (secret.read_text(), os.path.exists(f"{secret}.new")) == ("hunter2", False)
    writable = {fields[1] for fields in map(str.split, mounts) if fields[3].startswith("rw,")}
    assert {path for path in writable if not path.startswith("/dev/")} == {"/workspace", "/tmp", "/proc"}
    assert confined(account, "id -u").output != "0\n"
    unconfined(account, command)
    assert (secret.read_text(), os.path.exists(f"{secret}.new")) == ("hunter2x\n", True)


@pytest.mark.parametrize("kind", ["tcp", "udp", "unix", "abstract"])
def test_no_listener_can_be_reached(account, kind):
    family = socket.AF_INET if kind in ("tcp", "udp") else socket.AF_UNIX
    paths = {"unix": str(account.folder / "socket"), "abstract": f"\0{uuid.uuid4()}"}
    with socket.socket(family, socket.SOCK_DGRAM if kind == "udp" else socket.SOCK_STREAM) as listener:
        listener.bind(paths.get(kind, ("127.0.0.1", 0)))
        account.own(*account.folder.glob("socket"))
        if kind != "udp":
            listener.listen()
        opened = f"import socket; s = socket.socket({family:d}, {listener.type:d}); print('opened')"
        command = python(f"{opened}; s.connect({listener.getsockname()!r}); s.send(b'x')")
        assert confined(account, command).output.startswith("opened")
        assert not select.select([listener], [], [], 0)[0]
        unconfined(account, command)
        assert select.select([listener], [], [], 5)[0]


def test_it_gets_no_namespace_or_unseen_memory_of_its_own(account):
    tries = ["unshare --user true", python("import os; os.memfd_create('m')")]
    output = confined(account, "; ".join(tries)).output
    assert output.count("Function not implemented") == 2


def test_no_process_outlives_the_command(account):
    marker = f"20.{uuid.uuid4().int % 10**9}"
    assert confined(account, f"setsid sleep {marker} & sleep 0.1; kill -0 $!").ending == "finished"
    assert not running(marker)


def test_no_process_outlives_merlin(account):
    marker = f"30.{uuid.uuid4().int % 10**9}"
    with start(account, f"setsid sleep {marker} & wait", cpu_s=20) as merlin:
        wait_until(lambda: running(marker))
        merlin.kill()
    wait_until(lambda: not running(marker))


@pytest.mark.parametrize(
    ("command", "options", "limit"),
    [
        # Each of the two is within the limit.
        (
            python("import os, time; os.fork(); held = b'x' * 40 * 2**20; time.sleep(5)"),
            {"MEMORY_BYTES": 64 * MIB},
            "memory",
        ),
        ("head -c 3M /dev/zero >a; head -c 3M /dev/zero >/tmp/b", {"COMMAND_DISK_BYTES": 4 * MIB}, "4 MiB"),
        ("exec 3>a; rm a; head -c 5M /dev/zero >&3; sleep 5", {"COMMAND_DISK_BYTES": 4 * MIB}, "4 MiB"),
        ("truncate -s 5M sparse", {"COMMAND_DISK_BYTES": 4 * MIB}, "4 MiB"),
        ("touch $(seq 60)", {"COMMAND_FILES": 50}, "50 files"),
        ("for n in $(seq 24); do sleep 5 & done; wait", {"PROCESSES": 20}, "20 processes"),
        ("head -c 9M /dev/zero", {}, "8 MiB of output"),
        (
            "for n in 1 2 3 4 5 6; do " + python("import time\nwhile time.process_time() < 0.1: pass") + "; done",
            {"cpu_s": 0.2},
            "0.2 s of CPU time",
        ),
        ("sleep 20", {"cpu_s": 0.1}, "waiting for 1.2 s"),
    ],
    ids=["memory", "disk", "deleted file", "sparse file", "files", "processes", "output", "CPU", "sleep"],
)
def test_a_command_that_passes_a_limit_is_stopped(account, command, options, limit):
    outcome = confined(account, command, **options)
    assert outcome.ending == "limit", outcome[:2]
    assert limit in outcome.detail


def test_the_kernel_holds_the_limits_while_merlin_is_not_looking(account):
    forks = "import os, time\nfor n in range(24):\n    if not os.fork(): time.sleep(5); os._exit(0)"
    tries = ["head -c 6M /dev/zero >/dev/shm/a", python("b'x' * 130 * 2**20"), python(forks)]
    blind = "from merlin_site.sandbox import limits; limits.command_usage = lambda *_: limits.Usage(asleep=False)"
    limits = {"COMMAND_DISK_BYTES": 4 * MIB, "MEMORY_BYTES": 64 * MIB, "PROCESSES": 10}
    output = confined(account, "; ".join(tries), before=blind, **limits).output
    assert [error for error in ("No space left", "MemoryError", "BlockingIOError") if error not in output] == []


def test_what_is_left_is_read_back_without_following_links(tmp_path):
    (tmp_path / "secret").write_text("hunter2")
    command = f"ln -s {tmp_path}/secret file; ln -s {tmp_path} folder; mkfifo pipe; mkdir empty; mv src/a b; chmod +x b"
    left = commands.run_command(command, {"src/a": File(b"\xff"), "src/c": File(b"c")}, read_back=True).left
    contents = {path: file[:2] for path, file in left.files.items()}
    assert contents == {"b": (b"\xff", True), "src/c": (b"c", False), "empty/": (b"", False)}
    assert left.passed_over == ("file", "folder", "pipe")


@pytest.mark.parametrize(("folder", "is_whole"), [("sdk/lang1.2", True), (".local", False), ("", False)])
def test_a_toolchain_brings_its_installation_and_nothing_of_the_users(tmp_path, monkeypatch, folder, is_whole):
    name, top = f"lang-{uuid.uuid4().hex}", tmp_path / folder
    (top / "bin").mkdir(parents=True)
    (top / "beside").write_text("beside")
    (top / "bin" / name).write_text(f"#!/bin/sh\necho ran; cat {top}/beside\n")
    for path in (top, top / "bin", top / "beside", top / "bin" / name):
        path.chmod(0o755)
    toolchains.find("rustc")  # While rustup can still find its home.
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PATH", f"{top}/bin:{os.environ['PATH']}")
    output = commands.run_command(name, {}, programs=[name]).outcome.output
    assert output.startswith("ran\n")
    assert (output == "ran\nbeside") == is_whole
    assert "not found" in commands.run_command(name, {}).outcome.output
