"""A new kind of provider, and a run that is filled batch by batch."""

import contextlib
import sys
import types

import pytest
from msgspec.structs import replace

from merlin_site.config import Provider, load_config
from merlin_site.messages import Message
from merlin_site.providers.kind import Connection, Facts, Kind, Reply
from merlin_site.providers.probe import configured_model
from merlin_site.runner.connections import Connections
from merlin_site.runner.planning import make_plan
from merlin_site.runner.run import Options, Run
from merlin_site.runner.selection import Selectors, selection_for
from tests.quizzes import lay_out, prompts, quiz


class Echoing(Connection):
    def chat(self, request):
        return Reply(message=Message(role="assistant", content=request.messages[-1].content), latency_ms=1)


class Echo(Kind):
    def connect(self, provider, root, *, pull):
        facts = Facts(model=configured_model(provider), hosted=False)
        return contextlib.nullcontext(Echoing(provider, facts, place=str(root), is_here=True))


@contextlib.contextmanager
def begun(config):
    selection = selection_for(config, Selectors())
    with Connections(config.root) as connections:
        connections.open(selection.providers)
        run = Run(config, make_plan(config, Selectors(), selection, connections), connections, Options())
        with run.begun(selection.suites):
            yield run


def items(*numbers):
    return [("quiz", f"t{number}", 1) for number in numbers]


def test_a_provider_needs_no_server(project, monkeypatch):
    monkeypatch.setitem(sys.modules, "merlin_site.providers.echo", types.SimpleNamespace(KIND=Echo()))
    lay_out(project, suite=quiz(2, wanted="q2"))
    with begun(replace(load_config(project.root), providers={"e": Provider(type="echo", model="e")})) as run:
        assert [seen.row.status for seen in run.ask("e", items(1, 2))] == ["fail", "pass"]


def test_batches_fill_one_run_and_nothing_is_asked_twice(project, server):
    server.models = {"a": {}, "b": {}}
    lay_out(project, server.provider("a"), server.provider("b"), suite=4)
    with begun(load_config(project.root)) as run:
        batches = [run.ask("a", items(3, 1)), run.ask("b", items(3)), run.ask("a", items(1, 2))]
    assert [sorted(seen.row.name for seen in batch) for batch in batches] == [["t1", "t3"], ["t3"], ["t1", "t2"]]
    assert prompts(server) == ["q3", "q1", "q3", "q2"]
    assert [model for what, model in server.events if what == "load"] == ["a", "b", "a"]
    assert len({result["run"] for result in project.stored("result")}) == 1


@pytest.mark.parametrize("protocol", ["ollama", "openai"])
def test_each_repeat_has_its_own_seed_within_one_set_up(project, server, protocol):
    lay_out(project, server.provider(type=protocol))
    project.run("bench", "--repeat", 3)
    assert [asked.body.get("options", asked.body)["seed"] for asked in server.chats] == [42, 43, 44]
    assert [result["settings"]["seed"] for result in project.stored("result")] == [42]
    assert project.json("bench", "--stale")["providers"] == []
