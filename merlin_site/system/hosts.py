"""Whether an address is this machine's, or on its own network."""

import ipaddress
import platform
from urllib.parse import urlsplit

_OWN_DOMAINS = (".local", ".lan", ".internal", ".home.arpa", ".ts.net")


def is_this_machine(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    if ip := _ip(host):
        return ip.is_loopback or ip.is_unspecified
    return host in ("localhost", platform.node().lower())


def is_private(url: str) -> bool:
    """On this machine or its own network, going by the address alone."""
    host = urlsplit(url).hostname or ""
    if ip := _ip(host):
        return not ip.is_global
    return "." not in host or host.endswith(_OWN_DOMAINS) or is_this_machine(url)


def _ip(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None
