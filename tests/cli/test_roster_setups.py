"""The roster's advice rests only on the set-ups that its providers have today."""

import pytest

from tests.quizzes import lay_out
from tests.servers import complaint


def set_up(project, server, changed=None, **keys):
    providers = [server.provider(name, retries=0, **(keys if name == changed else {})) for name in ("old", "new")]
    lay_out(project, *providers, '[merlin.roster.chat]\nprovider = "old"\nsuites = ["quiz"]\n', suite=10)


@pytest.mark.parametrize(("winner", "changed"), [("new", "new"), ("new", "old"), ("old", "old")])
def test_answers_from_an_earlier_set_up_decide_nothing(project, server, winner, changed):
    server.models, server.answer = {"old": {}, "new": {}}, lambda asked: "ok" if asked.model == winner else "no"
    set_up(project, server)
    project.run("bench")
    assert ("Swap old for new" if winner == "new" else "Keep old") in project.run("roster", "chat").stdout
    set_up(project, server, changed, options={"temperature": 0.9})
    assert "Too few tests to tell" in project.run("roster", "chat").stdout
    server.answer = lambda asked: complaint(500, "broke") if asked.prompt == "q1" else "no"
    project.run("bench", "-p", changed, status=1)
    advice = " ".join(project.run("roster", "chat").stdout.split())
    assert "Too few tests to tell" in advice
    assert f"{changed}'s options changed" in advice
    assert "--adopt" not in advice
