"""A price added later is applied to the stored tokens and time."""

import pytest

from merlin_site.config.settings import Prices, Provider
from merlin_site.scores.cost import cost
from tests.archives import row
from tests.scores.pools import ran

BY_TOKEN = {"input_cost_per_mtok": 3, "output_cost_per_mtok": 15}
USED = {"input_tokens": 2000, "output_tokens": 1000, "latency_ms": 60_000}


@pytest.mark.parametrize(
    ("stored", "today", "expected"),
    [
        ({}, {}, None),
        ({}, BY_TOKEN, 0.021),
        ({}, {"cost_per_hour": 0.06}, 0.001),
        ({}, BY_TOKEN | {"cost_per_hour": 0.06}, 0.022),
        ({}, {"cost_per_hour": 0}, 0),
        ({"output_tokens": None}, BY_TOKEN, None),
        ({"cost_usd": 0.5}, {}, 0.5),
        ({"cost_usd": 0.5}, BY_TOKEN, 0.021),
        ({"cost_usd": 0.5}, BY_TOKEN | {"model": "another"}, 0.5),
        ({}, BY_TOKEN | {"model": "another"}, None),
    ],
)
def test_todays_price_applies_to_the_same_model(stored, today, expected):
    [seen] = ran("a", [row("x", **(USED | stored))])
    assert cost(seen, Provider(**({"type": "openai", "model": "a"} | today))) == pytest.approx(expected)


def test_the_stored_cost_stands_when_the_price_is_unchanged_or_the_provider_is_gone():
    [seen] = ran("a", [row("x", cost_usd=0.5, **USED)], prices=Prices(**BY_TOKEN))
    assert cost(seen, Provider(type="openai", model="a", **BY_TOKEN)) == cost(seen, None) == 0.5
