"""Prints the figures of `merlin speed`."""

from collections.abc import Callable, Sequence

from merlin_site import units
from merlin_site.escaping import one_line
from merlin_site.scores.speed import Curve, SizeFigure, Spread
from merlin_site.terminal import note, print_json, print_table, say

_HEADERS = ["Context", "Tokens in", "TTFT", "Reads tok/s", "Writes tok/s", "Recall", "VRAM", "Spill", "Load"]


def print_curves(curves: Sequence[Curve], as_json: bool) -> None:
    if as_json:
        print_json([line for curve in curves for line in curve.lines()])
        for curve in curves:
            for remark in _remarks(curve):
                note(f"{curve.provider}: {remark}")
        return
    for curve in curves:
        say(one_line(f"{curve.provider} {curve.where}"))
        metered = any(size.energy_j or size.peak_vram_bytes for size in curve.sizes)
        headers = [*_HEADERS, "Peak VRAM", "Energy"] if metered else _HEADERS
        print_table(headers, [_cells(size)[: len(headers)] for size in curve.sizes])
        if curve.vram_text:
            say(f"It {curve.vram_text}.")
        for remark in _remarks(curve):
            say(one_line(remark))
        say()
    if any(size.samples > 1 for curve in curves for size in curve.sizes):
        say("Each figure is a median, with the lowest and the highest sample in brackets.")


def _remarks(curve: Curve) -> list[str]:
    faults = [f"At {units.context(size.context_tokens)}, {size.fault_text}" for size in curve.sizes if size.error]
    return faults + curve.fall_texts


def _cells(size: SizeFigure) -> list[str]:
    def spread(figure: Spread | None, written: Callable[[float], str]) -> str:
        if figure is None:
            return units.UNKNOWN
        return written(figure.median) + (f" ({figure.range_text(written)})" if size.samples > 1 else "")

    return [
        units.context(size.context_tokens),
        units.UNKNOWN if size.input_tokens is None else f"{size.input_tokens:,}",
        spread(size.ttft_ms, units.duration) if size.samples else size.status_text,
        spread(size.prompt_tokens_per_second, units.rate),
        spread(size.tokens_per_second, units.rate),
        size.recall_text,
        "none" if size.vram_bytes == 0 else units.size(size.vram_bytes),
        "none" if size.spill_bytes == 0 else units.size(size.spill_bytes),
        units.duration(size.load_ms),
        units.size(size.peak_vram_bytes),
        units.energy(size.energy_j),
    ]
