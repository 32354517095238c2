"""Charts as inline SVG that follows the page's colours. Each is one line of HTML, to stand between blank lines.

Names reach Vega-Lite only as data, never as part of an expression.
"""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from typing import Any

from markupsafe import Markup
from msgspec import Struct

from merlin_site.decisions.betting import Counts, Interval
from merlin_site.reports.templating import day, render
from merlin_site.scores.figures import Figure
from merlin_site.site.chart_labels import fitted_labels, place_labels
from merlin_site.site.drawing import svg
from merlin_site.text import units

Spec = dict[str, Any]

_WIDTHS = {"wide": 720, "narrow": 260}
_HEIGHT = 320
_COLOURS = 6
_INK, _ACCENT, _MUTED, _GRID = (f"var(--chart-{name})" for name in ("ink", "accent", "muted", "grid"))
_FONT = "Liberation Sans, Arial, sans-serif"  # vl-convert ships the first, so text measures the same everywhere.
_CONFIG = {
    "font": _FONT,
    "aria": False,
    "view": {"stroke": None},
    "text": {"color": "var(--chart-label)", "fontSize": 12},
    "axis": {
        "labelColor": _INK,
        "titleColor": _INK,
        "gridColor": _GRID,
        "domain": False,
        "ticks": False,
        "labelFontSize": 12,
        "titleFontSize": 12,
        "titleFontWeight": "normal",
        "labelPadding": 6,
    },
}
# Fixed margins spare Vega a second layout, which would nearly double its time.
_FRAME = {
    "autosize": "none",
    "background": None,
    "config": _CONFIG,
    "padding": {"left": 58, "top": 22, "right": 14, "bottom": 42},
}

_DOT = {"type": "point", "size": 90, "stroke": _ACCENT, "strokeWidth": 1.5, "opacity": 1}
_LIMIT = {"type": "rule", "color": _INK, "strokeDash": [4, 4]}
_AMOUNTS, _PERCENTAGES = {"tickCount": 5, "format": "~r"}, {"tickCount": 5, "format": ".0%"}
_SPAN = {"y": {"field": "low", "type": "quantitative"}, "y2": {"field": "high"}}
_INTERVALS = {"mark": {"type": "rule", "color": _MUTED}, "encoding": _SPAN}
# These two read a `Place` from each row of the data.
_LABEL = {
    "type": "text",
    "align": {"expr": "datum.dx > 0 ? 'left' : 'right'"},
    "dx": {"expr": "datum.dx"},
    "dy": {"expr": "datum.dy"},
}
_LEADER = {"type": "rule", "color": _INK, "x2Offset": {"expr": "datum.dx * 0.9"}, "y2Offset": {"expr": "datum.dy"}}


class Point(Struct, frozen=True):
    label: str
    price: float
    """Time, memory or money: less is better."""
    rate: float
    interval: tuple[float, float] | None = None

    @classmethod
    def of(cls, name: str, price: float, found: Figure) -> "Point":
        return cls(name + found.marks, price, found.pass_rate or 0, found.interval)


class Reading(Struct, frozen=True):
    at: datetime
    value: float
    series: str
    """A line joins only the readings that can be compared."""
    interval: tuple[float, float] | None = None


class Sample(Struct, frozen=True):
    label: str
    """A line joins the samples that share it."""
    context_tokens: int
    value: float
    hollow: bool = False
    series: int = 0
    """Chooses the colour, so that a model keeps its own from chart to chart."""


def best_trade_offs(points: Sequence[Point]) -> list[Point]:
    """Those that no other point matches on both counts and beats on one, cheapest first.

    A model that passes nothing is no trade-off, however little it costs.
    """

    def beats(a: Point, b: Point) -> bool:
        return a.price <= b.price and a.rate >= b.rate and (a.price, a.rate) != (b.price, b.rate)

    unbeaten = (p for p in points if p.rate and not any(beats(other, p) for other in points))
    return sorted(unbeaten, key=lambda p: p.price)


