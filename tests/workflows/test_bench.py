"""bench.yml and site.yml, under act."""

from collections import Counter

import pytest

from tests.workflows.network import OLLAMA

SETTINGS = """
[merlin.bench]
builtin_suites = false

[merlin.gate]
verify_command = "merlin suites"

[merlin.campaigns.trial]
title = "A trial of two"
providers = ["first", "second"]
suites = ["example"]

[merlin.providers.first]
type = "ollama"
model = "first:1b"
retries = 0
"""
ROLE = '[merlin.roster.scout]\nprovider = "first"\nsuites = ["example"]\n'


@pytest.fixture
def owner(hub):
    hub.labels.add("self-hosted")
    return hub.init()


def verdicts(clone):
    return Counter((r["provider"], row["name"], row["status"]) for r in clone.stored("result") for row in r["tests"])


def answers(*providers):
    """The server's "Answer: 56" is right for one of the example's two tests."""
    return Counter(
        (name, *verdict) for name in providers for verdict in [("order_total", "pass"), ("ticket_fields", "fail")]
    )


def posts(site):
    """The text of the campaign's posts, by kind."""
    pages = ((kind, page) for kind in ("kickoff", "results") for page in site.glob(f"blog/**/*-trial-*-{kind}*"))
    return {kind: (page / "index.html" if page.is_dir() else page).read_text() for kind, page in pages}


def test_a_dispatch_gives_a_kickoff_then_result_commits_and_a_site_with_the_results_post(hub, owner):
    second = f"""
        [merlin.providers.second]
        type = "openai"
        model = "second:1b"
        base_url = "{OLLAMA}/v1"
        api_key_env = "SECOND_KEY"
        runner = "elsewhere"
    """
    owner.write("fledge.toml", SETTINGS + second)
    owner.push()
    hub.labels.add("elsewhere")
    hub.secrets["SECOND_KEY"] = "sk-for-the-second"

    outcome = hub.dispatch("bench.yml", campaign="trial").expect("success")

    kickoff, *results, timings = hub.subjects()
    assert (kickoff, timings) == ("trial: plan for 2 providers", "verify: timings")
    assert sorted(results) == ["trial: results of first", "trial: results of second"]
    assert verdicts(hub.main()) == answers("first", "second")
    assert hub.network["models"] == ["first:1b"], "pulled, as it was missing"
    keys = {(model, key) for model, _, key in hub.network["chats"]}
    assert keys == {("first:1b", None), ("second:1b", "Bearer sk-for-the-second")}
    assert "sk-for-the-second" not in hub.git("log", "--patch") + outcome.log

    sites = hub.deployments()
    assert len(sites) == 4, "for the kickoff, each provider and the timings"
    assert list(posts(sites[0])) == ["kickoff"]
    assert "Results: A trial of two" in posts(sites[-1])["results"]


def test_a_provider_that_dies_or_runs_out_of_time_costs_nothing_and_a_later_dispatch_resumes(hub, owner):
    owner.write("fledge.toml", f'{SETTINGS}[merlin.providers.second]\ntype = "ollama"\nmodel = "second:1b"\n')
    owner.push()
    hub.add_deploy_key()
    hub.require_pull_requests()

    hub.network["ailments"] = {"first:1b": "dies"}
    hub.dispatch("bench.yml", campaign="trial").expect("failure")
    kept = answers("second") + Counter([("first", "order_total", "pass"), ("first", "ticket_fields", "error")])
    assert verdicts(hub.main()) == kept
    assert len(hub.deployments()) == 1, "by the key's push, and not a second time by the workflow"
    [plan] = hub.main().stored("plan")

    hub.network["ailments"] = {"first:1b": "stalls"}
    outcome = hub.dispatch("bench.yml", resume=plan["run"], max_minutes="0.02").expect("failure")
    assert "the time is up" in outcome.log
    assert verdicts(hub.main()) == kept

    hub.network["ailments"] = {}
    hub.dispatch("bench.yml", resume=plan["run"]).expect("success")
    [(model, prompt, _)] = hub.network["chats"]
    assert (model, prompt[:10]) == ("first:1b", "Ticket 481")
    assert verdicts(hub.main()) == kept + Counter([("first", "ticket_fields", "fail")])
    assert hub.main().stored("plan") == [plan]
    assert "results" in posts(hub.deployments()[-1])


def test_a_model_that_is_not_configured_is_pulled_tried_and_published(hub, owner):
    owner.write("fledge.toml", SETTINGS.replace(', "second"', "") + ROLE)
    owner.push()
    hub.dispatch("bench.yml", model="org/new:2b").expect("success")
    assert hub.subjects() == ["trial: Undecided between org/new:2b and first as scout"]
    assert verdicts(hub.main()) == answers("first", "org/new:2b")


def test_a_provider_waits_for_a_runner_with_its_own_labels(hub, owner):
    owner.write("fledge.toml", SETTINGS.replace(', "second"', "") + 'runner = "switched-off"\n')
    owner.push()
    outcome = hub.dispatch("bench.yml", providers="first", suites="example")
    assert any("unsupported platform" in r["msg"] and "switched-off" in r["msg"] for r in outcome.records)
    assert hub.subjects()[0] == "bench: plan for 1 provider"
    assert hub.network["chats"] == []


def test_a_push_deploys_the_site_even_of_an_empty_archive(hub, owner):
    owner.push()
    hub.labels.remove("self-hosted")
    hub.trigger("site.yml", "push", {"ref": "refs/heads/main"}).expect("success")
    [site] = hub.deployments()
    assert "Model benchmarks" in (site / "index.html").read_text()
