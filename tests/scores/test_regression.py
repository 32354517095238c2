"""An unchanged model is seldom said to have got worse, and one that did get worse is caught.

`python -m tests.scores.test_regression` prints the larger simulation that the manual quotes.
"""

import random
from datetime import timedelta

import pytest

from merlin_site.results.archive import Observation
from merlin_site.results.records import Machine, ResultHead
from merlin_site.scores.regression import find_regression
from tests.archives import SETTINGS, START, TOOL, model, row

TESTS = 100
ROWS = [(row(f"t{number}", "fail"), row(f"t{number}", "pass")) for number in range(TESTS)]
HISTORIES = {
    "one rerun": {"runs": 2},
    "unequal repeats": {"runs": 6, "repeats": (1, 3, 5)},
    "52 runs": {"runs": 52},
    "52 runs on 13 set-ups": {"runs": 52, "runs_per_setup": 4},
}


def share_raised(histories, runs, repeats=(1,), runs_per_setup=99, fall=0.0):
    """Each test has its own chance of a pass, between 20% and 95%. The last run's is lower by `fall`."""
    rng, raised = random.Random(1), 0
    heads = [
        ResultHead(
            run=f"run{day:03}",
            started_at=START + timedelta(day),
            provider="a",
            suite="s",
            model=model("a"),
            settings=SETTINGS,
            machine=Machine(name="testbed", server=f"Ollama {day // runs_per_setup}"),
            tool=TOOL,
        )
        for day in range(runs)
    ]
    for _ in range(histories):
        chances = [rng.uniform(0.2, 0.95) for _ in ROWS]
        rows = [
            Observation("", head, outcomes[rng.random() < chance - (fall if head is heads[-1] else 0)])
            for head in heads
            for _ in range(rng.choice(repeats))
            for outcomes, chance in zip(ROWS, chances, strict=True)
        ]
        raised += find_regression(rows, lambda seen: True) is not None
    return raised / histories


@pytest.mark.slow
@pytest.mark.parametrize("name", HISTORIES)
def test_an_unchanged_model_is_called_worse_in_at_most_one_rerun_in_a_hundred(name):
    assert share_raised(400, **HISTORIES[name]) <= 0.01


@pytest.mark.parametrize("name", HISTORIES)
def test_a_fall_of_forty_points_is_caught(name):
    assert share_raised(10, fall=0.4, **HISTORIES[name]) == 1


if __name__ == "__main__":
    for name, history in HISTORIES.items():
        false_alarms, caught = share_raised(3000, **history), share_raised(300, fall=0.25, **history)
        print(f"{name}: {false_alarms:.2%} of 3,000 unchanged; {caught:.0%} of 300 falls of 25 points", flush=True)
