import pytest

from tests.projects import Project
from tests.release.record import lay_out

collect_ignore = ["team"]  # Its test_calc.py belongs to a task.


@pytest.fixture
def released(project, server):
    """A project whose results 658e835 wrote. `record.first_run` shows what each model answered."""
    return lay_out(project, server)


@pytest.fixture
def team(tmp_path, server):
    """A project whose results 9bee8fd wrote. `record.team_run` shows what each model answered."""
    server.models |= {name: {"digest": name[0] * 64} for name in ("old", "new", "judge")}
    return lay_out(Project(tmp_path / "team"), server, "team")
