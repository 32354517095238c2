import os
import signal
import time
from pathlib import Path

import pytest

from merlin_site.sandbox import run_python

pytestmark = pytest.mark.slow

CHUNK = "b'x' * 2**23"
HOGS = {
    "a loop": ("while True: pass", 0.2, "0.2 s of CPU time"),
    "one long call": ("pow(7, 10**9)", 0.2, "0.2 s of CPU time"),
    "a loop that stops the timer": ("import signal\nsignal.setitimer(2, 0)\nwhile True: pass", 0.1, "of CPU time"),
    "sleep": ("import time; time.sleep(3600)", 0.1, "sleeping or waiting"),
    "a huge list": ("[0] * 10**10", 10, "1,024 MiB of memory"),
    "a growing list": ("kept = []\nwhile True: kept.append(bytes(2**26))", 10, "1,024 MiB of memory"),
    "output": ("while True: print('x' * 9999)", 10, "8 MiB of output"),
    "large files": (f"for n in range(60): open(str(n), 'wb').write({CHUNK})", 10, "to disk"),
    "deleted files": (
        f"import tempfile, time\nkept = [tempfile.TemporaryFile() for _ in range(20)]\n"
        f"for file in kept: file.write({CHUNK})\ntime.sleep(5)",
        10,
        "to disk",
    ),
    "many files": ("for n in range(20000): open(str(n), 'w')", 10, "1,000 files"),
    "deep folders": ("import os\nfor _ in range(3000): os.mkdir('d'); os.chdir('d')", 10, "to disk"),
    "threads": (
        "import threading, time\nthreading.stack_size(2**16)\n"
        "for _ in range(300): threading.Thread(target=time.sleep, args=[60]).start()\ntime.sleep(60)",
        10,
        "200 threads",
    ),
}
WAITING = "import os, time; open('ready', 'w').write(str(os.getpid())); time.sleep(600)"


@pytest.mark.parametrize("hog", HOGS)
def test_a_hog_is_stopped_named_and_cleared_away(account, hog):
    source, cpu_s, reason = HOGS[hog]
    outcome = account.confined(source, cpu_s=cpu_s)
    assert outcome.ending == "limit", outcome[:2]
    assert reason in outcome.detail
    assert list(account.scratch.iterdir()) == []


@pytest.mark.parametrize(
    ("source", "error"),
    [
        ("open('a', 'wb').write(bytes(2**25))", "File too large"),
        ("import mmap; mmap.mmap(-1, 2**20)", "PermissionError"),
        ("import resource; resource.setrlimit(resource.RLIMIT_AS, (-1, -1))", "not allowed"),
        ("import os; os.setpriority(os.PRIO_PROCESS, 0, 0)", "PermissionError"),
    ],
)
def test_the_limits_cannot_be_lifted_or_bypassed(account, source, error):
    assert error in account.confined(source).detail


def test_right_code_finishes_on_a_busy_machine(me):
    """Beside a process of higher priority on one core, it takes several times its limit by the clock."""
    one_core = f"import os; os.sched_setaffinity(0, [{max(os.sched_getaffinity(0))}])"
    work = "import time\nend = time.process_time() + 0.15\nwhile time.process_time() < end: pass"
    with me.start(f"{one_core}\nwhile True: pass") as rival:
        try:
            assert me.confined(work, cpu_s=0.25, before=one_core).ending == "finished"
        finally:
            rival.kill()


@pytest.mark.parametrize(
    ("source", "ending", "detail"),
    [
        ("import sys; sys.exit(0)", "raised", "SystemExit: 0"),
        ("import os; print('finished '); os._exit(0)", "exited", "0"),
        ("import ctypes; ctypes.string_at(0)", "crashed", "Segmentation fault"),
        ("import threading, time; threading.Thread(target=time.sleep, args=[3600]).start()", "finished", ""),
    ],
)
def test_only_reaching_the_end_counts_as_finishing(source, ending, detail):
    assert run_python(source)[:2] == (ending, detail)


def eventually(condition):
    deadline = time.monotonic() + 120
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return value


def child_of(account):
    return int(eventually(lambda: "".join(path.read_text() for path in account.scratch.glob("*/ready"))))


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].startswith("Z")
    except OSError:
        return True


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT], ids=["killed", "Ctrl-C"])
def test_the_child_dies_with_its_parent(account, stop):
    with account.start_confined(WAITING, cpu_s=600) as parent:
        child = child_of(account)
        assert not has_ended(child)
        parent.send_signal(stop)
    assert eventually(lambda: has_ended(child))


def test_the_child_runs_at_low_priority_and_being_killed_is_not_its_fault(me):
    with me.start_confined(WAITING) as parent:
        child = child_of(me)
        wanted = min(os.getpriority(os.PRIO_PROCESS, 0) + 10, 19)
        assert eventually(lambda: os.getpriority(os.PRIO_PROCESS, child) == wanted)
        os.kill(child, signal.SIGKILL)
        assert '"interrupted"' in parent.communicate()[0]
