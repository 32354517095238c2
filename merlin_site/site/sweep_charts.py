"""A sweep's variants side by side, for the page of each."""

from collections.abc import Collection, Sequence

from markupsafe import Markup

from merlin_site.decisions.causes import newest_answers
from merlin_site.decisions.comparison import loaded_model
from merlin_site.decisions.ranking import rank
from merlin_site.reports.scores import figure_cells
from merlin_site.reports.speed import vram_cell
from merlin_site.reports.table import Table, Text
from merlin_site.reports.templating import page_name
from merlin_site.results.records import GRADED
from merlin_site.scores.pooling import Pool, pool_providers
from merlin_site.site import charts
from merlin_site.site.content import Content
from merlin_site.site.headline import find_field

_FEWEST_TESTS = 6
"""A variant that a trial dropped sooner, as unfit, must not cut the others' figures down to its own few tests."""


def sweeps(content: Content, providers: Collection[str]) -> dict[str, Markup]:
    """For each of the `providers` that is a variant. It is empty until two variants have answered the same tests."""
    parents = {name: parent for name, parent in content.config.parents.items() if name in providers}
    sections = {parent: _section(content, parent) for parent in set(parents.values())}
    return {name: sections[parent] for name, parent in parents.items()}


def _section(content: Content, parent: str) -> Markup:
    """From benchmarks, unless trials compare more of the variants."""
    label = content.config.values_of
    variants = [name for name in content.config.variants(parent) if name not in content.history.hidden]
    benched = {name: content.pools[name] for name in variants if name in content.pools}
    tried = _on_shared_tests(content, [name for name in variants if name in content.tried])
    fields = [(pools, field) for pools in (benched, tried) if (field := find_field(pools, rank(pools)))]
    if not fields:
        return Markup()
    pools, field = max(fields, key=lambda found: len(found[1].group.ranked))
    table, shown = Table(), {standing.provider: standing.figure for standing in field.group.standings}
    for name, found in shown.items():
        figures = figure_cells(found, "Pass rate", "95% interval", "Avg latency", "Tokens/s")
        link = f"{page_name(name)}.html"
        table.add(Text("Variant", label(name), link=link), *figures, vram_cell(loaded_model(pools[name])))
    memory = ("VRAM (GB)", field.vram) if field.vram else ("System memory (GB)", field.ram)
    axes = (("Average latency (seconds)", field.speed, 1e3), (*memory, 1e9))
    drawn = [chart for title, pick, unit in axes if (chart := charts.trade_off(pick.points(label, unit), title))]
    notes = {"from_trials": pools is tried, "left_out": [label(name) for name in variants if name not in shown]}
    return Markup(content.render("sweep.html.j2", group=field.group, table=table, charts=drawn, **notes))


def _on_shared_tests(content: Content, variants: Sequence[str]) -> dict[str, Pool]:
    """Each trial stops at a test of its own, so only the tests that all the variants answered can compare them."""
    answers = {}
    for name in variants:
        graded = (
            s for s in newest_answers(content.history, name) if s.row.status in GRADED and not s.row.may_be_outage
        )
        answers[name] = {(seen.result.suite, seen.row.name, seen.row.hash): seen for seen in graded}
    shared, kept = {test for own in answers.values() for test in own}, []
    for own in sorted(answers.values(), key=len, reverse=True):
        if len(shared & own.keys()) >= _FEWEST_TESTS:
            shared &= own.keys()
            kept.append(own)
    rows = [seen for own in kept for test, seen in own.items() if test in shared]
    return pool_providers(sorted(rows, key=lambda seen: (seen.at, seen.path)), {}, content.config.providers)
