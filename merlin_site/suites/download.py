"""Downloads a dataset, verifies it and keeps it in the cache."""

import hashlib

from merlin_site.config.secret_masking import Secrets
from merlin_site.errors import RunError, UserError
from merlin_site.suites.datasets import TOO_LARGE
from merlin_site.suites.records import MAX_DATASET_BYTES
from merlin_site.system.files import cache_dir, write_atomically
from merlin_site.text.terminal import note

TIMEOUT_S = 30


def fetch(url: str, sha256: str) -> bytes:
    """The cache is keyed by content, so a damaged copy is simply downloaded again."""
    path = cache_dir() / "datasets" / sha256
    if path.is_file() and hashlib.sha256(data := path.read_bytes()).hexdigest() == sha256:
        return data
    address = Secrets().out_of_message(url.partition("?")[0])  # A query may hold a token.
    note(f"Downloading {address}")
    try:
        data = _download(url)
    except ConnectionError as error:
        raise RunError(f"cannot download {address} ({error}); check the address, or save the file as {path}") from error
    if len(data) > MAX_DATASET_BYTES:
        raise UserError(f"{address}: {TOO_LARGE}")
    if (found := hashlib.sha256(data).hexdigest()) != sha256:
        raise UserError(f'{address}: its SHA-256 is {found}, so it is not the pinned file; check the URL and "sha256"')
    write_atomically(path, data)
    return data


def _download(url: str) -> bytes:
    """Stops just past the limit. The bytes are raw, because some servers label a .gz file as a compressed transfer."""
    import httpx

    data = bytearray()
    headers = {"Accept-Encoding": "identity"}
    try:
        with httpx.stream("GET", url, headers=headers, timeout=TIMEOUT_S, follow_redirects=True) as response:
            if response.status_code != httpx.codes.OK:
                raise ConnectionError(f"HTTP {response.status_code}")
            for chunk in response.iter_raw():
                data += chunk
                if len(data) > MAX_DATASET_BYTES:
                    break
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
        raise ConnectionError(str(error) or type(error).__name__) from error
    return bytes(data)
