"""Whether a model fits in VRAM: measured where it has been loaded, else estimated from its size."""

from typing import Literal

from msgspec import Struct

from merlin_site.config.settings import MANAGED_TYPES
from merlin_site.decisions.comparison import loaded_model
from merlin_site.results.records import Model
from merlin_site.scores.pooling import Pool
from merlin_site.scores.speed import spill_matters
from merlin_site.site.blog.snapshot import Snapshot

CONTEXT_BYTES = 10**9
"""What an estimate allows, beside the weights, for the context and the server's buffers."""

Kind = Literal["fits", "spills", "cpu", "unreported", "unknown"]


class Fit(Struct, frozen=True):
    kind: Kind
    """`unreported` is a server that never says; `unknown` will be known once the model has run."""
    estimate: bool = False
    vram_bytes: float | None = None
    spill_bytes: float | None = None


def fit(snapshot: Snapshot, provider: str, pool: Pool | None) -> Fit:
    if pool and (loaded := loaded_model(pool)):
        return _measured(loaded)
    known = snapshot.plan.providers.get(provider) or (pool.newest if pool else None)
    if known and known.settings.type not in MANAGED_TYPES:
        return Fit("unreported")
    size, room = known.model.size_bytes if known else None, capacity(snapshot)
    if not size or not room:
        return Fit("unknown")
    spill = size + CONTEXT_BYTES - room
    return Fit("spills", True, spill_bytes=spill) if spill_matters(spill, room) else Fit("fits", True)


def capacity(snapshot: Snapshot) -> float | None:
    """The campaign's word comes first, since a run may be planned on one machine and made on another."""
    return snapshot.campaign.vram_gb * 1e9 if snapshot.campaign.vram_gb else snapshot.plan.machine.vram_bytes


def _measured(model: Model) -> Fit:
    if not model.vram_bytes:
        return Fit("cpu", False, 0, model.spill_bytes)
    kind: Kind = "spills" if spill_matters(model.spill_bytes or 0, model.vram_bytes) else "fits"
    return Fit(kind, False, model.vram_bytes, model.spill_bytes)
