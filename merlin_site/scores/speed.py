"""Folds the samples of `merlin speed` into a figure for each size of context, and finds what has slowed."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from itertools import dropwhile
from statistics import median

from msgspec import Struct
from msgspec.structs import asdict, astuple, replace

from merlin_site.results.records import Machine, Model, SpeedSample, SpeedStatus
from merlin_site.scores.pooling import Pool
from merlin_site.scores.setups import SetUp, SetUpChange, changes_text
from merlin_site.text import units

FALL = 0.1
"""A speed has fallen if its median is lower by more than this share, and every sample is below every earlier one."""
SMALL_SPILL = 0.05
"""A model fits if no more than this share of it is in system memory. Servers keep a little there by choice."""
LEAST_RECALL = 0.75
"""A model that has lost the start of its context misses a third of the codes."""


class Spread(Struct, frozen=True):
    median: float
    low: float
    high: float

    @classmethod
    def of(cls, values: Iterable[float | None]) -> "Spread | None":
        known = [value for value in values if value is not None]
        return cls(median(known), min(known), max(known)) if known else None

    def range_text(self, written: Callable[[float], str]) -> str:
        """Such as "1.2–1.5 s"."""
        low, high = written(self.low), written(self.high)
        return f"{low.removesuffix(' ' + high.rpartition(' ')[2])}–{high}"


class SizeFigure(Struct, frozen=True, kw_only=True):
    """One provider at one size of context, in one run. What was not measured is None."""

    context_tokens: int
    run: str
    at: datetime
    status: SpeedStatus
    """If any sample was measured, `measured`. `error` then still says what stopped the others."""
    error: str | None
    samples: int
    input_tokens: int | None
    ttft_ms: Spread | None
    prompt_tokens_per_second: Spread | None
    tokens_per_second: Spread | None
    vram_bytes: int | None
    spill_bytes: int | None
    peak_vram_bytes: int | None
    load_ms: float | None
    energy_j: float | None
    recalled: int
    codes: int

    @property
    def recall(self) -> float | None:
        return self.recalled / self.codes if self.codes else None

    @property
    def recall_text(self) -> str:
        return f"{self.recalled}/{self.codes}" if self.codes else units.UNKNOWN

    @property
    def spills(self) -> bool:
        return bool(self.vram_bytes and self.spill_bytes)

    @property
    def obstacle(self) -> str:
        """What makes the model unusable at this size, in words that follow its name. Empty if nothing does."""
        if self.status != "measured":
            return {"too_large": "cannot hold the prompt", "timeout": "times out"}.get(self.status, "ends in an error")
        if self.recall is not None and self.recall < LEAST_RECALL:
            return f"recalls {self.recalled} of {self.codes} codes"
        if self.vram_bytes and spill_matters(self.spill_bytes or 0, self.vram_bytes):
            return f"spills {units.size(self.spill_bytes)}"
        return ""

    @property
    def status_text(self) -> str:
        """For a size that has an `error`."""
        words = {"measured": "stopped early", "too_large": "too large", "timeout": "timed out", "error": "not measured"}
        return words[self.status]

    @property
    def fault_text(self) -> str:
        return f"{self.status_text}: {self.error}" if self.error else ""


class Fall(Struct, frozen=True):
    context_tokens: int
    text: str
    """Such as "writing fell from 52.0 to 31.5 tokens/s"."""
    changes: tuple[SetUpChange, ...]
    """Since the set-up that was faster."""


class Curve(Struct, frozen=True, kw_only=True):
    """One provider on one machine, in one set-up."""

    provider: str
    machine: Machine
    model: Model
    sizes: tuple[SizeFigure, ...]
    """Smallest first."""
    falls: tuple[Fall, ...] = ()
    crashes: tuple[SizeFigure, ...] = ()
    """The other sizes that its newest runs tried, and that gave nothing but errors."""

    @property
    def where(self) -> str:
        """For a model that ran elsewhere, the machine is only the client."""
        return f"{'from' if self.machine.hosted else 'on'} {self.machine.name}"

    @property
    def largest_in_vram(self) -> int | None:
        on_gpu = (size for size in self.sizes if size.status == "measured" and size.vram_bytes)
        return max((size.context_tokens for size in on_gpu if not size.spill_bytes), default=None)

    @property
    def usable_text(self) -> str:
        """The largest context at which the model is usable, and what stops it there, in words that follow its name."""
        tried = sorted((*self.sizes, *self.crashes), key=lambda size: size.context_tokens)
        usable = [size for size in tried if not size.obstacle]
        if not usable:
            return f"is usable at no size, as it {tried[0].obstacle} at {units.context(tried[0].context_tokens)}"
        largest = usable[-1]
        where = "on the CPU " if largest.vram_bytes == 0 else ""
        said = f"is usable {where}up to {units.context(largest.context_tokens)}"
        if largest.spills:
            said += f" (where it spills {units.size(largest.spill_bytes)})"
        if larger := tried[tried.index(largest) + 1 :]:
            return f"{said}, and {larger[0].obstacle} at {units.context(larger[0].context_tokens)}"
        return f"{said}, the largest size tried"

    @property
    def fall_texts(self) -> list[str]:
        return [
            f"At {units.context(fall.context_tokens)}, {fall.text} since the previous set-up "
            f"({changes_text(fall.changes)})."
            for fall in self.falls
        ]

    def lines(self) -> Iterator[dict[str, object]]:
        """A flat record for each size, for JSON and CSV."""
        for size in self.sizes:
            line = {"provider": self.provider, "machine": self.machine.name, **asdict(size), "recall": size.recall}
            for key in ("ttft_ms", "prompt_tokens_per_second", "tokens_per_second"):
                spread = getattr(size, key)
                line[key], line[f"{key}_low"], line[f"{key}_high"] = astuple(spread) if spread else (None,) * 3
            falls = [fall.text for fall in self.falls if fall.context_tokens == size.context_tokens]
            yield line | {"largest_in_vram": self.largest_in_vram, "falls": falls}


def curves(samples: Sequence[SpeedSample], run: str | None = None) -> list[Curve]:
    """One for each provider and machine, from its newest set-up there. `samples` come oldest first.

    Each size is from the newest run that tried it. With `run`, they are that run's own sizes, with its errors.
    """
    places: dict[tuple[str, str], list[SpeedSample]] = defaultdict(list)
    for sample in samples:
        places[sample.provider, sample.machine.name.casefold()].append(sample)
    found = []
    for every in places.values():
        evidence = [sample for sample in every if sample.status != "error"]
        if own := evidence if run is None else [sample for sample in every if sample.run == run]:
            curve = _curve(own, evidence)
            found.append(curve if run else replace(curve, crashes=_crashes(curve, every)))
    return found


def spill_matters(spill_bytes: float, vram_bytes: float) -> bool:
    return spill_bytes > SMALL_SPILL * (vram_bytes + spill_bytes)


def weighed(pool: Pool, samples: Iterable[SpeedSample]) -> Pool:
    """The pool, with its model's memory at each size that `merlin speed` has measured on the same set-up."""
    newest = pool.newest
    weights: dict[int, int | None] = {}
    for sample in samples:
        if sample.provider == pool.provider and SetUp.of(sample).is_like(SetUp.of(newest)):
            if sample.status == "too_large":
                weights[sample.context_tokens] = None
            elif sample.status == "measured" and (size := sample.model.loaded_bytes):
                weights[sample.context_tokens] = size
    # The usual context is a measured size too, and may be nearer to a role's than any that `merlin speed` tried.
    if weights and newest.settings.context_tokens and newest.model.loaded_bytes:
        weights.setdefault(newest.settings.context_tokens, newest.model.loaded_bytes)
    return replace(pool, newest=replace(newest, model=replace(newest.model, bytes_at=tuple(weights.items()))))


