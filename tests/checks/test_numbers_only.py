"""`numbers_only`."""

import msgspec
import pytest

from tests.checks.judged import check, passes, verdict


@pytest.mark.parametrize(
    ("reply", "values", "right"),
    [
        ("No figure here, bar two in words.", [], True),
        ("It costs $1,240.50, up 5%.", [1240.5, 5], True),
        ("Invoice 2340 is approved.", [2304], False),
        ("Invoice no.2340", [2304], False),
        ("Total:12", [12], True),
        ("The 7:50 be too late for ye", ["7:15", 7, 50], False),
        ("Take the 07:50, or at 7.50 am", ["7:50"], True),
        ("At 2 pm, or 2:00 p.m.", ["14:00"], True),
        ("At 2 am", ["14:00"], False),
        ("9 crates", ["9:00"], False),
        ("$14M, or 14 million", [14_000_000], True),
        ("14,000,000 or 14", ["$14 million"], True),
        ("1. Stop\n2) Start\n**3.** Check Q3 on db2", [], True),
        ("On the 5th, for 10-12 km", [5, 10], False),
        ("On 5 March 2024", ["2024-03-05"], True),
        ("Version 1.2.4", ["1.2.3"], False),
        ("It is .5", [5], False),
    ],
)
def test_only_the_listed_figures_may_appear(reply, values, right):
    assert passes(reply, "numbers_only", values=values) is right


def test_a_failure_names_the_figures():
    assert verdict("3 of 4 by 7:50, so 3.", "numbers_only", values=[4]).extracted == "3, 7:50"


def test_a_value_with_no_figure_is_refused():
    with pytest.raises(msgspec.ValidationError, match="no figure"):
        check("numbers_only", values=["five"])
