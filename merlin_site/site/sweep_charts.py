"""A sweep's variants side by side, for the page of each."""

from markupsafe import Markup
from msgspec import Struct

from merlin_site.decisions.ranking import Group, rank
from merlin_site.reports.scores import figure_cells
from merlin_site.reports.speed import vram_cell
from merlin_site.reports.table import Table, Text
from merlin_site.reports.templating import page_name
from merlin_site.site import charts
from merlin_site.site.content import Content
from merlin_site.site.headline import find_field


class Sweep(Struct, frozen=True):
    parent: str
    group: Group
    table: Table
    charts: list[Markup]


def sweep(content: Content, parent: str) -> Sweep | None:
    """None until two of its variants have answered the same tests."""
    config = content.config
    pools = {name: content.pools[name] for name in config.variants(parent) if name in content.pools}
    if not (field := find_field(pools, rank(pools))):
        return None
    table = Table()
    for standing in field.group.standings:
        name = Text("Variant", config.values_of(standing.provider), link=f"{page_name(standing.provider)}.html")
        figures = figure_cells(standing.figure, "Pass rate", "95% interval", "Avg latency", "Tokens/s")
        table.add(name, *figures, vram_cell(content.loaded[standing.provider]))
    memory = ("VRAM (GB)", field.vram) if field.vram else ("System memory (GB)", field.ram)
    axes = (("Average latency (seconds)", field.speed, 1e3), (*memory, 1e9))
    drawn = (charts.trade_off(pick.points(config.values_of, unit), title) for title, pick, unit in axes)
    return Sweep(parent, field.group, table, list(filter(None, drawn)))
