"""The pages that answer "which model?": the front page, and Choosing a provider."""

from collections.abc import Iterator, Sequence

from markupsafe import Markup
from msgspec import Struct

from merlin_site.config.settings import MARGIN_POINTS
from merlin_site.decisions.ranking import Group
from merlin_site.decisions.roster import Advice
from merlin_site.gate.inputs import Inputs
from merlin_site.gate.outcome import Outcome
from merlin_site.gate.swap import gate_after_swap
from merlin_site.reports.roster import reason
from merlin_site.reports.templating import render
from merlin_site.scores.figures import hard_suites
from merlin_site.site import charts
from merlin_site.site.content import Content
from merlin_site.site.gate_page import headline
from merlin_site.site.headline import Field, find_field


class TradeOff(Struct, frozen=True):
    name: str
    chart: Markup
    best: list[str]


def pages(content: Content, groups: Sequence[Group], gate: Outcome) -> dict[str, str]:
    field = find_field(content, groups)
    skips = {skip.provider: content.public(skip.reason) for skip in content.history.skips()}
    absent = [name for name in content.config.providers | skips if name not in content.pools | content.tried]
    ends = [*(seen.at for seen in content.observations), *(t.ended_at for ts in content.trials.values() for t in ts)]
    scorecard = render(
        "scorecard.md.j2",
        site=content,
        team=content.history.team(),
        advice={advice.role: advice for advice in content.history.advice()},
        reason=reason,
        gate=gate,
        headline=headline(gate),
        groups=groups,
        field=field,
        hard={name: hard_suites(pool) for name, pool in content.pools.items()},
        unmeasured={name: skips.get(name) for name in absent if name not in content.config.site.hide_providers},
        newest=max(ends, default=None),
    )
    choosing = render(
        "choosing.md.j2",
        site=content,
        field=field,
        trade_offs=list(_trade_offs(content, field)) if field else [],
        roster=list(_roster(content)),
        margin=MARGIN_POINTS,
    )
    return {"index.md": scorecard, "choosing.md": choosing}


def _trade_offs(content: Content, field: Field) -> Iterator[TradeOff]:
    axes = [
        ("Time", "Average latency (seconds)", field.speed, 1e3),
        ("VRAM", "VRAM to hold the whole model (GB)", field.vram, 1e9),
        ("Cost", "Cost of one pass (US dollars)", field.cost, 1),
    ]
    for name, title, pick, unit in axes:
        points = []
        for amount, s in pick.amounts if pick else []:
            label = content.label(s.provider) + s.figure.marks
            points.append(charts.Point(label, amount / unit, s.figure.pass_rate or 0, s.figure.interval))
        if len(points) > 1 and any(point.rate for point in points):
            yield TradeOff(name, charts.trade_off(points, title), [p.label for p in charts.best_trade_offs(points)])


def _roster(content: Content) -> Iterator[tuple[Advice, str]]:
    """Each role's advice, with what the swap would do to the gate."""
    for advice in content.history.advice():
        after = gate_after_swap(content.config, content.suites, content.archive, advice, Inputs.from_environment())
        yield advice, content.public(after.sentence) if after else ""
