"""Hiding holds for root as for an ordinary user."""

import pytest

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("bubblewrap")]

DRIVER = """
import subprocess
from pathlib import Path
from merlin_site.sandbox import hiding

here = Path.cwd()
(here / "suites").mkdir()
for name in ("suites/key", "answer", "notes"):
    (here / name).write_text(name + " ")
line = hiding.arguments([here / "suites", here / "answer", here / "absent"], here, kept=[])
subprocess.run([*line, "sh", "-c", "cat suites/key answer notes 2>/dev/null; echo new >left; cat left"], check=True)
"""


def test_only_what_is_named_is_hidden(account):
    assert account.unconfined(DRIVER) == "notes new\n"
    assert not (account.folder / "absent").exists()
