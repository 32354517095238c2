"""`merlin roster` advises the best team that fits, in one short table."""

import shlex

import pytest

from merlin_site.config.loading import load_config
from merlin_site.decisions.history import History
from tests.archives import Run, model, row
from tests.nights import SmallDisk, lay_out_night
from tests.sums import adder, lay_out_trial
from tests.trials import GB, Trials

HOLDERS = {"scout": "s:1b", "engineer": "e:1b"}
SIZES = {"s:1b": 2, "e:1b": 5, "mid:1b": 3, "big:1b": 6, "huge:1b": 9}


def advised(project):
    return {role["role"]: role["choice"] for role in project.json("roster")}


def adopt_all(project):
    for command in project.json("roster")[0]["team"]["commands"]:
        assert not project.run(*shlex.split(command)[1:]).stderr
    return {name: role.provider for name, role in load_config(project.root).roster.items()}


@pytest.mark.parametrize(
    ("scouts", "engineers", "wanted"),
    [("+", "+==", ["big:1b", "e:1b"]), ("+==", "+", ["s:1b", "huge:1b"])],
)
def test_of_two_swaps_that_do_not_fit_together_the_larger_gain_is_taken(project, scouts, engineers, wanted):
    trials = Trials(project, SIZES, HOLDERS, "vram_gb = 12")
    trials.add("scout", "big:1b", scouts)
    trials.add("engineer", "huge:1b", engineers)
    roles = project.json("roster")
    assert [role["choice"] for role in roles] == wanted
    assert [role["leader"] for role in roles] == ["big:1b", "huge:1b"]
    [kept] = [role for role in roles if role["verdict"] == "keep"]
    assert kept["no_room"] == {kept["leader"]: "the team would take 15.0 GB, and vram_gb is 12"}
    assert (kept["command"], kept["gate"]) == (None, None)
    printed = project.run("roster").stdout
    assert f"No room for the better {kept['leader']}." in printed
    assert "The team takes 11.0 GB of its 12 GB." in printed
    assert list(adopt_all(project).values()) == wanted
    before = (project.root / "fledge.toml").read_text()
    assert "15.0 GB" in project.run("roster", "--adopt", kept["role"], kept["leader"], status=2).stderr
    assert (project.root / "fledge.toml").read_text() == before


def test_a_role_whose_leader_has_no_room_gets_the_next_on_its_ladder(project):
    trials = Trials(project, SIZES, HOLDERS, "vram_gb = 12")
    trials.add("scout", "mid:1b")
    trials.add("scout", "huge:1b", against="mid:1b")
    trials.add("engineer", "mid:1b", "-")
    scout, _ = project.json("roster")
    assert (scout["verdict"], scout["leader"], scout["choice"]) == ("swap", "huge:1b", "mid:1b")
    assert (scout["command"], scout["gate"]["providers"]) == ("merlin roster --adopt scout mid:1b", ["mid:1b", "e:1b"])


def test_the_price_of_a_leader_that_never_met_the_holder_is_still_against_the_holder(project):
    trials = Trials(project, SIZES, {"scout": "s:1b"})
    trials.add("scout", "mid:1b")
    trials.add("scout", "huge:1b", against="mid:1b")
    assert (
        project.json("roster")[0]["price"] == "It takes 4.5 s a test against 1.0 s and 9.0 GB of VRAM against 2.0 GB."
    )
    printed = " ".join(project.run("roster").stdout.split())
    assert "+3.5 s 9.0 GB (+7.0) scout: huge:1b beat mid:1b, itself better than s:1b." in printed


def test_a_change_of_memory_has_its_unit_where_the_model_takes_megabytes(project):
    Trials(project, {"s:1b": 2, "tiny:1b": 0.5}, {"scout": "s:1b"}).add("scout", "tiny:1b")
    assert "500 MB (-1.5 GB)" in project.run("roster").stdout


def test_longer_tests_in_a_later_trial_do_not_make_its_winner_look_slow(project):
    trials = Trials(project, SIZES, {"scout": "big:1b"})
    trials.add("scout", "e:1b", ms_per_gb=500)
    trials.add("scout", "mid:1b", against="e:1b", ms_per_gb=2000)
    assert project.json("roster")[0]["price"].startswith("It takes 6.0 s a test against 12.0 s")


def test_the_holder_is_not_said_to_have_beaten_a_model_that_it_never_met(project):
    trials = Trials(project, SIZES, {"scout": "s:1b"})
    trials.add("scout", "big:1b")
    trials.add("scout", "mid:1b", "-", against="big:1b")
    Run(project.root / "results", 9).result("big:1b", "work", [row("a")], model=model("big:1b", too_large=True))
    (scout,) = project.json("roster")
    assert (scout["choice"], list(scout["unfit"])) == ("s:1b", ["big:1b"])
    assert "mid:1b" not in scout["sentence"]


