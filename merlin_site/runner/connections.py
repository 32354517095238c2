"""The providers that a command has connected to, and why the others cannot be used."""

import contextlib
from collections.abc import Mapping
from pathlib import Path

from merlin_site.config import Provider
from merlin_site.providers.client import connect
from merlin_site.providers.faults import UnavailableError
from merlin_site.providers.kind import Connection
from merlin_site.providers.probe import configured_model, settings_for
from merlin_site.results.records import Model, Settings


class Connections(contextlib.ExitStack):
    """Leaving it closes them all, and stops any embedded server."""

    def __init__(self, root: Path, *, pull: bool = False) -> None:
        super().__init__()
        self._root, self.pull = root, pull
        self.clients: dict[str, Connection] = {}
        self.unavailable: dict[str, str] = {}

    def open(self, providers: Mapping[str, Provider]) -> None:
        for name, provider in providers.items():
            if name not in self.clients and name not in self.unavailable:
                try:
                    self.clients[name] = self.enter_context(connect(provider, self._root, pull=self.pull))
                except UnavailableError as error:
                    self.unavailable[name] = str(error)

    def today(self, name: str, provider: Provider) -> tuple[Model, Settings]:
        """What the server says, or else what the configuration does."""
        client = self.clients.get(name)
        return (client.model, client.settings) if client else (configured_model(provider), settings_for(provider))
