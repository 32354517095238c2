"""Progress on standard error: a bar on a terminal, and a line now and then in a log."""

import contextlib
import sys
import time
from collections.abc import Iterator

from merlin_site.text import units
from merlin_site.text.escaping import one_line
from merlin_site.text.terminal import note

_LOG_EVERY_S = 10


class Bar:
    """Writes a line now and then, as suits a log."""

    def __init__(self, title: str, in_bytes: bool) -> None:
        self._title, self._in_bytes = title, in_bytes
        self._started = time.monotonic()
        self._logged = -float(_LOG_EVERY_S)

    def update(self, done: int, total: int, doing: str = "") -> None:
        elapsed = time.monotonic() - self._started
        if done and elapsed - self._logged >= _LOG_EVERY_S:
            self._logged = elapsed
            note(f"{doing or self._title}: {self.status(done, total)}")

    def status(self, done: int, total: int) -> str:
        count = f"{units.size(done)} of {units.size(total)}" if self._in_bytes else f"{done}/{total}"
        if not 0 < done < total:
            return count
        left_s = (time.monotonic() - self._started) * (total - done) / done
        left = units.duration(left_s * 1000) if left_s > 120 else f"{left_s:.0f} s"
        return f"{count}, about {left} left"


class _Live(Bar):
    def __init__(self, title: str, in_bytes: bool) -> None:
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

        super().__init__(title, in_bytes)
        doing, status = (TextColumn(text, markup=False) for text in ("{task.description}", "{task.fields[status]}"))
        # Drawing holds the interpreter, so it is done seldom: requests are being timed meanwhile.
        self.display = Progress(
            doing,
            BarColumn(),
            TimeElapsedColumn(),
            status,
            console=Console(stderr=True),
            transient=True,
            refresh_per_second=2,
            redirect_stdout=False,
        )
        self._task = self.display.add_task(one_line(title), total=None, status="")

    def update(self, done: int, total: int, doing: str = "") -> None:
        description, status = one_line(doing or self._title), self.status(done, total)
        self.display.update(self._task, completed=done, total=total, description=description, status=status)


@contextlib.contextmanager
def progress_bar(title: str, *, in_bytes: bool = False) -> Iterator[Bar]:
    if not sys.stderr.isatty():
        yield Bar(title, in_bytes)
        return
    bar = _Live(title, in_bytes)
    bar.display.start()
    try:
        yield bar
    finally:
        with contextlib.suppress(OSError):  # The terminal was closed.
            bar.display.stop()
