"""Pulls each model of a trial when its turn comes, and makes room by deleting only what the same trial pulled."""

import contextlib
from collections.abc import Callable, Collection

from msgspec import Struct

from merlin_site.config.settings import Provider
from merlin_site.providers.address import base_url
from merlin_site.providers.faults import DiskFullError, RequestError
from merlin_site.providers.ollama_models import OllamaModels, find, models_at
from merlin_site.runner.session import Session
from merlin_site.text.terminal import note


class Pulled(Struct, frozen=True):
    """A model that was not on the server until this trial fetched it."""

    url: str
    tag: str
    digest: str | None


InUse = tuple[Collection[str], Collection[str]]
"""The tags that must be kept, wherever they came from, and those that are to be deleted last."""


class TooLargeError(Exception):
    """A download was stopped, since the model is too large for every role."""

    def __init__(self, size_bytes: int) -> None:
        self.size_bytes = size_bytes


class Disk:
    def __init__(self, pulled: list[Pulled], remember: Callable[[], None]) -> None:
        """`remember` is called after each change to `pulled`."""
        self._pulled, self._remember = pulled, remember

    def fetch(
        self,
        session: Session,
        name: str,
        provider: Provider,
        in_use: Callable[[], InUse],
        is_too_large: Callable[[int], bool] = lambda _: False,
    ) -> None:
        """With `--pull`, pulls the model if it is missing. A failure is left in `session.unavailable`."""
        if not session.options.pull or name in session.unavailable or not is_missing(provider):
            return

        def watch(size_bytes: int) -> None:
            session.raise_if_stopped()
            if is_too_large(size_bytes):
                raise TooLargeError(size_bytes)

        with models_at(provider) as models:
            try:
                while True:
                    try:
                        models.pull(provider.model, watch)
                        break
                    except DiskFullError:
                        if not self._delete_one(models, base_url(provider), in_use()):
                            raise
                listed = models.require(provider.model, pull=False)[0]
            except RequestError as error:
                session.unavailable[name] = str(error)
            else:
                self._pulled.append(Pulled(base_url(provider), listed.name, listed.digest))
                self._remember()

    def _delete_one(self, models: OllamaModels, url: str, in_use: InUse) -> bool:
        """The one that was pulled first. One that has other weights by now was pulled again by someone else."""
        installed, (kept, spared) = models.installed(), in_use

        def is_among(pulled: Pulled, tags: Collection[str]) -> bool:
            return any((listed := find(tag, installed)) and listed.name == pulled.tag for tag in tags)

        for pulled in sorted(self._pulled, key=lambda pulled: is_among(pulled, spared)):
            is_ours = pulled.url == url and any((m.name, m.digest) == (pulled.tag, pulled.digest) for m in installed)
            if is_ours and not is_among(pulled, kept):
                models.delete(pulled.tag)
                note(f"The disk is full, so {pulled.tag} was deleted. This trial pulled it, and it leads no role.")
                self._pulled.remove(pulled)
                self._remember()
                return True
        return False


def is_missing(provider: Provider) -> bool:
    """Whether Ollama lacks the model. Whatever else is wrong is reported on connecting."""
    if provider.type == "ollama":
        with contextlib.suppress(RequestError), models_at(provider) as models:
            return not models.has_key and not find(provider.model, models.installed())
    return False
