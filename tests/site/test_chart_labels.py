"""A chart's label cannot be taken for another point's."""

import random
from itertools import combinations
from math import dist

import pytest

from merlin_site.site.chart_labels import fitted_labels, place_labels


def test_a_label_is_next_to_its_own_point_or_joined_to_it():
    chance, labels = random.Random(0), ["model:7b"] * 8
    for _ in range(50):
        spots = [(chance.uniform(100, 160), chance.choice([100, 104, 150])) for _ in labels]
        for spot, place in zip(spots, place_labels(labels, spots, [], (260, 320)), strict=True):
            anchor = (spot[0] + place.dx, spot[1])
            assert place.dy or min(spots, key=lambda other: dist(anchor, other)) == spot


@pytest.mark.parametrize("spot", [(130, 160), (5, 0), (250, 0), (250, 320)])
def test_the_labels_of_points_that_coincide_stay_apart_and_inside(spot):
    boxes = [place.box(spot, "model:7b") for place in place_labels(["model:7b"] * 4, [spot] * 4, [], (260, 320))]
    assert all(a[2] <= b[0] or b[2] <= a[0] or abs(a[1] - b[1]) >= 14 for a, b in combinations(boxes, 2))
    assert all(left >= -8 and right <= 280 and top >= -20 and foot <= 324 for left, top, right, foot in boxes)


def test_a_label_keeps_off_the_line_of_best_trade_offs():
    spots = [(100, 200), (600, 198)]
    assert [place.dx > 0 for place in place_labels(["a:1b", "b:2b"], spots, [spots], (720, 320))] == [False, True]


def test_long_names_on_a_phone_are_numbered_and_no_two_labels_overlap():
    long = [f"qwen3-30b-a3b-Q{bits}_K_M--n-cpu-moe-{layers}" for bits in (3, 4) for layers in (12, 20, 28)]
    names = [*long, *(f"qwen2.5-coder:{size}b" for size in (3, 7, 14, 32)), "通义千问通义千问通义千问"]
    labels, key = fitted_labels(names, 260)
    assert (labels[:6], key) == (list("123456"), [*long, names[-1]])
    assert fitted_labels(names, 720) == (names, [])
    chance = random.Random(0)
    for _ in range(20):
        spots = [(chance.uniform(100, 160), chance.uniform(0, 40)) for _ in labels]
        places = place_labels(labels, spots, [], (260, 320))
        boxes = [place.box(spot, label) for place, spot, label in zip(places, spots, labels, strict=True)]
        assert all(a[2] <= b[0] or b[2] <= a[0] or abs(a[1] - b[1]) >= 13.99 for a, b in combinations(boxes, 2))
