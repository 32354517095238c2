"""From `merlin init` to a required check, and the pull requests that it then judges, under act."""

import re
import shutil
import subprocess
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from merlin_site.system.files import bundled
from tests.workflows.hub import STEP, edit

MODEL = "local:1b"
TOOLS = """
[[test]]
name = "lookup"
prompt = "What does the lookup say?"
expected_tool_calls = 1
tools = [{ name = "lookup", description = "Looks it up", parameters = { type = "object" }, result = "56" }]
checks = [{ type = "number", value = 56 }]
"""
ADDED = """
[[test]]
name = "added"
prompt = "What is 7 times 8?"
checks = [{ type = "number", value = 56 }]
"""


def laid_out(hub, settings=""):
    """The limits on time are out of any machine's reach."""
    hub.network["models"] = [MODEL]
    owner = hub.init()
    roomy = "latency_p95_ms = 600_000\nttft_p50_ms = 600_000\nverify_median_ms = 3_600_000\n"
    edit(owner.root / "fledge.toml", "[merlin.gate]\n", f"[merlin.gate]\n{roomy}{settings}")
    return owner


def measure(hub, clone):
    done = hub.offline(*STEP, "bench", "--gate", "--project", clone.root)
    assert done.returncode == 0, done.stdout


@pytest.fixture
def owner(hub):
    """A small repository whose gate passes and is required, on a branch for a pull request."""
    settings = 'latency_suites = ["example"]\ncost_suites = ["example"]\nverify_command = "true"\n'
    owner = laid_out(hub, settings)
    edit(owner.root / "fledge.toml", "[merlin.site]", "[merlin.bench]\nbuiltin_suites = false\n[merlin.site]")
    edit(owner.root / "fledge.toml", '"hercules", ', "")
    edit(owner.root / "fledge.toml", '["scout", "engineer", "analyst"]', '["example"]')
    append(owner, TOOLS)
    owner.push()
    measure(hub, owner)
    owner.run("verify")
    owner.run("publish")
    hub.add_deploy_key()
    hub.require_pull_requests()
    owner.git("switch", "--create", "change")
    return owner


def append(clone, test):
    with (clone.root / "suites/example.toml").open("a") as suite:
        suite.write(test)


def failures(outcome):
    return [line.split("|")[1].strip() for line in outcome.summary.splitlines() if "| FAIL |" in line]


def test_the_guide_takes_an_empty_archive_to_a_green_gate_with_no_waiver(hub):
    owner = laid_out(hub)
    owner.push()
    owner.run("gate", status=1)
    hub.labels.add("hercules")
    hub.variables["MERLIN_RUNNER"] = "hercules"
    hub.add_deploy_key()

    hub.dispatch("bench.yml", gate="true").expect("success")
    owner.git("pull")
    assert owner.json("gate")["status"] == "PASS"
    assert "<strong>PASS</strong>" in (hub.deployments()[-1] / "gate.html").read_text()

    hub.require_pull_requests()
    hub.labels.remove("hercules")
    owner.git("switch", "--create", "change")
    owner.write("NOTES.md", "Any change.\n")
    assert "# Performance gate: PASS" in hub.pull_request(owner).expect("success").summary
    assert hub.network["chats"] == []


def test_a_pull_request_that_adds_a_test_can_merge_and_the_merge_brings_the_results_up_to_date(hub, owner):
    append(owner, ADDED)
    edit(owner.root / "suites/example.toml", '"lookup"\nprompt', '"lookup"\npoints = 3\nprompt')
    assert "# Performance gate: WARN" in hub.pull_request(owner).expect("success").summary

    hub.merge()
    hub.main().run("gate", status=1)
    hub.labels.add("self-hosted")
    hub.trigger("bench.yml", "push", {"ref": "refs/heads/main"}).expect("success")
    main = hub.main()
    assert main.json("gate")["status"] == "PASS"
    assert [test["status"] for test in main.rows() if test["name"] == "added"] == ["pass"]
    assert [(t["name"], t["score"]) for new in main.stored("regrade") for t in new["tests"]] == [("lookup", 3)]


