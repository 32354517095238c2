"""The pages that answer "which model?": the front page, and Choosing a provider."""

from collections.abc import Iterator
from itertools import chain

from markupsafe import Markup

from merlin_site.config.settings import MARGIN_POINTS
from merlin_site.decisions.roster import Advice
from merlin_site.gate.inputs import Inputs
from merlin_site.gate.outcome import Outcome
from merlin_site.gate.swap import gate_after_swap
from merlin_site.reports.roster import reason
from merlin_site.scores.figures import hard_suites
from merlin_site.site import charts
from merlin_site.site.content import Content
from merlin_site.site.gate_page import headline
from merlin_site.site.headline import Field, find_field


def pages(content: Content, gate: Outcome) -> dict[str, str]:
    field = find_field(content.pools, content.groups)
    skips = {skip.provider: content.public(skip.reason) for skip in content.history.skips()}
    absent = [name for name in content.config.providers | skips if name not in content.pools | content.tried]
    ends = [*(seen.at for seen in content.observations[-1:]), *(t.ended_at for t in chain(*content.trials.values()))]
    scorecard = content.render(
        "scorecard.md.j2",
        team=content.history.team(),
        advice={advice.role: advice for advice in content.history.advice()},
        reason=reason,
        gate=gate,
        headline=headline(gate),
        field=field,
        hard={name: hard_suites(pool) for name, pool in content.pools.items()},
        unmeasured={name: skips.get(name) for name in absent if name not in content.config.site.hide_providers},
        newest=max(ends, default=None),
    )
    trade_offs, roster = list(_trade_offs(content, field)) if field else [], list(_roster(content))
    choosing = content.render("choosing.md.j2", field=field, trade_offs=trade_offs, roster=roster, margin=MARGIN_POINTS)
    return {"index.md": scorecard, "choosing.md": choosing}


def _trade_offs(content: Content, field: Field) -> Iterator[tuple[str, Markup, list[charts.Point]]]:
    """Each chart, with its name and its best points."""
    axes = [
        ("Time", "Average latency (seconds)", field.speed, 1e3),
        ("VRAM", "VRAM to hold the whole model (GB)", field.vram, 1e9),
        ("Cost", "Cost of one pass (US dollars)", field.cost, 1),
    ]
    for name, title, pick, unit in axes:
        points = pick.points(content.label, unit)
        if chart := content.chart(title, charts.trade_off, points, title):
            yield name, chart, charts.best_trade_offs(points)


def _roster(content: Content) -> Iterator[tuple[Advice, str]]:
    """Each role's advice, with what the swap would do to the gate."""
    for advice in content.history.advice():
        after = gate_after_swap(content.config, content.suites, content.archive, advice, Inputs.from_environment())
        yield advice, content.public(after.sentence) if after else ""