def trade_off(points: Sequence[Point], title: str) -> Markup | None:
    """Pass rate against what `title` names, with the best trade-offs filled and joined. None if there is no choice."""
    best = best_trade_offs(points)
    if len(points) < 2 or not best:
        return None
    least, most = min(p.price for p in points), max(p.price for p in points)
    logarithmic = least > 0 and most / least > 20
    domain = (least / 1.5, most * 1.5) if logarithmic else (0, most * 1.1 or 1)
    warp: Callable[[float], float] = math.log if logarithmic else float
    shares = [(warp(p.price) - warp(domain[0])) / (warp(domain[1]) - warp(domain[0])) for p in points]
    ticks = {"values": _round_numbers(*domain), "tickCount": 1000} if logarithmic else {"tickCount": 5}
    marks = {**ticks, "format": "~r", "labelOverlap": "greedy", "labelSeparation": 8}
    x = _axis("price", f"{title}, log scale" if logarithmic else title, domain, marks)
    x["scale"]["type"] = "log" if logarithmic else "linear"
    top = _ceiling(p.interval[1] if p.interval else p.rate for p in points)
    y = {"y": _axis("rate", "Pass rate", (0, top), _PERCENTAGES)}
    fill = {"condition": {"test": "datum.best", "value": _ACCENT}, "value": "var(--chart-paper)"}
    frontier = {"type": "line", "color": _ACCENT, "strokeDash": [4, 4], "strokeWidth": 1.5}
    ends = {"x2": {"field": "price"}, "y2": {"field": "rate"}}
    layers = [
        _INTERVALS,
        {"mark": _LEADER, "encoding": y | ends, "transform": [{"filter": "datum.dy"}]},
        {"mark": frontier, "encoding": y, "transform": [{"filter": "datum.best"}]},
        {"mark": _DOT, "encoding": y | {"fill": fill}},
        {"mark": _LABEL, "encoding": y | {"text": {"field": "label"}}},
    ]

    def spec(width: int, labels: list[str]) -> Spec:
        spots = [(share * width, (1 - p.rate / top) * _HEIGHT) for share, p in zip(shares, points, strict=True)]
        line = sorted(spot for spot, p in zip(spots, points, strict=True) if p in best)
        places = place_labels(labels, spots, [line], (width, _HEIGHT))
        values = [
            {"price": p.price, "rate": p.rate, "best": p in best, "label": text, **_ends(p.interval), **place._asdict()}
            for p, text, place in zip(points, labels, places, strict=True)
        ]
        return {"data": {"values": values}, "encoding": {"x": x}, "layer": layers, "height": _HEIGHT}

    description = f"Pass rate against {title}. Best trade-offs: {', '.join(p.label for p in best)}"
    return _chart(description, spec, [point.label for point in points])


def history(readings: Sequence[Reading], title: str, rates: bool) -> Markup:
    """One reading for each run, oldest first and evenly spaced. It is half a page wide."""
    values = [
        {"run": index, "value": reading.value, "series": reading.series, **_ends(reading.interval)}
        for index, reading in enumerate(readings)
    ]
    days = {"name": "days", "value": [day(reading.at) for reading in readings]}
    ends = sorted({0, len(readings) - 1})
    marks = {"values": ends, "labelExpr": "days[datum.value]", "grid": False, "labelOverlap": "greedy"}
    x = _axis("run", None, (-0.5, len(readings) - 0.5), marks)
    amounts = {"field": "value", "type": "quantitative", "title": title, "axis": _AMOUNTS}
    top = _ceiling(reading.interval[1] if reading.interval else reading.value for reading in readings)
    y = {"y": _axis("value", title, (0, top), _PERCENTAGES) if rates else amounts}
    layers = [
        _INTERVALS,
        {"mark": {"type": "line", "color": _ACCENT}, "encoding": y | {"detail": {"field": "series"}}},
        {"mark": {"type": "circle", "color": _ACCENT, "opacity": 1, "size": 45}, "encoding": y},
    ]
    spec = {"data": {"values": values}, "params": [days], "encoding": {"x": x}, "layer": layers, "height": 160}
    return _chart(f"{title}, run by run", lambda *_: spec, widths={"half": 360})


