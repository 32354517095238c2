"""`merlin trial` with several models: the ladder, the disk, and what a stopped night keeps."""

import signal

import pytest

from merlin_site import History
from tests.nights import ROLES, SmallDisk, lay_out_night
from tests.servers import Say, complaint

pytestmark = pytest.mark.slow

FIELD = {"held": (2, 0.2), "weak": (2, 0), "good": (3, 0.6), "best": (8, 1), "small": (2, 0.6), "own": (1, 0)}


@pytest.fixture
def ollama():
    with SmallDisk(dict(FIELD), installed=("held", "own")) as server:
        server.env = {"OLLAMA_HOST": server.url}
        yield server


def trial(project, ollama, *words, status=0):
    found = project.json("trial", *words, env=ollama.env, status=status)
    return [(t["challenger"], t["against"], t["verdict"]) for t in found]


def ladder_of(project):
    return History.open(project.root).ladders()["scout"]


def test_the_owners_ten_models_meet_for_three_roles_on_a_small_disk(project):
    registry = {
        "held": (3, 0.5, 0.4, 0.45),
        "own": (4, 0, 0, 0),
        "m1": (2, 0.3, 0.2, 0.3),
        "m2": (5, 0.7, 0.3, 0.3),
        "m3": (8, 0.3, 0.65, 0.3),
        "m4": (9, 0.4, 0.3, 0.7),
        "endless-m5": (19, 1, 1, 1),
        "m6": (7, 0.4, 0.4, 0.4),
        "m7": (1, 0.1, 0.1, 0.1),
        "m8": (9, 0.5, 0.5, 0.5),
        "m9": (4, 0.92, 0.3, 0.4),
        "m10": (9, 0.6, 0.9, 0.5),
    }
    lay_out_night(project, ROLES, role="max_vram_gb = 10")
    with SmallDisk(registry, installed=("held", "own"), disk_gb=40) as ollama:
        found = project.json("trial", *list(registry)[2:], "--pull", env={"OLLAMA_HOST": ollama.url})
    assert len(found) == 30
    assert {t["incumbent"] for t in found} == {"held"}
    ladders = History.open(project.root).ladders()
    assert [ladders[role].leader for role in ROLES] == ["m9", "m10", "m4"]
    assert next((t["against"], t["verdict"]) for t in found if t["challenger"] == "m9") == ("m2", "swap")
    assert {t["verdict"] for t in found if t["challenger"] == "endless-m5"} == {"unfit"}
    assert ollama.did("pulled") == [tag for tag in registry if tag.startswith("m")]
    assert ollama.did("delete")
    assert ollama.models.keys() >= {"held", "own", "m9", "m10", "m4"}
    assert len({(asked.model, asked.prompt) for asked in ollama.chats}) == len(ollama.chats) < 1500
    assert len({plan["night"]["id"] for plan in project.stored("plan")}) == 1


def test_separate_commands_climb_the_same_ladder_as_one_and_give_no_second_chance(project, ollama):
    lay_out_night(project)
    expected = [("weak", "held", "keep"), ("good", "held", "swap"), ("best", "good", "swap"), ("small", "best", "keep")]
    names = [name for name, *_ in expected]
    assert [trial(project, ollama, name, "--pull")[0] for name in names] == expected
    apart = [(t.challenger, t.bar, t.outcomes) for t in reversed(ladder_of(project).trials)]
    assert [bar for _, bar, _ in apart] == [20, 100, 150, 200]
    ollama.chats.clear()
    del ollama.models["weak"]
    assert trial(project, ollama, *reversed(names), "--pull") == expected[::-1]
    assert (ollama.chats, len(project.stored("plan")), ollama.did("pulled")) == ([], 4, names)
    (project.root / "results").rename(project.root / "apart")
    found = project.json("trial", *names, "--pull", env=ollama.env)
    assert [(t["challenger"], t["bar"], t["outcomes"]) for t in found] == apart
    assert [t["command"] for t in found[1:3]] == ["merlin roster scout", "merlin roster --adopt scout best"]


def test_a_smaller_model_meets_the_holder_when_the_team_is_short_of_room(project, ollama):
    lay_out_night(project, team="vram_gb = 6")
    found = trial(project, ollama, "best", "small", "--pull")
    assert found == [("best", "held", "swap"), ("small", "held", "swap")]
    ladder = ladder_of(project)
    assert [winner.provider for winner in ladder.winners] == ["best", "small"]
    assert [(t.against, t.verdict) for t in ladder.trials_of("small")] == [("best", "keep"), ("held", "swap")]


def test_against_names_the_opponent_whoever_else_leads(project, ollama):
    lay_out_night(project)
    trial(project, ollama, "best", "--pull")
    found = trial(project, ollama, "good", "weak", "--pull", "--role", "scout", "--against", "held")
    assert found == [("good", "held", "swap"), ("weak", "good", "keep")]


def test_the_roster_names_an_undecided_trial_and_a_shorter_trial_undoes_no_verdict(project, ollama):
    lay_out_night(project)
    assert trial(project, ollama, "good", "--pull", "--max-tests", 3) == [("good", "held", "undecided")]
    [advice] = project.json("roster", "scout")
    assert advice["sentence"] == "Too few tests to tell: no trial has decided on good."
    assert advice["command"] == "merlin trial good --role scout --resume --max-tests 600"
    assert trial(project, ollama, *advice["command"].split()[2:]) == [("good", "held", "swap")]
    trial(project, ollama, "good", "--role", "scout", "--against", "held", "--max-tests", 4)
    assert project.json("roster", "scout")[0]["choice"] == "good"