@pytest.mark.parametrize("holders", [HOLDERS, dict.fromkeys(HOLDERS, "e:1b")])
def test_a_model_with_two_roles_counts_once_and_can_be_adopted_for_both(project, holders):
    trials = Trials(project, SIZES, holders, "vram_gb = 9")
    trials.add("scout", "huge:1b")
    trials.add("engineer", "huge:1b")
    assert project.json("roster")[0]["team"]["load"]["bytes"] == 9 * GB
    assert set(adopt_all(project).values()) == {"huge:1b"}


def test_the_swap_that_makes_room_comes_first(project):
    trials = Trials(project, SIZES, HOLDERS, "vram_gb = 9")
    trials.add("scout", "big:1b")
    trials.add("engineer", "mid:1b")
    refusal = project.run("roster", "--adopt", "scout", "big:1b", status=2).stderr
    assert "first run: merlin roster --adopt engineer mid:1b" in refusal
    assert adopt_all(project) == {"scout": "big:1b", "engineer": "mid:1b"}


def test_a_role_that_is_not_loaded_with_the_others_takes_none_of_their_room(project):
    trials = Trials(project, SIZES, HOLDERS, 'vram_gb = 6\ntogether = ["scout"]')
    trials.add("scout", "big:1b")
    trials.add("engineer", "huge:1b")
    assert advised(project) == {"scout": "big:1b", "engineer": "huge:1b"}
    assert "The team (scout) takes 6.0 GB of its 6 GB." in project.run("roster").stdout


def test_a_team_that_is_too_large_already_may_shrink_but_not_grow(project):
    trials = Trials(project, SIZES, HOLDERS, "vram_gb = 4")
    trials.add("scout", "big:1b")
    trials.add("engineer", "mid:1b", "+==")
    assert advised(project) == {"scout": "s:1b", "engineer": "mid:1b"}
    assert "The team takes 5.0 GB, more than its 4 GB." in project.run("roster").stdout


def test_without_a_limit_the_total_is_held_against_the_card(project):
    trials = Trials(project, SIZES, HOLDERS, card_gb=12)
    trials.add("scout", "big:1b")
    trials.add("engineer", "huge:1b")
    assert "The team takes 15.0 GB, more than the card's 12.0 GB; set vram_gb" in project.run("roster").stdout
    assert adopt_all(project) == {"scout": "big:1b", "engineer": "huge:1b"}


@pytest.mark.parametrize(
    ("keys", "choice", "total"),
    [
        ("", "s:1b", "over 2.0 GB of its 12 GB; no size is known for the model of engineer"),
        ("size_gb = 4", "big:1b", "about 11.0 GB"),
        ("size_gb = 6", "s:1b", "about 9.5 GB"),
        ('base_url = "https://ollama.com"', "big:1b", "takes 6.0 GB"),
    ],
)
def test_a_model_that_was_never_loaded_is_not_taken_to_be_free(project, keys, choice, total):
    Trials(project, SIZES, HOLDERS, "vram_gb = 12").add("scout", "big:1b")
    project.write("fledge.local.toml", f'[merlin.providers."e:1b"]\n{keys}')
    assert advised(project)["scout"] == choice
    assert total in project.run("roster").stdout


def test_a_model_of_unknown_size_is_neither_advised_nor_adopted_under_a_limit(project):
    Trials(project, SIZES | {"dark:1b": None}, {"scout": "s:1b"}, "vram_gb = 12").add("scout", "dark:1b")
    assert advised(project) == {"scout": "s:1b"}
    refusal = project.run("roster", "--adopt", "scout", "new:1b", status=2).stderr
    assert "merlin trial new:1b --role scout" in refusal


def test_a_role_counts_its_model_at_the_context_that_it_needs(project):
    Trials(project, SIZES, {"scout": "s:1b"})
    project.write("fledge.local.toml", "[merlin.roster.scout]\ncontext_tokens = 32768")
    weighed = model("s:1b", vram_bytes=2 * GB, bytes_at=((32768, 7 * GB),))
    Run(project.root / "results").result("s:1b", "work", [row("a")], model=weighed)
    assert project.json("roster")[0]["team"]["load"] == {"bytes": 7 * GB, "estimated": False, "unknown": []}


def test_a_hidden_holder_takes_its_room_and_is_not_named(project):
    trials = Trials(project, SIZES, HOLDERS, "vram_gb = 12")
    trials.add("scout", "big:1b")
    trials.add("engineer", "mid:1b", "-")
    team = History(load_config(project.root), hidden=["e:1b"]).team()
    assert (team.load.bytes, [member.provider for member in team.members]) == (11 * GB, ["big:1b"])
    assert "e:1b" not in repr(team)


