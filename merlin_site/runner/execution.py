"""Runs jobs side by side until they are done or told to stop, and leaves the archive whole either way."""

import contextlib
import signal
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from itertools import pairwise

from merlin_site.runner.job import Job, Shared

# A thread whose reply has come waits this long, at most, for one that is busy. Python's 5 ms would show in timings.
_SWITCH_S = 0.001


def execute(jobs: Sequence[Job], shared: Shared, deadline: float | None) -> bool:
    """False if `deadline`, a reading of `time.monotonic`, came first."""
    lanes: dict[str, list[Job]] = {}
    for job in jobs:
        lanes.setdefault(job.lane, []).append(job)
    threads = [threading.Thread(target=shared.guard, args=(_in_turn, lane), daemon=True) for lane in lanes.values()]
    sys.setswitchinterval(_SWITCH_S)
    with contextlib.ExitStack() as stack:
        for job in jobs:
            stack.callback(job.close)
        stack.callback(shared.stop.set)
        for thread in threads:
            thread.start()
        for thread in threads:
            while thread.is_alive() and not shared.stop.is_set():
                if deadline is not None and time.monotonic() >= deadline:
                    return False
                thread.join(0.05)
    if shared.failures:
        raise shared.failures[0]
    return True


def _in_turn(lane: list[Job]) -> None:
    """In their order, except that a job moves up to follow one whose load of the model it can share."""
    order = sorted(lane, key=lambda job: [job.shares_load_with(other) for other in lane].index(True))
    for job, following in pairwise(order):
        job.heir = following if job.shares_load_with(following) else None
    for job in order:
        job.run()


@contextlib.contextmanager
def stoppable() -> Iterator[None]:
    """SIGTERM and a closed terminal stop a run as Ctrl-C does, except under nohup."""
    signals = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    ours = [number for number in signals if signal.getsignal(number) == signal.SIG_DFL]
    for number in ours:
        signal.signal(number, signal.default_int_handler)
    try:
        yield
    finally:
        for number in ours:
            signal.signal(number, signal.SIG_DFL)