def test_candidates_are_tried_until_each_has_a_current_verdict(project, ollama):
    lay_out_night(project)
    assert "candidates" in project.run("trial", status=2).stderr
    lay_out_night(project, team='candidates = ["held", "good", "best"]')
    trial(project, ollama, "good", "--pull")
    assert trial(project, ollama, "--pull") == [("best", "good", "swap")]
    assert trial(project, ollama, "--pull") == []
    project.run("roster", "--adopt", "scout", "good", env=ollama.env)
    assert trial(project, ollama, "--pull") == [("held", "best", "keep")]


def test_a_model_that_cannot_be_pulled_or_loaded_is_named_and_the_night_goes_on(project, ollama):
    lay_out_night(project)
    ollama.load = lambda body: complaint(400, "unknown architecture") if body["model"] == "weak" else None
    ollama.disk_gb = 9
    done = project.run("trial", "typo", "weak", "best", "good", "--pull", env=ollama.env, status=1)
    reasons = {skip["provider"]: skip["reason"] for skip in project.stored("skip")}
    for name, words in {"typo": "does not exist", "weak": "unknown architecture", "best": "disk is full"}.items():
        assert words in reasons[name]
        assert f"{name} could not be asked: {reasons[name]}" in done.stdout
    assert "merlin roster --adopt scout good" in done.stdout
    assert len(done.stdout.split()) < 200
    assert ollama.did("delete") == ["weak"]


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_night_remembers_its_models_its_answers_and_what_it_pulled(project, ollama, how):
    lay_out_night(project)
    ollama.registry |= {"held": (2, 0.6), "weak": (3, 0)}
    hung = []

    def answer(asked):
        if asked.model == "best" and not hung and sum(chat.model == "best" for chat in ollama.chats) == 5:
            hung.append(asked)
            process.send_signal(how)
            return Say(first_token_s=60)
        return ollama.reply(asked)

    ollama.answer, ollama.disk_gb = answer, 14
    with project.start("trial", "weak", "best", "good", "--pull", env=ollama.env) as process:
        stderr = process.communicate()[1]
    assert how == signal.SIGKILL or "Still to try: best, good" in stderr
    found = trial(project, ollama, "--resume")
    assert found == [("weak", "held", "keep"), ("best", "held", "swap"), ("good", "best", "keep")]
    assert len(ollama.chats) == len({(asked.model, asked.prompt) for asked in ollama.chats}) + 1
    assert (ollama.did("pulled"), ollama.did("delete")) == (["weak", "best", "good"], ["weak"])
    assert len(project.stored("plan")) == 3


def test_a_night_deletes_nothing_that_an_earlier_one_pulled(project, ollama):
    lay_out_night(project)
    trial(project, ollama, "weak", "good", "--pull")
    ollama.disk_gb = 9
    assert trial(project, ollama, "small", "own", "--pull", status=1) == [("own", "good", "keep")]
    assert not ollama.did("delete")


def test_a_night_whose_time_runs_out_goes_on_when_resumed(project, ollama):
    lay_out_night(project)
    done = project.run("trial", "good", "best", "--pull", "--max-minutes", 0.00001, env=ollama.env)
    assert "Still to try: good, best" in done.stderr
    assert trial(project, ollama, "--resume") == [("good", "held", "swap"), ("best", "good", "swap")]


def test_time_that_runs_out_in_a_download_is_no_fault_of_the_models(project, ollama):
    def endless_pull(tag):
        while not ollama.closing.wait(0.02):
            yield {"status": "pulling", "digest": "weights", "total": 10**9, "completed": 0}

    lay_out_night(project)
    ollama.pull = endless_pull
    done = project.run("trial", "good", "best", "--pull", "--max-minutes", 0.04, env=ollama.env)
    assert "Stopped: the time is up." in done.stderr
    assert "Still to try: good, best" in done.stderr
    assert "could not be asked" not in done.stdout
    assert not project.stored("skip")


@pytest.mark.parametrize("words", [("good", "best"), ("--resume",)])
def test_a_night_that_was_given_more_tests_still_asks_them_when_resumed(project, ollama, words):
    lay_out_night(project)
    found = trial(project, ollama, "good", "best", "--pull", "--max-tests", 5)
    assert [verdict for *_, verdict in found] == ["undecided", "undecided"]
    project.run("trial", *words, "--max-tests", 200, "--max-minutes", 0.00001, env=ollama.env)
    assert [verdict for *_, verdict in trial(project, ollama, "--resume")] == ["swap", "swap"]


def test_two_models_that_beat_the_holder_once_they_are_given_more_tests_still_meet(project, ollama):
    lay_out_night(project)
    trial(project, ollama, "good", "best", "--pull", "--max-tests", 5)
    trial(project, ollama, "good", "best")
    met = {(t.challenger, t.against): t.verdict for t in ladder_of(project).trials}
    assert met == {("good", "held"): "swap", ("best", "held"): "swap", ("good", "best"): "keep"}
