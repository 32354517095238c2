"""Where a provider is, and which key may be sent there."""

import os
from urllib.parse import urlsplit

from merlin_site.config.settings import Provider
from merlin_site.errors import UserError
from merlin_site.providers.faults import UnavailableError
from merlin_site.providers.kind import kind_of
from merlin_site.system.hosts import is_this_machine

_VENDOR_KEYS = {
    "api.openai.com": "OPENAI_API_KEY",
    "api.anthropic.com": "ANTHROPIC_API_KEY",
    "ollama.com": "OLLAMA_API_KEY",
}


def base_url(provider: Provider) -> str:
    return (provider.base_url or kind_of(provider).vendor_url or ollama_url()).rstrip("/")


def ollama_url() -> str:
    """OLLAMA_HOST as Ollama reads it: the scheme, host and port are each optional."""
    host = os.environ.get("OLLAMA_HOST", "").strip().strip("\"'")
    try:
        parts = urlsplit(host if "://" in host else f"http://{host}")
        port = parts.port or (None if "://" in host else 11434)
    except ValueError:
        raise UserError("OLLAMA_HOST is not an address; write it like 127.0.0.1:11434") from None
    # A server told to listen everywhere is reached on loopback.
    name = {None: "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}.get(parts.hostname, parts.hostname) or ""
    host = f"[{name}]" if ":" in name else name
    address = f"{host}:{port}" if port else host
    return f"{parts.scheme}://{address}{parts.path}"


def key_variable(provider: Provider) -> str | None:
    """A vendor's usual variable applies only at that vendor's own address."""
    parts = urlsplit(base_url(provider))
    return provider.api_key_env or (_VENDOR_KEYS.get(parts.netloc.lower()) if parts.scheme == "https" else None)


def read_key(variable: str | None) -> str | None:
    if variable is None:
        return None
    key = os.environ.get(variable, "").strip()
    if not key:
        raise UnavailableError(f"{variable} is not set; put the provider's key in it")
    if not (key.isascii() and key.isprintable()):
        raise UnavailableError(f"{variable} holds characters that no key has; copy the key again")
    return key


def server_id(url: str) -> str:
    """The same for every spelling of a server on this machine, and for each of its protocols."""
    parts = urlsplit(url)
    return f"{'localhost' if is_this_machine(url) else parts.hostname}:{parts.port or parts.scheme}"


def is_ollama_cloud(url: str) -> bool:
    return urlsplit(url).hostname == "ollama.com"
