"""Finds room for the label of each point of a chart. All figures are pixels, with y growing downwards."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from math import dist
from typing import NamedTuple

from rich.cells import cell_len

from merlin_site.text.escaping import visible

Spot = tuple[float, float]
Box = tuple[float, float, float, float]

_CHARACTER = 6.4  # A little over the font's average width.
_STEP = 8  # Between the spots that stand for a line: less than a label's height.


class Place(NamedTuple):
    """From the point to the near end of its label. A line must join the two unless they are level."""

    dx: int
    dy: int

    def box(self, spot: Spot, label: str) -> Box:
        """With room at the far end, so that the label cannot seem to belong to a point there."""
        near, y, length = spot[0] + self.dx, spot[1] + self.dy, _CHARACTER * cell_len(label) + 8
        return (near, y - 7, near + length, y + 7) if self.dx > 0 else (near - length, y - 7, near, y + 7)


_ROWS = [0, *(side * distance for distance in range(17, 170, 15) for side in (-1, 1))]
_NEAREST_FIRST = [Place(side * (16 if dy else 9), dy) for dy in _ROWS for side in (1, -1)]


def fitted_labels(names: Sequence[str], width: int) -> tuple[list[str], list[str]]:
    """A label for each name, and the key: the names that have a number, since they may fit on neither side of a point.

    Cutting them short would not do, as a sweep's variants can differ in any one character.
    """
    labels, key = [], []
    for name in map(visible, names):
        if _CHARACTER * cell_len(name) > width / 2 - 10:
            key.append(name)
            labels.append(str(len(key)))
        else:
            labels.append(name)
    return labels, key


def place_labels(labels: Sequence[str], spots: Sequence[Spot], lines: Sequence[list[Spot]], size: Spot) -> list[Place]:
    """The nearest places inside the chart that cover no point or label and, if possible, no line."""
    taken: list[Box] = [(x - 6, y - 6, x + 6, y + 6) for x, y in spots]
    strokes = [box for line in lines for start, end in pairwise(line) for box in _along(start, end)]
    written: list[Box] = []

    def fault(place: Place, spot: Spot, label: str) -> int:
        box = place.box(spot, label)
        outside = box[0] < -8 or box[2] > size[0] + 20 or box[1] < -20 or box[3] > size[1] + 4
        crosses = any(_overlap(box, stroke) for stroke in strokes)
        struck = any(_overlap(part, other) for part in _leader(spot, place) for other in written)
        anchor = (spot[0] + place.dx, spot[1])
        mistaken = not place.dy and any(dist(anchor, other) < dist(anchor, spot) for other in spots)
        covered = sum(_overlap(box, other) for other in taken + written)
        return 16 * mistaken + 8 * outside + 4 * covered + 2 * struck + crosses

    places = []
    for label, spot in zip(labels, spots, strict=True):
        place = min(_NEAREST_FIRST, key=lambda place: fault(place, spot, label))
        places.append(place)
        written.append(place.box(spot, label))
        strokes += _leader(spot, place)
    return places


def _leader(spot: Spot, place: Place) -> Iterator[Box]:
    return _along(spot, (spot[0] + place.dx, spot[1] + place.dy))


def _along(start: Spot, end: Spot) -> Iterator[Box]:
    dx, dy = end[0] - start[0], end[1] - start[1]
    steps = int(max(abs(dx), abs(dy)) / _STEP) + 1
    for step in range(1, steps):
        x, y = start[0] + dx * step / steps, start[1] + dy * step / steps
        yield x, y, x, y


def _overlap(a: Box, b: Box) -> bool:
    return a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3]