def against_context(samples: Sequence[Sample], title: str, limit: float | None = None) -> Markup:
    """A line for each label, named at its end. The `samples` of a label come smallest first."""
    sizes = sorted({sample.context_tokens for sample in samples})
    last = list({sample.label: sample for sample in samples}.values())
    top = 1.1 * max(limit or 0, *(sample.value for sample in samples)) or 1
    # The axis counts doublings, and leaves room on the right for the names.
    first, end = math.log2(sizes[0]), math.log2(sizes[-1])
    left, right = first - 0.08 * (end - first or 1), end + 0.3 * (end - first or 1)
    names = {"name": "sizes", "value": [units.context(size) for size in sizes]}
    ticks = {"name": "ticks", "value": [math.log2(size) for size in sizes]}
    marks = {"values": ticks["value"], "labelExpr": "sizes[indexof(ticks, datum.value)]", "labelOverlap": "greedy"}
    x = _axis("x", "Context (tokens), log scale", (left, right), marks)
    y = _axis("y", title, (0, top), _AMOUNTS)
    values = list(map(_sample_row, samples))
    colour, fill = ({"field": field, "type": "nominal", "scale": None} for field in ("colour", "fill"))
    at, text = {"x": x, "y": y}, {"text": {"field": "label"}}
    layers: list[Spec] = [
        {"mark": {"type": "line"}, "encoding": at | {"detail": {"field": "line"}, "color": colour}},
        {"mark": _DOT, "encoding": at | {"fill": fill, "stroke": colour}},
    ]
    if limit:
        card = {"values": [{"x": left, "y": limit, "dx": 4, "dy": -9, "label": "The card's limit"}]}
        layers.append({"data": card, "mark": _LIMIT, "encoding": {"y": y}})
        layers.append({"data": card, "mark": _LABEL, "encoding": at | text})

    def spec(width: int, labels: list[str]) -> Spec:
        lines = defaultdict(list)
        for row in values:
            lines[row["line"]].append(((row["x"] - left) / (right - left) * width, (1 - row["y"] / top) * _HEIGHT))
        found = place_labels(labels, [line[-1] for line in lines.values()], list(lines.values()), (width, _HEIGHT))
        places = zip(map(_sample_row, last), labels, found, strict=True)
        data = {"values": [{**end, "label": label, **place._asdict()} for end, label, place in places]}
        leaders = {"mark": _LEADER, "encoding": at | {"x2": {"field": "x"}, "y2": {"field": "y"}}}
        coloured = {"mark": _LABEL, "encoding": at | text | {"color": colour}}
        named = [leaders | {"transform": [{"filter": "datum.dy"}]}, coloured]
        whole = [*layers, {"data": data, "layer": named}]
        return {"data": {"values": values}, "params": [names, ticks], "layer": whole, "height": _HEIGHT}

    return _chart(f"{title}, against the size of the context", spec, [sample.label for sample in last])


def _sample_row(sample: Sample) -> Spec:
    colour = f"var(--chart-series-{sample.series % _COLOURS})"
    fill = "var(--chart-paper)" if sample.hollow else colour
    x = math.log2(sample.context_tokens)
    return {"x": x, "y": sample.value, "line": sample.label, "colour": colour, "fill": fill}


def narrowing(steps: Iterable[tuple[Counts, Interval]], thresholds: Sequence[float]) -> Markup:
    """A trial's lead and its interval against the tests asked, with a line at 0 and a dashed one at each threshold."""
    values = [{"tests": counts.tests, "lead": counts.lead, **_ends((band.low, band.high))} for counts, band in steps]
    marks = {"tickCount": 6, "tickMinStep": 1, "format": "d", "grid": False}
    x = _axis("tests", "Tests asked", (values[0]["tests"], values[-1]["tests"]), marks)
    y = {"type": "quantitative", "title": "Lead (points)", "scale": {"domain": [-100, 100]}, "axis": {"tickCount": 5}}
    band = {"type": "area", "color": _MUTED, "opacity": 0.5}
    level = {"y": y | {"field": "data"}}
    layers = [
        {"mark": band, "encoding": {"x": x, "y": y | {"field": "low"}, "y2": {"field": "high"}}},
        {"data": {"values": [0]}, "mark": {"type": "rule", "color": _INK}, "encoding": level},
        {"data": {"values": list(thresholds)}, "mark": _LIMIT, "encoding": level},
        {"mark": {"type": "line", "color": _ACCENT}, "encoding": {"x": x, "y": y | {"field": "lead"}}},
    ]
    spec = {"data": {"values": values}, "layer": layers, "height": 260}
    return _chart("The lead and its interval, against the tests asked", lambda *_: spec)


def _chart(
    description: str,
    spec: Callable[[int, list[str]], Spec],
    names: Sequence[str] = (),
    widths: dict[str, int] = _WIDTHS,
) -> Markup:
    """`spec` is given a width, and the label that each of the `names` has at that width."""
    drawings = []
    for size, width in widths.items():
        labels, key = fitted_labels(names, width)
        whole = spec(width, labels) | _FRAME | {"width": width}
        drawings.append((size, Markup(re.sub(r"\s+", " ", svg(whole))), key))
    return Markup(render("chart.html.j2", description=description, drawings=drawings).strip())


def _ceiling(rates: Iterable[float]) -> float:
    """The top of an axis of pass rates, which is lower when all are weak. Its foot is always zero."""
    highest = max(rates)
    return next((top for top in (0.25, 0.5) if highest <= top), 1)


def _axis(field: str, title: str | None, domain: tuple[float, float], marks: Spec) -> Spec:
    scale = {"domain": domain, "nice": False}
    return {"field": field, "type": "quantitative", "title": title, "scale": scale, "axis": marks}


def _round_numbers(low: float, high: float) -> list[float]:
    """Ticks for a logarithmic axis: 1, 2, 5, 10 and so on."""
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)))
    return [tick for power in powers for digit in (1, 2, 5) if low <= (tick := float(f"{digit}e{power}")) <= high]


def _ends(interval: tuple[float, float] | None) -> Spec:
    return {"low": interval[0], "high": interval[1]} if interval else {"low": None, "high": None}
