"""llama-swap and LM Studio. The traffic is written from their sources and documentation, not recorded."""

import json

import pytest

from tests.quizzes import lay_out
from tests.servers import ModelServer, Raw, _Handler


class _Swapping(_Handler):
    """Both load a model at its first request, unless they have been told to load it."""

    def _manage(self, body):
        server, (path, _, query) = self.server, self.path.partition("?model=")
        if path in ("/props", "/api/v1/models/load") and (name := body.get("model", query)):
            server.resident.add(name)
            server.events.append(("load", name))
            server.contexts.append(body.get("context_length"))
        elif "/unload" in path:
            name = body.get("instance_id", path.rpartition("/")[2]).removesuffix(":2")
            server.resident.remove(name)
            server.events.append(("unload", name))
        else:
            page = server.page(path)
            return Raw(json.dumps(page).encode(), 200 if page else 404)
        return Raw(b"{}")


class LlamaSwap(ModelServer):
    name = "llama-swap"

    def __init__(self):
        super().__init__(models=("a", "b"))
        self.RequestHandlerClass, self.contexts = _Swapping, []

    def page(self, path):
        return {
            "/v1/models": {"data": [{"id": name, "owned_by": "llama-swap"} for name in self.models]},
            "/running": {"running": [{"model": name, "state": "ready"} for name in self.resident]},
        }.get(path)


class LmStudio(LlamaSwap):
    name = "LM Studio"

    def page(self, path):
        held = {name: [{"id": f"{name}:2", "config": {"context_length": 32768}}] for name in self.resident}
        return {
            "/v1/models": {"data": [{"id": name, "owned_by": "organization_owner"} for name in self.models]},
            "/api/v1/models": {"models": [{"key": key, "loaded_instances": held.get(key, [])} for key in self.models]},
        }.get(path)


@pytest.mark.parametrize("kind", [LlamaSwap, LmStudio])
def test_a_model_is_loaded_and_warmed_up_before_its_tests_and_unloaded_before_the_next(project, kind):
    with kind() as server:
        server.resident.add("a")
        lay_out(project, server.provider("a", "openai"), server.provider("b", "openai"))
        project.run("bench")
    turns = [("chat", "a")] * 2 + [("unload", "a"), ("load", "b")] + [("chat", "b")] * 2 + [("unload", "b")]
    assert server.events == turns
    assert [asked.prompt for asked in server.chats] == ["Warm up.", "q1"] * 2
    found, loaded = project.stored("result")
    assert (found["model"]["load_ms"], loaded["model"]["load_ms"] > 0) == (None, True)
    assert loaded["machine"]["server"] == kind.name


def test_lm_studio_loads_a_model_again_with_the_context_that_the_user_gave_it(project):
    with LmStudio() as server:
        server.resident.add("a")
        lay_out(project, server.provider("a", "openai"))
        project.run("speed", "--context", "1k", "--repeat", 1)
    assert server.contexts == [32768]
