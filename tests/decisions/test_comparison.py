"""Only like is compared with like."""

from math import comb

import pytest

from merlin_site.decisions.comparison import compare
from merlin_site.decisions.comparison_wording import price_text, verdict_text
from tests.archives import model, row
from tests.scores.pools import duel, marked, pooled, ran


def versus(*results, suites=None):
    pools = pooled(*results)
    return compare(pools["a"], pools["b"], suites)


@pytest.mark.parametrize(
    ("wins", "losses", "winner"), [(5, 0, None), (6, 0, "a"), (7, 1, None), (1, 8, "b"), (0, 0, None)]
)
def test_a_winner_is_named_only_below_five_percent(wins, losses, winner):
    a, b = duel(wins, losses, 3)
    found = versus(ran("a", a), ran("b", b))
    assert (found.wins, found.losses, found.ties, found.winner) == (wins, losses, 3, winner)
    assert verdict_text(found).startswith(f"{winner} is better" if winner else "Too few tests to tell")


def test_a_pair_needs_a_graded_row_on_both_sides():
    found = versus(ran("a", "+++++e"), ran("b", "tue? -"))
    assert (found.tests, found.wins, found.unpaired, found.timeouts) == (2, 2, 4, (0, 1))


def test_a_pair_needs_the_same_hash_and_suite():
    found = versus(ran("a", "++"), ran("b", marked("--", hash="edited")), ran("b", "--", "other"))
    assert (found.tests, found.p, found.pass_rate, found.time_ms) == (0, 1, None, None)


def test_only_the_chosen_suites_are_compared():
    found = versus(ran("a", "+"), ran("b", "-"), ran("a", "--", "x"), ran("b", "++", "x"), suites=["s"])
    assert (found.won, found.lost, found.unpaired) == ((("s", "t0"),), (), 0)


def test_half_points_are_no_win():
    assert versus(ran("a", [row("x", "fail", score=0.5)]), ran("b", [row("x", "fail")])).ties == 1


def test_repeats_do_not_add_tests():
    found = versus(*(ran(name, marks, day=day) for day in range(9) for name, marks in (("a", "++"), ("b", "--"))))
    assert (found.wins, found.p) == (2, 0.5)


def test_a_provider_is_not_beaten_for_having_run_more_often():
    assert versus(ran("a", "+"), ran("b", "-"), ran("b", "+", day=1)).ties == 1


def test_time_and_cost_cover_only_tests_that_both_were_asked():
    a, b = marked("++++", latency_ms=3000, cost_usd=0.5), marked("++u", latency_ms=1000, cost_usd=0.25)
    found = versus(ran("a", a), ran("b", b))
    assert (found.timed, found.time_ms.difference, found.cost_usd.difference) == (2, 4000, 0.5)


def test_time_and_memory_are_not_compared_across_machines():
    a, b = model("a", vram_bytes=0), model("b", vram_bytes=5 * 10**9)
    found = versus(ran("a", "+", machine="laptop", model=a), ran("b", "+", machine="tower", model=b))
    assert (found.tests, found.machine, found.time_ms, found.vram_bytes) == (1, None, None, None)
    assert "not comparable" in price_text(found)


def test_an_earlier_timing_on_the_shared_machine_is_used():
    laptop = ran("a", marked("+", latency_ms=50_000), day=1, machine="laptop")
    found = versus(ran("a", marked("+", latency_ms=3000)), laptop, ran("b", "+"))
    assert (found.machine, found.time_ms.difference) == ("testbed", 2000)


@pytest.mark.parametrize(
    ("a", "b", "words"),
    [
        ((11, 8), (5, 0), "VRAM: 6.0 GB more (11.0 GB against 5.0 GB), and 8.0 GB of a sits in system memory."),
        ((0, 2), (0, 3), "VRAM: none, as both ran on the CPU; system memory: 1.0 GB less (2.0 GB against 3.0 GB)."),
    ],
)
def test_the_price_names_what_spills(a, b, words):
    loaded = [model(n, vram_bytes=vram * 10**9, spill_bytes=spill * 10**9) for n, (vram, spill) in (("a", a), ("b", b))]
    assert words in price_text(versus(*(ran(each.name, "+", model=each) for each in loaded)))


@pytest.mark.parametrize("tests", [6, 20])
def test_the_interval_covers_the_true_lead_and_agrees_with_the_exact_test(tests):
    found = {}
    for wins, losses in ((w, x) for w in range(tests + 1) for x in range(tests + 1 - w)):
        a, b = duel(wins, losses, tests - wins - losses)
        pools = pooled(ran("a", a), ran("b", b))
        found[wins, losses] = c = compare(pools["a"], pools["b"])
        assert (c.winner is None) == (c.low <= 0 <= c.high)
    for win, loss in [(0.15, 0.15), (0.2, 0.1), (0.45, 0.05), (0, 0.05), (0.01, 0.02)]:
        covered = sum(
            comb(tests, w) * comb(tests - w, x) * win**w * loss**x * (1 - win - loss) ** (tests - w - x)
            for (w, x), c in found.items()
            if c.low <= 100 * (win - loss) <= c.high
        )
        assert covered >= 0.93