def _curve(own: list[SpeedSample], evidence: list[SpeedSample]) -> Curve:
    newest = next((sample for sample in reversed(own) if sample.status != "error"), own[-1])
    today = SetUp.of(newest)
    sizes = _sizes(sample for sample in own if sample.status == "error" or SetUp.of(sample).is_like(today))
    others = [s for s in evidence if s.started_at < newest.started_at and not SetUp.of(s).is_like(today)]
    falls = []
    for size in sizes:
        if earlier := [sample for sample in others if sample.context_tokens == size.context_tokens]:
            changes = today.changes_since(SetUp.of(earlier[-1]))
            falls += [Fall(size.context_tokens, text, changes) for text in _falls(_sizes(earlier)[0], size)]
    return Curve(provider=newest.provider, machine=newest.machine, model=newest.model, sizes=sizes, falls=tuple(falls))


def _crashes(curve: Curve, samples: list[SpeedSample]) -> tuple[SizeFigure, ...]:
    known, runs = {size.context_tokens for size in curve.sizes}, {size.run for size in curve.sizes}
    since = dropwhile(lambda sample: sample.run not in runs, samples)
    return _sizes(sample for sample in since if sample.status == "error" and sample.context_tokens not in known)


def _sizes(samples: Iterable[SpeedSample]) -> tuple[SizeFigure, ...]:
    by_size = defaultdict(list)
    for sample in samples:
        by_size[sample.context_tokens].append(sample)
    return tuple(_fold([s for s in every if s.run == every[-1].run]) for _, every in sorted(by_size.items()))