def test_a_regression_fails_until_a_waiver_that_names_it_lets_it_through(hub, owner):
    hub.network["ailments"] = {MODEL: "loops"}
    measure(hub, owner)
    assert failures(hub.pull_request(owner).expect("failure")) == ["Tool-call budget"]
    [comment] = hub.network["comments"]
    assert "# Performance gate: FAIL" in comment["body"]

    waiver = f"Release manager: Test\nExpires: {datetime.now(UTC) + timedelta(2):%Y-%m-%d}\nScope: "
    owner.write("performance-waiver.txt", f"{waiver}Provider p95 latency\n")
    assert "# Performance gate: FAIL" in hub.pull_request(owner).expect("failure").summary

    owner.write("performance-waiver.txt", f"{waiver}Tool-call budget\n")
    assert failures(hub.pull_request(owner).expect("success")) == ["Tool-call budget"]
    [comment] = hub.network["comments"]
    assert "# Performance gate: WAIVED" in comment["body"]

    hub.merge()
    hub.trigger("site.yml", "push", {"ref": "refs/heads/main"}).expect("success")
    [site] = hub.deployments()
    page = (site / "gate.html").read_text()
    assert all(fact in page for fact in ("<strong>WAIVED</strong>", "performance-waiver.txt", waiver.splitlines()[1]))


def test_deleting_a_bad_result_fails_even_where_the_token_cannot_comment(hub, owner):
    before = set(owner.root.glob("results/*"))
    hub.network["ailments"] = {MODEL: "loops"}
    measure(hub, owner)
    owner.commit()
    owner.git("push", "origin", "HEAD:refs/pull/7/merge")
    hub.merge()
    owner.git("rm", "-r", *set(owner.root.glob("results/*")) - before)
    hub.secrets["GITHUB_TOKEN"] = "a-forks-token"

    outcome = hub.pull_request(owner).expect("failure")
    assert failures(outcome) == ["Archive"]
    assert "The comment was not written (HTTP 403)" in outcome.log


def test_the_guide_drops_the_sample_run_and_no_other_under_a_required_gate(hub, owner):
    guide = (bundled("docs") / "setup.md").read_text().partition("## Dropping the sample run")[2]
    command, waiver = re.findall(r"(?s)```\w+\n(.+?)```", guide)[:2]
    own = hub.files()
    shutil.copytree(Path(__file__).parents[2] / "results", owner.root / "results", dirs_exist_ok=True)
    owner.commit()
    owner.git("push", "origin", "HEAD:refs/pull/7/merge")
    hub.merge()
    assert hub.files() != own

    subprocess.run(command, shell=True, cwd=owner.root, check=True)
    expiry = f"{datetime.now(UTC) + timedelta(2):%Y-%m-%d}"
    owner.write("performance-waiver.txt", waiver.replace("<name>", "Test").replace("<YYYY-MM-DD>", expiry))
    assert failures(hub.pull_request(owner).expect("success")) == ["Archive"]
    hub.merge()
    assert hub.files() == own


def test_a_broken_suite_fails_in_the_merge_queue_though_the_gate_does_not_read_it(hub, owner):
    owner.write("suites/other.toml", ADDED + 'examples = { pass = ["55"] }\n')
    owner.commit()
    queue = "refs/heads/gh-readonly-queue/main/pr-7"
    owner.git("push", "origin", f"HEAD:{queue}")
    group = {"base_sha": hub.git("rev-parse", "main"), "head_ref": queue}
    outcome = hub.trigger("gate.yml", "merge_group", {"merge_group": group}, GITHUB_REF=queue).expect("failure")
    assert "suites/other.toml" in outcome.log
    assert "# Performance gate: PASS" in outcome.summary
