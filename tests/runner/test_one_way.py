"""`bench`, `trial` and `speed` meet a changed model and an early Ctrl-C in the same way."""

import signal

import pytest

from tests.sums import adder, lay_out_trial

pytestmark = pytest.mark.slow
COMMANDS = {"bench": ("-p", "new"), "trial": ("new",), "speed": ("-p", "new", "--context", "1k")}


def interrupt(project, server, command, *, after):
    """Ctrl-C comes once `after` requests have been answered."""

    def answer(asked):
        if len(server.chats) > after:
            server.closing.wait()
        return "Answer: 1"

    lay_out_trial(project, server, answer)
    with project.start(command, *COMMANDS[command]) as process:
        server.wait_for_chats(after + 1)
        process.send_signal(signal.SIGINT)
        stderr = process.communicate()[1]
    assert (process.returncode, server.resident) == (130, set())
    return stderr


@pytest.mark.parametrize("command", COMMANDS)
def test_a_run_that_is_stopped_before_its_first_answer_leaves_nothing(project, server, command):
    assert "--resume" not in interrupt(project, server, command, after=0)
    assert not (project.root / "results").exists()


@pytest.mark.parametrize("command", COMMANDS)
def test_a_model_that_changed_before_a_resume_is_skipped(project, server, command):
    assert "--resume" in interrupt(project, server, command, after=3)
    server.answer, server.models["new"], server.chats = adder(old=0, new=1), {"digest": "e" * 64}, []
    stderr = project.run(command, "--resume", status=1).stderr
    assert "Skipped new: its set-up has changed since the run was planned (" in stderr
    assert "leave out --resume to start a new run" in stderr
    assert server.chats == []
