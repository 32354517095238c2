"""Finds the memory that a model takes with the context that a role needs."""

from msgspec.structs import replace

from merlin_site import units
from merlin_site.providers.faults import RequestError, is_too_large
from merlin_site.providers.kind import Connection, kind_of
from merlin_site.runner.job import load_model
from merlin_site.runner.pacing import Pacer
from merlin_site.scores.limits import loaded_bytes
from merlin_site.terminal import note


def weigh_at(name: str, client: Connection, pacer: Pacer, context_tokens: int) -> None:
    """Loads the model with that context, and adds to its `bytes_at`. Raises RequestError."""
    usual, model = client.settings, client.model
    sized = kind_of(client.provider).sized(usual, context_tokens)
    if not sized.context_tokens:
        fixed = f"{name}'s server chooses its own context"
        note(f"{fixed}, so max_vram_gb is checked with that, and not at {units.context(context_tokens)}.")
        return
    client.settings = sized
    try:
        load_model(client, pacer)
        if (size := loaded_bytes(client.model)) is not None:
            model = replace(model, bytes_at=(*model.bytes_at, (context_tokens, size)))
    except RequestError as fault:
        if not is_too_large(fault):
            raise
        model = replace(model, bytes_at=(*model.bytes_at, (context_tokens, None)))
    finally:
        client.settings, client.model = usual, model
