"""The Speed page: each model's speed and memory against its context, and what a right answer costs."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from markupsafe import Markup

from merlin_site.scores.figures import effort
from merlin_site.scores.speed import Curve, SizeFigure, Spread
from merlin_site.site import charts
from merlin_site.site.content import Content

Measure = Callable[[SizeFigure], float | None]


def page(content: Content) -> str:
    by_place = defaultdict(list)  # Only the curves of one machine can be compared.
    for curve in content.history.speed():
        by_place[curve.where.casefold()].append(curve)
    places = [(found, dict(_charts(content, found))) for _, found in sorted(by_place.items())]
    efforts = {s.provider: effort(content.pools[s.provider], g.suites) for g in content.groups for s in g.standings}
    return content.render("speed.md.j2", places=places, efforts=efforts)


def _charts(content: Content, curves: Sequence[Curve]) -> Iterator[tuple[str, Markup]]:
    on_gpu = any(size.vram_bytes for curve in curves for size in curve.sizes)
    card = next((curve.machine.vram_bytes / 1e9 for curve in curves if curve.machine.vram_bytes and on_gpu), None)
    memory = ("VRAM", "VRAM to hold the whole model (GB)") if on_gpu else ("Memory", "System memory (GB)")
    axes: list[tuple[str, str, Measure, float | None]] = [
        ("First token", "Time to the first token (seconds)", lambda size: _median(size.ttft_ms, 1000), None),
        ("Writing", "Tokens written per second", lambda size: _median(size.tokens_per_second), None),
        (*memory, _gigabytes, card),
    ]
    for name, title, measure, limit in axes:
        samples = [
            charts.Sample(content.label(curve.provider), size.context_tokens, value, size.spills, series)
            for series, curve in enumerate(curves)
            for size in curve.sizes
            if size.status == "measured" and (value := measure(size)) is not None
        ]
        if samples:
            yield name, content.chart(f"{title} {curves[0].where}", charts.against_context, samples, title, limit)


def _median(spread: Spread | None, unit: int = 1) -> float | None:
    return spread.median / unit if spread else None


def _gigabytes(size: SizeFigure) -> float | None:
    return None if size.vram_bytes is None else (size.vram_bytes + (size.spill_bytes or 0)) / 1e9
