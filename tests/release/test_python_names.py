"""A program written against the latest release's Python names keeps working."""

import sys
from pathlib import Path

import pytest

from tests.release.names import broken

RELEASED = Path(__file__).with_name("python_names.txt").read_text().splitlines()

LATER_VERSION = """
from json import loads as moved
def grown(a, b=0, c=0, *, d=0): ...
def demanding(a, b): ...
def swapped(b, a): ...
def renamed(z): ...
def by_keyword(a, *, b): ...
class Base:
    def __init__(self, size): self.size = size
    def inherited(self, a): ...
class Record(Base):
    @property
    def derived(self): ...
    def called(self): ...
"""


def test_every_released_name_is_where_it_was_and_takes_the_old_calls():
    assert len(RELEASED) > 1000
    faults = [f"{line}: {why}" for line in RELEASED if (why := broken(line))]
    if faults:
        pytest.fail("\n".join(faults), pytrace=False)


def test_the_check_tells_a_break_from_a_harmless_change(tmp_path, monkeypatch):
    (tmp_path / "later_version.py").write_text(LATER_VERSION)
    monkeypatch.syspath_prepend(tmp_path)
    harmless = ["moved(s)", "grown(a, b)", "Record(size)", "Record.size", "Record.inherited(a)", "Record.derived"]
    breaks = ["gone", "Gone.size", "Record.gone", "Record()", "Record.derived()", "Record.called", "demanding(a)"]
    breaks += ["demanding(a, b=...)", "swapped(a, b)", "renamed(a)", "by_keyword(a, b)", "grown(a, **more)"]
    assert [name for name in harmless + breaks if broken(f"later_version:{name}")] == breaks
    assert broken("merlin_site.no_such_module")
    del sys.modules["later_version"]
