"""The dispatch form, and the jobs that a plan becomes."""

import json

import pytest

from merlin_site.errors import UserError
from merlin_site.github.jobs import _request, read_form
from merlin_site.runner.benchmark import Request
from merlin_site.runner.selection import Selectors
from merlin_site.runner.session import Options
from tests.archives import Run, row


def pulling(**selectors):
    return Request(selectors=Selectors(**selectors), options=Options(pull=True))


@pytest.mark.parametrize(
    ("inputs", "wanted"),
    [
        (None, pulling(gate=True, stale=True)),
        ({"campaign": " ", "gate": False, "max_minutes": "2000"}, pulling(gate=True, stale=True)),
        ({"gate": "true"}, pulling(gate=True)),
        ({"campaign": "hercules "}, pulling(campaign="hercules")),
        ({"providers": "a/b:c,--help", "suites": "basic"}, pulling(providers=("a/b:c", "--help"), suites=("basic",))),
        ({"resume": "RUN", "gate": "false"}, Request(resume="RUN")),
    ],
)
def test_the_form_selects_the_work(inputs, wanted):
    assert _request(read_form(json.dumps(inputs))) == wanted


@pytest.mark.parametrize(
    "inputs", [{"resume": "RUN", "gate": True}, *({"max_minutes": text} for text in ("7171", "0", "nan", "1h"))]
)
def test_a_form_that_cannot_be_met_is_refused_before_anything_is_planned(inputs):
    with pytest.raises(UserError, match=f"^{next(iter(inputs))}: "):
        _request(read_form(json.dumps(inputs)))


def test_each_provider_with_work_left_gets_its_own_labels_and_key(project):
    project.write(
        "fledge.toml",
        """
        [merlin.providers]
        "org/llama:8b" = { type = "ollama", model = "x", runner = ["self-hosted", "second"] }
        gpt = { type = "openai", model = "x", runner = "ubuntu-latest" }
        done = { type = "ollama", model = "x" }
        """,
    )
    run = Run(project.root / "results")
    run.plan(["org/llama:8b", "done", "gpt", "org/llama-8b"], {"basic": ["a"]})
    run.result("done", "basic", [row("a")])
    output = project.run("actions", "matrix", "--run", run.id, "--runner", "hercules").stdout
    jobs = json.loads(output.removeprefix("providers="))
    assert [(job["name"], job["runner"], job["key_name"]) for job in jobs] == [
        ("org/llama:8b", ["self-hosted", "second"], ""),
        ("gpt", ["ubuntu-latest"], "OPENAI_API_KEY"),
        ("org/llama-8b", ["hercules"], ""),
    ]
    assert [job["hosted"] for job in jobs] == [False, True, False]
    artifacts = {job["artifact"] for job in jobs}
    assert len(artifacts) == 3
    assert not set("".join(artifacts)) & set(':/\\"<>|*?[]')


def test_no_provider_is_sent_the_deploy_key(project):
    project.write(
        "fledge.toml", 'merlin.providers.a = { type = "openai", model = "x", api_key_env = "RESULTS_DEPLOY_KEY" }'
    )
    run = Run(project.root / "results")
    run.plan(["a"], {"basic": ["a"]})
    assert "would be sent RESULTS_DEPLOY_KEY" in project.run("actions", "matrix", "--run", run.id, status=2).stderr
