import pytest

from tests.release.record import lay_out


@pytest.fixture
def released(project, server):
    """A project whose results the release wrote. `record.record_archive` shows what each model answered."""
    lay_out(project, server)
    return project
