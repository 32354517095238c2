"""Finds the memory that a model takes with the context that a role needs."""

from msgspec.structs import replace

from merlin_site.errors import RunError
from merlin_site.providers.faults import RequestError, UnavailableError, is_too_large
from merlin_site.providers.kind import kind_of
from merlin_site.runner.session import Session
from merlin_site.text import units
from merlin_site.text.terminal import note


def weigh(session: Session, name: str, contexts: list[int]) -> None:
    """Loads the model, so that its connection knows how much memory it takes, as usual and with `contexts`."""
    if session.clients[name].facts.hosted:
        return
    session.take_seat(name)
    try:
        with session.loading(name):
            for context_tokens in contexts:
                _weigh_at(session, name, context_tokens)
            session.load(name)
    except UnavailableError as error:
        if not session.clients[name].model.too_large:
            raise RunError(f"{name} cannot be tried: {error}") from error


def _weigh_at(session: Session, name: str, context_tokens: int) -> None:
    client = session.clients[name]
    usual, model = client.settings, client.model
    sized = kind_of(client.provider).sized(usual, context_tokens)
    if not sized.context_tokens:
        fixed = f"{name}'s server chooses its own context"
        note(f"{fixed}, so max_vram_gb is checked with that, and not at {units.context(context_tokens)}.")
        return
    client.settings = sized
    try:
        session.load(name)
        if (size := client.model.loaded_bytes) is not None:
            model = replace(model, bytes_at=(*model.bytes_at, (context_tokens, size)))
    except RequestError as fault:
        if not is_too_large(fault):
            raise
        model = replace(model, bytes_at=(*model.bytes_at, (context_tokens, None)))
    finally:
        client.settings, client.model = usual, model
        client.unload(wait=True)  # What the next load takes from the card shows only if it starts from nothing.
