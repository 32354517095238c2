"""The one seam to HTTP: a connection per thread, limits on time and size, and faults in our own terms."""

import codecs
import contextlib
import functools
import ssl
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar, cast

import httpx
import msgspec

from merlin_site import __version__
from merlin_site.config.secret_masking import Secrets, without_providers_key
from merlin_site.config.settings import Provider
from merlin_site.providers.address import key_variable, read_key, server_id
from merlin_site.providers.faults import (
    SILENCE,
    RequestError,
    TimedOutError,
    TransientError,
    UnavailableError,
    UnreachableError,
    classify,
    complaint_in,
)
from merlin_site.providers.kind import kind_of
from merlin_site.system.hosts import is_private

MAX_WIRE_BYTES = 32 * 2**20
_CONNECT_S = 10.0
_LONGEST_COMPLAINT = 10_000
_PROBE_S = 20.0
_PROBE_AGAIN_S = 0.5
T = TypeVar("T")
Send = Callable[[httpx.Request], httpx.Response]


class Endpoint:
    """A provider's server. `url` may have a path, which the paths of requests extend."""

    def __init__(self, provider: Provider, url: str) -> None:
        self.url = url
        self.key_env = key_variable(provider)
        self.key = read_key(self.key_env)
        self._provider = provider
        self.timeout_s = provider.timeout_s
        self._local = threading.local()
        self._open: list[httpx.Client | httpx.HTTPTransport] = []

    def ask(self, url: str, record: type[T], body: object = None) -> T:
        """GETs `url`, or POSTs `body`, and decodes the JSON. A passing fault is retried, but not a dead server."""
        retries = self._provider.retries
        while True:
            try:
                with self.stream(url, body, wait_s=_PROBE_S) as (response, _):
                    return msgspec.json.decode(response.read(), type=record)
            except TransientError as error:
                wait_s = error.retry_after_s or _PROBE_AGAIN_S
                if not retries or wait_s > _PROBE_S or isinstance(error, UnreachableError):
                    raise
            retries -= 1
            time.sleep(wait_s)

    def try_ask(self, url: str, record: type[T], body: object = None) -> T | None:
        """For what a server need not offer. A server that fails to answer has not said that it lacks it."""
        try:
            return self.ask(url, record, body)
        except (TransientError, TimedOutError):
            raise
        except RequestError:
            return None

    def tell(self, url: str, body: object, wait_s: float | None = None, method: str = "POST") -> None:
        """Sends a command, and waits until it is done. Only its failure says anything."""
        with self.stream(url, body, wait_s=wait_s or self.timeout_s, method=method) as (response, _):
            response.read()

    @contextlib.contextmanager
    def stream(
        self, url: str, body: object, *, wait_s: float | None = None, endless: bool = False, method: str = "POST"
    ) -> Iterator[tuple[httpx.Response, float]]:
        """A successful response, unread, and when it was asked for. An `endless` one has no limit but the stall."""
        total_s = wait_s or self._provider.timeout_s
        stall_s = wait_s or min(self._provider.stall_timeout_s, total_s)
        try:
            send = self._sender()
            method, content = ("GET", None) if body is None else (method, msgspec.json.encode(body))
            limits = {"timeout": httpx.Timeout(stall_s, connect=_CONNECT_S).as_dict()}
            request = httpx.Request(method, _parsed(url), headers=self._headers, content=content, extensions=limits)
            started = time.perf_counter()
            with contextlib.closing(send(request)) as sent:
                response = _Arriving(sent, started, None if endless else total_s)
                if not response.is_success:
                    complaint, wait = complaint_in(response.read()), response.headers.get("retry-after")
                    raise classify(response.status_code, complaint, key_env=self.key_env, retry_after=wait)
                yield response, started
        except (httpx.HTTPError, httpx.InvalidURL, RequestError, ValueError, RecursionError) as error:
            fault = self._translate(error, stall_s)
            said = without_providers_key(str(fault), self.key, is_graded=False)
            fault.args = (Secrets().out_of_message(said[:_LONGEST_COMPLAINT])[:600],)
            raise fault from None

    def mask(self, reply: str) -> str:
        return without_providers_key(reply, self.key, is_graded=True)

    def close(self) -> None:
        for connection in self._open:
            connection.close()

    def _sender(self) -> Send:
        if not hasattr(self._local, "send"):
            try:
                self._local.send = self._connect()
            except (ImportError, OSError, ValueError, httpx.InvalidURL) as error:
                # Its words are left out, since a proxy's address can hold a password.
                fix = "check SSL_CERT_FILE, and that HTTPS_PROXY and ALL_PROXY are unset or name an http:// proxy"
                raise UnavailableError(f"cannot set up a connection ({type(error).__name__}); {fix}") from None
        send: Send = self._local.send
        return send

    def _connect(self) -> Send:
        """A proxy from the environment must not come between us and a server of our own, so that needs no client."""
        verify = _ssl_context(self.url.startswith("https"))
        if is_private(self.url):
            self._open.append(transport := httpx.HTTPTransport(verify=verify))
            return transport.handle_request
        self._open.append(client := httpx.Client(verify=verify))
        return functools.partial(client.send, stream=True)

    @functools.cached_property
    def _headers(self) -> httpx.Headers:
        return httpx.Headers(
            {
                "accept": "*/*",
                "content-type": "application/json",
                "accept-encoding": "identity",  # Compression would hold tokens back, and get round the size limit.
                "user-agent": f"merlin/{__version__}",
                **kind_of(self._provider).headers(self.url, self.key),
            }
        )

    def _translate(self, error: Exception, stall_s: float) -> RequestError:
        if isinstance(error, RequestError):
            return error
        if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout | httpx.ProxyError | httpx.InvalidURL):
            start = kind_of(self._provider).how_to_start if is_private(self.url) else "check the network"
            return UnreachableError(f"no server answers at {server_id(self.url)} ({error}); {start}, or mend base_url")
        if isinstance(error, httpx.TimeoutException):
            setting = "timeout_s" if stall_s == self._provider.timeout_s else "stall_timeout_s"
            return TimedOutError(f"{SILENCE} {stall_s:g} s; raise {setting} if the model is just slow")
        if isinstance(error, httpx.HTTPError):
            return TransientError(f"the connection failed: {error}")
        return RequestError(f"the reply is not in the {self._provider.type} protocol ({error})")


