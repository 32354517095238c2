"""A night of trials in bench.yml, under act."""

import yaml

from merlin_site.system.files import bundled
from tests.workflows.network import OLLAMA

_, NIGHTLY = (
    {"ref": "refs/heads/main", "schedule": entry["cron"]}
    for entry in yaml.safe_load((bundled(".github") / "workflows/bench.yml").read_text())[True]["schedule"]
)
SETTINGS = f"""
[merlin.bench]
builtin_suites = false

[merlin.providers.first]
type = "ollama"
model = "first:1b"

[merlin.providers.keyless]
type = "openai"
model = "keyless:1b"
base_url = "{OLLAMA}/v1"
api_key_env = "UNSET_KEY"

[merlin.roster.scout]
provider = "first"
suites = ["example"]

[merlin.team]
candidates = ["org/new:2b", "slow:3b", "last:4b"]
"""


def night_posts(hub):
    return [page.read_text() for page in sorted(hub.deployments()[-1].glob("blog/*-night-*.html"))]


def asked(hub):
    return {model for model, _, _ in hub.network["chats"]}


def test_a_night_that_loses_a_model_and_runs_out_of_time_is_published_and_the_schedule_goes_on_from_it(hub):
    hub.labels.add("self-hosted")
    owner = hub.init()
    owner.write("fledge.toml", SETTINGS)
    owner.push()

    hub.network["ailments"] = {"slow:3b": "stalls"}
    outcome = hub.dispatch("bench.yml", model="keyless, org/new:2b, slow:3b, last:4b", max_minutes="0.25")
    assert "the time is up" in outcome.expect("failure").log
    assert {"trial: keyless skipped", "trial: Undecided between org/new:2b and first as scout"} <= set(hub.subjects())
    [post] = night_posts(hub)
    assert "UNSET&#95;KEY" in post or "UNSET_KEY" in post
    assert "before the turn of" in post

    hub.network["ailments"], published = {}, hub.subjects()
    hub.trigger("bench.yml", "schedule", NIGHTLY).expect("success")
    assert (asked(hub), hub.subjects()) == (set(), published), "the schedule is off, and is not the weekly run either"

    hub.variables["MERLIN_NIGHTLY"] = "true"
    hub.trigger("bench.yml", "schedule", NIGHTLY).expect("success")
    assert asked(hub) == {"slow:3b", "last:4b"}, "the holder's answers are reused, and so is the first verdict"
    assert hub.subjects()[len(published) :] == [
        f"trial: Undecided between {model} and first as scout" for model in ("slow:3b", "last:4b")
    ]
    assert len(night_posts(hub)) == 2
