"""The figures of `merlin speed`, with a row for each size of context."""

from collections import defaultdict
from collections.abc import Callable, Sequence

from merlin_site.config.settings import Config
from merlin_site.reports.table import Cell, Table, Text
from merlin_site.results.records import Model
from merlin_site.scores.speed import Curve, SizeFigure, Spread
from merlin_site.text import units
from merlin_site.text.escaping import one_line
from merlin_site.text.terminal import note, print_json, say


def print_curves(config: Config, curves: Sequence[Curve], as_json: bool) -> None:
    if as_json:
        print_json([line for curve in curves for line in curve.lines()])
        for curve in curves:
            for remark in remarks(curve):
                note(f"{curve.provider}: {remark}")
        return
    tables = defaultdict(list)
    for curve in curves:
        tables[config.parents.get(curve.provider, curve.provider), curve.where].append(curve)
    for (name, where), found in tables.items():
        say(one_line(f"{name} {where}"))
        if variants := {config.values_of(c.provider): c for c in found if c.provider in config.parents}:
            _print_variants(variants)
        else:
            _print_curve(found[0])
        say()
    if any(size.samples > 1 for curve in curves for size in curve.sizes):
        say("Each figure is a median, with the lowest and the highest sample in brackets.")


def _print_curve(curve: Curve) -> None:
    curve_table(curve).print()
    say(f"It {curve.usable_text}.")
    for remark in remarks(curve):
        say(one_line(remark))


def _print_variants(curves: dict[str, Curve]) -> None:
    """The rows of one size stand together, since they are the ones to compare."""
    rows = sorted(((name, size) for name in curves for size in curves[name].sizes), key=lambda r: r[1].context_tokens)
    Table([Text("Variant", name), *size_cells(size), _notes(size)] for name, size in rows).print()
    for name, curve in curves.items():
        say(one_line(f"{name} {curve.usable_text}."))
        for remark in remarks(curve):
            say(one_line(f"{name}: {remark}"))


def remarks(curve: Curve) -> list[str]:
    faults = [f"At {units.context(size.context_tokens)}, {size.fault_text}" for size in curve.sizes if size.error]
    return faults + curve.fall_texts


def curve_table(curve: Curve) -> Table:
    return Table([*size_cells(size), _notes(size)] for size in curve.sizes)


def _notes(size: SizeFigure) -> Text:
    return Text("Notes", size.status_text if size.error else "", needed=bool(size.error))


def size_cells(size: SizeFigure) -> list[Cell]:
    metered = bool(size.energy_j or size.peak_vram_bytes)
    tokens = units.UNKNOWN if size.input_tokens is None else f"{size.input_tokens:,}"
    return [
        Cell("Context", units.context(size.context_tokens), size.context_tokens),
        Cell("Tokens in", tokens, size.input_tokens),
        _spread("First token", size.ttft_ms, units.duration),
        _spread("Reads", size.prompt_tokens_per_second, units.rate, "tokens/s"),
        _spread("Writes", size.tokens_per_second, units.rate, "tokens/s"),
        Cell("Recall", size.recall_text, size.recall, highest_first=True),
        vram_cell(size),
        Cell("Load", units.duration(size.load_ms), size.load_ms),
        Cell("Peak VRAM", units.size(size.peak_vram_bytes), size.peak_vram_bytes, needed=metered),
        Cell("Energy", units.energy(size.energy_j), size.energy_j, needed=metered),
    ]


def vram_cell(held: SizeFigure | Model | None) -> Cell:
    if held is None or held.vram_bytes is None:
        return Cell("VRAM", units.UNKNOWN, None)
    spill = units.size(held.spill_bytes)
    if not held.vram_bytes:
        return Cell("VRAM", "CPU", 0, f"{spill} of RAM" if held.spill_bytes else "")
    return Cell("VRAM", units.size(held.vram_bytes), held.vram_bytes, f"+ {spill} spills" if held.spill_bytes else "")


def _spread(column: str, spread: Spread | None, written: Callable[[float], str], rate_unit: str = "") -> Cell:
    text, median = (written(spread.median), spread.median) if spread else (units.UNKNOWN, None)
    ends = spread.range_text(written) if spread and written(spread.low) != written(spread.high) else ""
    return Cell(column, text, median, ends, unit=rate_unit, highest_first=bool(rate_unit))