def _fold(samples: list[SpeedSample]) -> SizeFigure:
    """As with tests, any other sample replaces an error, and otherwise the first of a repeat stands."""
    repeats: dict[int, SpeedSample] = {}
    for sample in samples:
        if sample.repeat not in repeats or repeats[sample.repeat].status == "error":
            repeats[sample.repeat] = sample
    measured = [sample for sample in repeats.values() if sample.status == "measured"]
    failed = [sample for sample in repeats.values() if sample.status != "measured"]
    counted = measured or failed
    last, tokens = counted[-1], _median(sample.input_tokens for sample in counted)
    return SizeFigure(
        context_tokens=last.context_tokens,
        run=last.run,
        at=last.started_at,
        status=last.status,
        error=failed[-1].error if failed else None,
        samples=len(measured),
        input_tokens=None if tokens is None else round(tokens),
        ttft_ms=Spread.of(sample.ttft_ms for sample in measured),
        prompt_tokens_per_second=Spread.of(sample.prompt_tokens_per_second for sample in measured),
        tokens_per_second=Spread.of(sample.tokens_per_second for sample in measured),
        # A model that could not hold the prompt may have been loaded with a smaller context.
        vram_bytes=None if last.status == "too_large" else last.model.vram_bytes,
        spill_bytes=None if last.status == "too_large" else last.model.spill_bytes,
        peak_vram_bytes=max(filter(None, (sample.model.peak_vram_bytes for sample in measured)), default=None),
        load_ms=last.model.load_ms,
        energy_j=_median(sample.energy_j for sample in measured),
        recalled=sum(sum(sample.recalled) for sample in counted),
        codes=sum(len(sample.recalled) for sample in counted),
    )


def _median(values: Iterable[float | None]) -> float | None:
    spread = Spread.of(values)
    return spread.median if spread else None


def _falls(before: SizeFigure, after: SizeFigure) -> Iterator[str]:
    if before.status == "measured" and after.status in ("too_large", "timeout"):
        yield "it has stopped answering"
    for what, old, new in (
        ("reading", before.prompt_tokens_per_second, after.prompt_tokens_per_second),
        ("writing", before.tokens_per_second, after.tokens_per_second),
    ):
        if old and new and new.median < old.median * (1 - FALL) and new.high < old.low:
            yield f"{what} fell from {units.rate(old.median)} to {units.rate(new.median)} tokens/s"