@pytest.mark.slow
def test_ten_models_for_three_roles_make_under_200_words_in_80_columns(project):
    holders = {"scout": "llama3.2:3b", "engineer": "qwen2.5-coder:7b", "analyst": "llama3.1:8b"}
    models = [f"challenger-{number}:14b" for number in range(10)]
    sizes = dict.fromkeys(holders.values(), 2) | {name: 3 + number for number, name in enumerate(models)}
    trials = Trials(project, sizes, holders, "vram_gb = 9")
    for role in holders:
        leader = None
        for number, name in enumerate(models):
            trials.add(role, name, "-" if number % 2 else "++=", against=leader)
            leader = leader if number % 2 else name
    printed = project.run("roster").stdout
    assert printed.count("--adopt") == 3
    assert printed.count("No room for the better challenger-8:14b.") == 3
    assert len(printed.split()) < 200
    assert max(map(len, printed.partition("\n\n")[0].splitlines())) <= 80
    assert "gate" not in printed
    assert "challenger-1:14b" not in printed
    evidence = project.run("roster", "scout").stdout
    assert "challenger-1:14b" in evidence
    assert "the gate would" in evidence


@pytest.mark.slow
def test_no_step_is_advised_when_every_challenger_is_unfit(project, server):
    lay_out_trial(project, server, adder(old=0, new=1), role="max_vram_gb = 0.001")
    project.run("trial", "new")
    [role] = project.json("roster")
    assert (role["verdict"], role["command"]) == ("keep", None)
    assert "(1 tried, 1 unfit)" in project.run("roster").stdout


def test_before_any_result_the_step_is_to_try_the_candidates(project):
    Trials(project, SIZES, HOLDERS, 'candidates = ["big:1b"]')
    printed = project.run("roster").stdout
    assert "The team has no known size yet.\n\nTo learn more:\n  merlin trial --pull\n\n" in printed


def test_the_history_shows_the_trials_of_a_model_that_has_had_nothing_else(project):
    trials = Trials(project, SIZES, HOLDERS)
    trials.add("scout", "big:1b")
    trials.add("engineer", "mid:1b", "-")
    printed = " ".join(project.run("bench", "--history").stdout.split())
    assert "No results" not in printed
    assert "scout big:1b s:1b swap +100" in printed
    [trial] = project.json("bench", "--history", "-p", "mid:1b")["trials"]
    assert (trial["role"], trial["verdict"]) == ("engineer", "keep")
    assert project.run("bench", "--history", "--since", "2999-01-01").stdout == "No results match.\n"


def test_remembered_ladders_follow_the_trials_the_settings_and_the_tests(project, monkeypatch):
    monkeypatch.setattr("merlin_site.results.index.SETTLING_S", 0)
    trials = Trials(project, SIZES, HOLDERS)
    trials.add("scout", "mid:1b")
    first = History.open(project.root).advice()
    with monkeypatch.context() as patched:
        patched.delattr(History, "_read_trials")
        assert History.open(project.root).advice() == first
    trials.add("scout", "big:1b", against="mid:1b")
    assert History.open(project.root).advice()[0].choice == "big:1b"
    for file, text, reason in [
        ("fledge.local.toml", "[merlin.roster.scout]\nmargin_points = 5", "limits"),
        ("fledge.local.toml", '[merlin.providers."s:1b"]\noptions = {top_k = 3}', "options"),
        ("fledge.local.toml", "", ""),
        ("suites/work.toml", '[[test]]\nname = "t0"\nprompt = "Hi"\nchecks = [{type = "not_empty"}]', "tests"),
    ]:
        project.write(file, text)
        scout = History.open(project.root).advice()[0]
        assert scout.choice == ("s:1b" if reason else "big:1b")
        assert reason in (scout.trials[-1].outdated or "")


@pytest.mark.slow
def test_a_night_ends_with_the_roster_and_a_trial_does_not_adopt_a_model_without_room(project):
    lay_out_night(project, team="vram_gb = 4")
    registry = {"held": (2, 0), "small:1b": (3, 0.5), "large:1b": (8, 1)}
    with SmallDisk(registry, installed=registry) as ollama:
        env = {"OLLAMA_HOST": ollama.url}
        morning = project.run("trial", "small:1b", "large:1b", env=env).stdout
        alone = project.run("trial", "large:1b", env=env).stdout
    assert morning == project.run("roster").stdout
    assert "scout: small:1b beat held. No room for the better large:1b." in morning
    assert "merlin roster --adopt scout small:1b" in morning
    assert "The team has no room for it." in alone
    assert "--adopt" not in alone
