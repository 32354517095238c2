"""The linters, and the rules of the platform that act does not enforce."""

import json
import re
import subprocess
import sys
from pathlib import Path

import yaml

from merlin_site.github.jobs import MAX_MINUTES, SELF_HOSTED_MINUTES, Form
from merlin_site.system.files import bundled
from tests.workflows.tools import program

GITHUB = bundled(".github")
WORKFLOWS = {path.name: yaml.safe_load(path.read_text()) for path in GITHUB.glob("workflows/*.yml")}
JOBS = {(file, name): job for file, workflow in WORKFLOWS.items() for name, job in workflow["jobs"].items()}
ON = True  # How YAML reads the key "on".


def passes(*command):
    done = subprocess.run(command, cwd=GITHUB.parent, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_actionlint_passes(need):
    passes(program("actionlint", need), *GITHUB.glob("workflows/*.yml"))


def test_zizmor_passes():
    passes(Path(sys.executable).with_name("zizmor"), "--offline", "--strict-collection", ".github")


def test_a_gpu_machine_gets_merged_code_a_read_only_token_and_at_most_its_providers_key():
    own = {key: job for key, job in JOBS.items() if job.get("runs-on", "ubuntu-latest") != "ubuntu-latest"}
    assert set(own) == {*(("bench.yml", job) for job in ("trial", "plan", "verify")), ("provider.yml", "bench")}
    for (file, _), job in own.items():
        assert set(WORKFLOWS[file][ON]) <= {"schedule", "push", "workflow_dispatch", "workflow_call"}
        assert job["permissions"] == {"contents": "read"}
        assert job["steps"][0]["with"] == {"ref": "main", "persist-credentials": False}
        assert "secrets" not in json.dumps(job).replace("secrets.provider_key", "")


def test_the_deploy_key_is_kept_for_the_job_that_pushes_and_its_pushes_deploy_the_site():
    users = {key: job for key, job in JOBS.items() if "DEPLOY_KEY" in json.dumps(job.get("steps", ()))}
    assert list(users) == [key for key, job in JOBS.items() if job.get("environment") == "results"]
    assert list(users) == [("record.yml", "record")]
    assert WORKFLOWS["site.yml"][ON]["push"] == {"branches": ["main"]}


def test_every_action_is_pinned_to_one_commit():
    used = {step["uses"] for job in JOBS.values() for step in job.get("steps", ()) if "uses" in step}
    assert all(re.fullmatch(r"actions/[\w-]+@[0-9a-f]{40}", action) for action in used)
    assert len({action.partition("@")[0] for action in used}) == len(used)


def test_a_failed_deployment_or_provider_stops_no_later_job():
    """GitHub skips a job after any earlier failure, however far back, unless its condition says otherwise."""
    for name, job in WORKFLOWS["bench.yml"]["jobs"].items():
        assert name in ("trial", "plan", "kickoff") or re.search(r"!cancelled\(\)|always\(\)", job["if"])


def test_a_calling_job_grants_what_the_called_jobs_ask_for():
    for job in JOBS.values():
        for called in WORKFLOWS[Path(job["uses"]).name]["jobs"].values() if "uses" in job else ():
            assert all(
                job["permissions"].get(scope) in (level, "write") for scope, level in called["permissions"].items()
            )


def test_the_ruleset_requires_a_gate_that_cannot_be_skipped():
    [rule] = (r for r in json.loads((GITHUB / "ruleset.json").read_text())["rules"] if "checks" in r["type"])
    [job] = WORKFLOWS["gate.yml"]["jobs"].values()
    assert [check["context"] for check in rule["parameters"]["required_status_checks"]] == [job["name"]]
    assert WORKFLOWS["gate.yml"][ON] == {"pull_request": None, "merge_group": None}
    assert not {"if", "needs"} & set(job)


def test_no_input_is_pasted_into_a_script():
    assert not [step for job in JOBS.values() for step in job.get("steps", ()) if "${{" in step.get("run", "")]


def test_merlin_knows_the_form_and_stops_in_time_to_upload():
    assert tuple(WORKFLOWS["bench.yml"][ON]["workflow_dispatch"]["inputs"]) == Form.__struct_fields__
    assert f"'{MAX_MINUTES}'" in JOBS["bench.yml", "provider"]["with"]["max_minutes"]
    for job in (JOBS["provider.yml", "bench"], JOBS["bench.yml", "trial"]):
        threshold, long, short = map(int, re.findall(r"\d+", job["timeout-minutes"]))
        assert threshold == MAX_MINUTES < short < 6 * 60
        assert SELF_HOSTED_MINUTES < long < 5 * 24 * 60
        assert not [step for step in job["steps"] if "timeout-minutes" in step], "GitHub caps that at six hours"
