"""Servers that hold several models and load one on demand: llama-server's router, llama-swap and LM Studio."""

import contextlib
import time
from abc import ABC, abstractmethod
from urllib.parse import quote

from msgspec import Struct

from merlin_site.providers.endpoint import Endpoint
from merlin_site.providers.faults import RequestError, TimedOutError, TransientError

_UNLOAD_S = 15
_POLL_S = 0.05


class Loader(ABC):
    """Loads and unloads one model, so that no test waits for it and the next model has the memory."""

    def __init__(self, endpoint: Endpoint, root: str, tag: str) -> None:
        self._endpoint, self._root, self._tag = endpoint, root, tag

    def load(self) -> float | None:
        """The milliseconds that it took, or None if the model was in memory already. Raises RequestError."""
        if self._is_loaded():
            return None
        started = time.perf_counter()
        self._load()
        return round((time.perf_counter() - started) * 1000, 1)

    def unload(self, *, wait: bool) -> None:
        with contextlib.suppress(RequestError):
            self._unload(_UNLOAD_S if wait else 1)
            deadline = time.monotonic() + _UNLOAD_S
            while wait and self._is_loaded() and time.monotonic() < deadline:
                time.sleep(_POLL_S)

    @abstractmethod
    def _is_loaded(self) -> bool: ...

    @abstractmethod
    def _load(self) -> None: ...

    @abstractmethod
    def _unload(self, wait_s: float) -> None: ...


class _Status(Struct):
    value: str = ""
    failed: bool = False


class _Routed(Struct):
    id: str
    status: _Status


class _RoutedList(Struct):
    data: list[_Routed]


class Router(Loader):
    """Both of its commands answer at once, and are refused if there is nothing to do."""

    def _status(self) -> _Status:
        listed = self._endpoint.ask(f"{self._root}/models", _RoutedList).data
        return next((model.status for model in listed if model.id == self._tag), _Status("unloaded"))

    def _is_loaded(self) -> bool:
        return self._status().value in ("loaded", "sleeping")

    def _load(self) -> None:
        deadline = time.monotonic() + self._endpoint.timeout_s
        if self._status().value != "loading":
            self._endpoint.tell(f"{self._root}/models/load", {"model": self._tag})
        while (status := self._status()).value != "loaded":
            if status.failed:
                raise RequestError(f'the router could not load "{self._tag}"; its log has the cause')
            if time.monotonic() > deadline:
                raise TimedOutError(f"the router took over {self._endpoint.timeout_s:g} s to load it; raise timeout_s")
            time.sleep(_POLL_S)

    def _unload(self, wait_s: float) -> None:
        self._endpoint.tell(f"{self._root}/models/unload", {"model": self._tag}, wait_s)


class _Process(Struct):
    model: str
    state: str = "ready"


class _Running(Struct):
    running: list[_Process] | None = None


class LlamaSwap(Loader):
    def _is_loaded(self) -> bool:
        running = (self._endpoint.try_ask(f"{self._root}/running", _Running) or _Running()).running or []
        return any(found.model == self._tag and found.state in ("ready", "stopping") for found in running)

    def _load(self) -> None:
        """Any request loads the model, even one that the server behind it then does not know."""
        try:
            self._endpoint.tell(f"{self._root}/props?model={quote(self._tag, safe='')}", None)
        except (TransientError, TimedOutError):
            raise
        except RequestError:
            return

    def _unload(self, wait_s: float) -> None:
        self._endpoint.tell(f"{self._root}/api/models/unload/{quote(self._tag)}", {}, wait_s)


class _InstanceConfig(Struct, frozen=True):
    context_length: int | None = None


class _Instance(Struct):
    id: str
    config: _InstanceConfig = _InstanceConfig()


class _Downloaded(Struct):
    key: str
    loaded_instances: list[_Instance]


class _DownloadedList(Struct):
    models: list[_Downloaded]


class LmStudio(Loader):
    _context: int | None = None
    """The one that the user had loaded the model with, which loading it again must not lose."""

    def instances(self) -> list[_Instance] | None:
        """None unless this is an LM Studio that has the model."""
        listed = self._endpoint.try_ask(f"{self._root}/api/v1/models", _DownloadedList) or _DownloadedList([])
        found = next((model.loaded_instances for model in listed.models if model.key == self._tag), None)
        if found:
            self._context = found[0].config.context_length
        return found

    def _is_loaded(self) -> bool:
        return bool(self.instances())

    def _load(self) -> None:
        context = {"context_length": self._context} if self._context else {}
        self._endpoint.tell(f"{self._root}/api/v1/models/load", {"model": self._tag, **context})

    def _unload(self, wait_s: float) -> None:
        for instance in self.instances() or []:
            self._endpoint.tell(f"{self._root}/api/v1/models/unload", {"instance_id": instance.id}, wait_s)
