"""`merlin compare`."""

import re

import pytest

from tests.archives import Run, model, rows
from tests.scores.pools import duel, marked

CONFIG = """
[merlin.providers]
big = {type = "ollama", model = "big", cost_per_hour = 3.6}
small = {type = "ollama", model = "small", cost_per_hour = 3.6}
idle = {type = "ollama", model = "idle"}
"""


@pytest.fixture
def run(project):
    project.write("fledge.toml", CONFIG)
    run, (big, small) = Run(project.root / "results"), duel(8, 1, 3)
    run.result("big", "s", marked(big, latency_ms=3000), model=model("big", vram_bytes=9 * 10**9))
    run.result("small", "s", marked(small), model=model("small", vram_bytes=4 * 10**9))
    return run


def test_it_gives_the_record_the_exact_p_and_the_differences(project, run):
    text = re.sub(" +", " ", project.run("compare", "big", "small").stdout)
    assert "big is better: big has 8 wins, 1 loss and 3 ties on 12 tests (p = 0.0391)." in text
    assert "Pass rate 92% 33% +58.3 points" in text
    assert "Time 36.0 s 12.0 s +24.0 s" in text
    assert "VRAM 9.0 GB 4.0 GB +5.0 GB" in text
    assert "Cost $0.0360 $0.0120 +$0.0240" in text
    assert "small won: s/t8" in text


def test_json_is_from_the_first_providers_side(project, run):
    found = project.json("compare", "small", "big")
    assert [found[key] for key in ("wins", "losses", "ties", "p", "winner")] == [1, 8, 3, 20 / 512, "big"]
    assert found["time_ms"] == {"a": 12_000, "b": 36_000, "difference": -24_000}


def test_without_a_common_test_it_gives_the_command(project, run):
    run.result("phi:3b", "other", rows(["x"]))
    text = project.run("compare", "big", "phi:3b", "--suite", "s").stdout
    assert "no graded test in common" in text
    assert "merlin bench -p big --model phi:3b --suite s --stale" in text


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["big", "smal"], 'did you mean "small"?'),
        (["big", "big"], "two different providers"),
        (["big", "idle"], "merlin bench -p idle --suite s"),
        (["big", "small", "--suite", "nope"], 'unknown suite "nope"'),
    ],
)
def test_a_wrong_name_is_one_line(project, run, args, message):
    project.write("suites/s.toml", '[[test]]\nname = "t0"\nprompt = "Hi"\nchecks = [{type = "contains", value = "a"}]')
    [line] = project.run("compare", *args, status=2).stderr.splitlines()
    assert message in line


def test_many_ties_bound_how_much_worse_a_model_can_be(project):
    run, (a, b) = Run(project.root / "results"), duel(0, 1, 103)
    run.result("q4", "s", marked(a))
    run.result("q8", "s", marked(b))
    # Wilson's upper bound on 1 in 104 is 5.2%.
    assert "at most 6 points worse than q8" in project.run("compare", "q4", "q8").stdout
    assert project.json("compare", "q8", "q4")["high"] == pytest.approx(5.25, abs=0.01)
