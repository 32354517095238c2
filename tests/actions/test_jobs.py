"""The dispatch form, and the jobs that a plan becomes."""

import json

import pytest

from merlin_site.actions.jobs import plan_arguments
from merlin_site.errors import UserError
from tests.archives import Run, row


@pytest.mark.parametrize(
    ("inputs", "arguments"),
    [
        (None, "--gate --stale --pull"),
        ({"campaign": " ", "gate": False, "max_minutes": "2000"}, "--gate --stale --pull"),
        ({"gate": "true"}, "--gate --pull"),
        ({"campaign": "hercules "}, "--campaign=hercules --pull"),
        ({"providers": "a/b:c,--help", "suites": "basic"}, "--provider=a/b:c,--help --suite=basic --pull"),
        ({"resume": "RUN", "gate": "false"}, "--resume=RUN"),
    ],
)
def test_the_form_selects_the_work(inputs, arguments):
    assert plan_arguments(json.dumps(inputs)) == arguments.split()


@pytest.mark.parametrize(
    "inputs", [{"resume": "RUN", "gate": True}, *({"max_minutes": text} for text in ("7171", "0", "nan", "1h"))]
)
def test_a_form_that_cannot_be_met_is_refused_before_anything_is_planned(inputs):
    with pytest.raises(UserError, match=f"^{next(iter(inputs))}: "):
        plan_arguments(json.dumps(inputs))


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
