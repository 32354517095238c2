"""A new kind of provider, and a run that is filled batch by batch."""

import contextlib
import sys
import types

import pytest
from msgspec.structs import replace

from merlin_site.chat.messages import Message
from merlin_site.config.loading import load_config
from merlin_site.config.settings import Provider
from merlin_site.providers.kind import Connection, Facts, Kind, Reply
from merlin_site.providers.probe import configured_model
from merlin_site.runner import planning
from merlin_site.runner.benchmark import Request, run_benchmark
from merlin_site.runner.job import Job, do_jobs
from merlin_site.runner.planning import make_plan
from merlin_site.runner.run import Run
from merlin_site.runner.selection import Selectors, selection_for
from merlin_site.runner.session import Options, Session
from tests.quizzes import lay_out, prompts, quiz


class Echoing(Connection):
    def chat(self, request):
        return Reply(message=Message(role="assistant", content=request.messages[-1].content), latency_ms=1)


class Echo(Kind):
    def connect(self, provider, root, *, pull):
        facts = Facts(model=configured_model(provider), hosted=False)
        return contextlib.nullcontext(Echoing(provider, facts, place=str(root), is_here=True))


def test_a_provider_needs_no_server(project, monkeypatch):
    monkeypatch.setitem(sys.modules, "merlin_site.providers.echo", types.SimpleNamespace(KIND=Echo()))
    lay_out(project, suite=quiz(2, wanted="q2"))
    run_benchmark(replace(load_config(project.root), providers={"e": Provider(type="echo", model="e")}), Request())
    assert [row["status"] for row in project.rows()] == ["fail", "pass"]


def test_one_session_swaps_among_three_models_and_asks_nothing_twice(project, server):
    server.models = {"a": {}, "b": {}, "c": {}}
    lay_out(project, *map(server.provider, server.models), suite=4)
    config = load_config(project.root)
    selection = selection_for(config, Selectors())
    with Session(config, Options()) as session:
        session.connect(selection.providers)
        run = Run(session, make_plan(session, Selectors(), selection), is_new=True)
        with run.filling("merlin bench --resume"):
            for name, numbers in [("a", (3, 1)), ("b", (3,)), ("c", (4,)), ("a", (1, 2))]:
                items = [("quiz", f"t{number}", 1) for number in numbers]
                do_jobs(run, [Job(run, name, items, planning.tests_by_key(selection.suites))])
    assert prompts(server) == ["q3", "q1", "q3", "q4", "q2"]
    assert [e for e in server.events if e[0] != "chat"] == [(what, m) for m in "abca" for what in ("load", "unload")]
    assert len({result["run"] for result in project.stored("result")}) == 1


@pytest.mark.parametrize("protocol", ["ollama", "openai"])
def test_each_repeat_has_its_own_seed_within_one_set_up(project, server, protocol):
    lay_out(project, server.provider(type=protocol))
    project.run("bench", "--repeat", 3)
    assert [asked.body.get("options", asked.body)["seed"] for asked in server.chats] == [42, 43, 44]
    assert [result["settings"]["seed"] for result in project.stored("result")] == [42]
    assert project.json("bench", "--stale")["providers"] == []
