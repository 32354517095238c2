"""Two merlins that fill the same trial."""

import threading

import pytest

from tests.sums import adder, lay_out_trial

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_trial_that_is_resumed_while_it_runs_asks_nothing_twice(project, server, is_killed):
    working, release = adder(old=0, new=1), threading.Event()
    lay_out_trial(project, server, lambda asked: (len(server.chats) < 5 or release.wait()) and working(asked))
    with project.start("trial", "new") as first:
        server.wait_for_chats(5)
        with project.start("trial", "new", "--resume") as second:
            waited = any("Waiting for another merlin" in line for line in second.stderr)
            if is_killed:
                first.kill()
            release.set()
            said = second.communicate()[0]
        first.communicate()
    assert waited
    assert "merlin roster --adopt scout new" in said
    assert len(server.chats) == (26 if is_killed else 25)  # The request in flight is lost with its merlin.
