"""`merlin roster`, and what it says of the gate after a swap."""

import pytest

from merlin_site.config.loading import load_config
from merlin_site.suites.catalog import load_suites
from tests.archives import Run, rows
from tests.sums import adder, lay_out_trial

CONFIG = """
[merlin.bench]
builtin_suites = false
[merlin.providers]
held = {type = "ollama", model = "held", cost_per_hour = 0.06}
new = {type = "ollama", model = "new", cost_per_hour = PRICE}
[merlin.gate]
required_providers = ["held"]
latency_suites = ["quick"]
cost_suites = ["quick"]
tool_call_ratio = false
[merlin.roster.analyst]
provider = "held"
suites = ["hard"]
"""
SIZES = {"hard": 8, "quick": 1}
VERIFIED = {"MERLIN_VERIFY_DURATIONS_MS": "100"}


@pytest.fixture
def measure(project):
    """Stores a run in which the challenger wins all eight tests, and gives a way to add its evidence for the gate."""
    project.write("fledge.toml", CONFIG.replace("PRICE", "0.06"))
    test = '[[test]]\nname = "t{0}"\nprompt = "Say {0}"\nchecks = [{{type = "not_empty"}}]\n'
    for name, size in SIZES.items():
        project.write(f"suites/{name}.toml", "".join(map(test.format, range(size))))
    suites, run = load_suites(load_config(project.root)), Run(project.root / "results")
    run.result("held", "hard", rows(suites["hard"], status="fail"))
    run.result("held", "quick", rows(suites["quick"]))
    run.result("new", "hard", rows(suites["hard"], latency_ms=2500))
    return lambda **fields: run.result("new", "quick", rows(suites["quick"], **fields))


def gate(project, env=VERIFIED):
    [role] = project.json("roster", env=env)
    return role["gate"]


def test_a_swap_comes_with_its_evidence_its_price_and_the_gate(project, measure):
    measure()
    text = project.run("roster", "analyst", env=VERIFIED).stdout
    assert "Swap held for new, which beats it with 8 wins, 0 losses and 0 ties (p = 0.0078)." in text
    assert "Time: 12.0 s more (20.0 s against 8.0 s) for 8 tests." in text
    assert "With new required, the gate would pass." in text


def test_missing_evidence_is_not_a_measured_failure(project, measure):
    found = gate(project)
    assert (found["status"], found["cause"], found["measured"]) == ("FAIL", "missing evidence", [])
    assert "merlin bench" in found["sentence"]


def test_a_slow_leader_fails_as_measured(project, measure):
    measure(latency_ms=9000)
    found = gate(project)
    assert (found["cause"], found["measured"], found["missing"]) == ("measured", ["Provider p95 latency"], [])


def test_a_costly_leader_breaks_the_shared_budget(project, measure):
    measure()
    project.write("fledge.toml", CONFIG.replace("PRICE", "3600"))
    assert gate(project)["measured"] == ["Adversarial bundle cost"]


def test_a_failure_that_is_not_about_the_leader_is_not_blamed_on_it(project, measure):
    measure()
    found = gate(project, env={})
    assert (found["status"], found["cause"], found["unrelated"]) == ("FAIL", "unrelated", ["Verify lane median"])


def test_an_incumbent_with_another_role_stays_required(project, measure):
    project.write("fledge.local.toml", '[merlin.roster.scout]\nprovider = "held"\nsuites = ["quick"]')
    measure()
    analyst, scout = project.json("roster")
    assert (analyst["verdict"], analyst["gate"]["providers"]) == ("swap", ["new", "held"])
    assert (scout["verdict"], scout["leader"], scout["gate"]) == ("keep", None, None)


def test_a_misspelt_suite_is_refused(project, measure):
    project.write("fledge.toml", CONFIG.replace("PRICE", "1").replace('"hard"', '"hadr"'))
    [line] = project.run("roster", status=2).stderr.splitlines()
    assert line == 'fledge.toml: [merlin.roster.analyst]: unknown suite "hadr"; did you mean "hard"?'


def test_without_roles_it_says_how_to_add_one(project):
    project.write("fledge.toml", "[merlin.bench]\nbuiltin_suites = false")
    done = project.run("roster", "--json")
    assert (done.stdout, "[merlin.roster." in done.stderr) == ("[]\n", True)


@pytest.mark.slow
def test_a_trial_decides_the_advice_until_its_winner_is_adopted(project, server):
    lay_out_trial(project, server, adder(old=0.5, new=1, third=0))
    project.run("trial", "third")
    [role] = project.json("roster")
    assert (role["verdict"], role["command"]) == ("keep", None)
    project.run("trial", "new")
    [role] = project.json("roster", "scout")
    assert (role["verdict"], role["leader"], role["gate"]["providers"]) == ("swap", "new", ["new"])
    assert [(t["challenger"], t["verdict"]) for t in role["trials"]] == [("new", "swap"), ("third", "keep")]
    assert not project.run(*role["command"].split()[1:]).stderr
    [role] = project.json("roster")
    assert (role["incumbent"], role["verdict"]) == ("new", "keep")
    assert "new has since taken the role" in project.run("roster", "scout").stdout


@pytest.mark.parametrize(
    ("file", "old", "new", "reason"),
    [
        ("fledge.toml", "max_vram_gb = 4", "max_vram_gb = 0.5", "limits"),
        ("fledge.toml", 'model = "new"', 'model = "newer"', "another model"),
        ("fledge.toml", 'model = "old"', 'model = "old"\noptions = {top_k = 3}', "options"),
        ("suites/sums.py", "10**6", "10**5", "tests"),
    ],
)
@pytest.mark.slow
def test_a_trial_no_longer_counts_once_its_terms_have_changed(project, server, file, old, new, reason):
    lay_out_trial(project, server, adder(old=0, new=1), role="max_vram_gb = 4")
    project.run("trial", "new")
    project.write(file, (project.root / file).read_text().replace(old, new))
    [role] = project.json("roster")
    assert role["leader"] is None
    assert reason in role["trials"][0]["outdated"]


@pytest.mark.slow
def test_a_model_that_a_trial_found_unfit_stays_so_when_another_term_changes(project, server):
    lay_out_trial(project, server, adder(old=0, new=1), role="max_vram_gb = 0.001")
    project.run("trial", "new")
    project.write("fledge.toml", (project.root / "fledge.toml").read_text() + "tolerate_points = 5\n")
    assert "max_vram_gb is 0.001" in project.run("roster", "--adopt", "scout", "new", status=2).stderr


@pytest.mark.slow
def test_compare_says_why_it_has_nothing_on_a_model_that_was_only_in_a_trial(project, server):
    lay_out_trial(project, server, adder(old=0, new=1))
    project.run("trial", "new")
    assert '"new" has answered only in trials' in project.run("compare", "new", "old", status=2).stderr


@pytest.mark.slow
def test_check_warns_of_a_generator_with_few_questions(project, server):
    lay_out_trial(project, server, adder())
    assert "different question" not in project.run("check").stderr
    project.write("suites/sums.py", "def make(rng, level):\n    return {'a': level, 'b': 50}")
    assert "its 8 rows ask only 2 different questions" in project.run("check").stderr


@pytest.mark.slow
def test_a_lead_on_generated_tests_is_settled_by_a_trial(project, server):
    lay_out_trial(project, server, adder(old=0.5, new=0.8))
    project.run("bench")
    [role] = project.json("roster")
    assert (role["verdict"], role["command"]) == ("too few tests to tell", "merlin trial new --role scout")
