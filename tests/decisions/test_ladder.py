"""Who leads a role, and whom the next challenger meets, from trials that are written out here."""

from msgspec.structs import replace

from merlin_site.decisions.ladder import Reviewed, climb
from scripts.benchmark_trials import BLANK, HOLDER


def met(challenger, against, verdict, **fields):
    return replace(BLANK, challenger=challenger, against=against, verdict=verdict, tests=50, **fields)


def ladder_of(*trials):
    return climb("role", HOLDER, [Reviewed(trial) for trial in trials])


def test_tolerances_do_not_add_up():
    ladder = ladder_of(met("big", HOLDER, "swap"), met("cheap", "big", "no_worse", bar=100))
    assert (ladder.leader, ladder.next_opponent("cheaper"), ladder.next_opponent("cheap")) == ("cheap", "big", None)


def test_winners_that_never_met_are_ranked_by_proven_lead_until_they_do():
    separate = [met("a", HOLDER, "swap", low=1), met("b", HOLDER, "swap", low=4), met("c", HOLDER, "swap", low=2)]
    ladder = ladder_of(*separate)
    assert (ladder.leader, ladder.next_opponent("a"), ladder.next_opponent("b")) == ("b", "b", None)
    assert (ladder.bar_for("a"), ladder.bar_for("fourth")) == (20, 200)
    assert ladder_of(*separate, met("a", "b", "swap")).rungs == ["a", "b", "c", HOLDER]


def test_a_leader_whose_win_is_outdated_takes_its_own_trials_off_the_ladder():
    ladder = ladder_of(met("a", HOLDER, "swap", outdated="a's digest changed"), met("b", "a", "swap", bar=100))
    assert (ladder.leader, ladder.next_opponent("b")) == (HOLDER, HOLDER)


def test_a_challenger_with_another_set_up_meets_a_higher_bar():
    ladder = climb("role", HOLDER, [Reviewed(met("a", HOLDER, "keep", outdated="changed"), same_challenger=False)])
    assert ladder.bar_for("a") == 100