class _Arriving(httpx.Response):
    """A response within the limits on time and size, unless it has no `total_s`.

    It reads the stream itself, since httpx's buffers around each token slow a quick run down.
    """

    def __init__(self, sent: httpx.Response, started: float, total_s: float | None) -> None:
        super().__init__(sent.status_code, headers=sent.headers, stream=sent.stream)
        self._chunks = sent.iter_bytes() if "content-encoding" in sent.headers else cast(Iterable[bytes], sent.stream)
        self._started, self._total_s = started, total_s

    def iter_bytes(self, chunk_size: int | None = None) -> Iterator[bytes]:
        size = 0
        for chunk in self._chunks:
            size += len(chunk)
            if self._total_s and size > MAX_WIRE_BYTES:
                raise RequestError(f"the server sent more than the limit of {MAX_WIRE_BYTES // 2**20} MiB")
            if self._total_s and time.perf_counter() - self._started > self._total_s:
                raise TimedOutError(f"no whole reply within {self._total_s:g} s; raise timeout_s if the model is slow")
            yield chunk

    def iter_text(self, chunk_size: int | None = None) -> Iterator[str]:
        return codecs.iterdecode(self.iter_bytes(), "utf-8-sig", "replace")


_parsed = functools.cache(httpx.URL)


@functools.cache
def _ssl_context(https: bool) -> Any:
    """Loading certificates takes tens of milliseconds, which plain HTTP can spare."""
    return httpx.create_ssl_context() if https else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
