"""A model in GGUF: where its files are, their digest, and what their header says."""

import contextlib
import hashlib
import os
import re
import struct
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from merlin_site.providers import hub
from merlin_site.providers.faults import UnavailableError
from merlin_site.system.files import cache_dir, path_id, slug, write_atomically
from merlin_site.text import units
from merlin_site.text.terminal import note

_ON_HUB = re.compile(r"(\w[\w.-]*/[\w.-]+):([\w.-]+)")
_PART = re.compile(r"(-\d{5}-of-\d{5})?\.gguf$")
_HEADER_BYTES = 32 * 2**20
"""Twice what the largest vocabularies take, which come before the chat template."""
_UINT32, _STRING = 4, 8
_SLOW_TO_HASH = 10**9


class Header(Struct, frozen=True):
    longest_context: int | None
    quantisation: str | None
    chat_template: str


def needs_download(model: str, root: Path) -> bool:
    is_on_hub = _ON_HUB.fullmatch(model) and not os.path.exists(root / model)
    return bool(is_on_hub) and not (_folder(model) / "ready").exists()


def find_files(model: str, root: Path) -> list[Path]:
    """The model's file, followed by its other parts if it is split. Raises UnavailableError."""
    file = root / os.path.expanduser(model)
    if (on_hub := _ON_HUB.fullmatch(model)) and not file.exists():
        if needs_download(model, root):
            hub.download(on_hub[1], _folder(model), lambda names: _of_quantisation(on_hub[2], names))
            (_folder(model) / "ready").touch()
        file = min(_folder(model).rglob("*.gguf"), default=file)
    if not file.is_file():
        raise UnavailableError(f'there is no file "{model}"; set model to a GGUF file, or to OWNER/REPO:QUANT')
    if not (split := re.fullmatch(r"(.+)-\d{5}-of-((?!00000)\d{5})\.gguf", file.name)):
        return [file]
    parts = [file.with_name(f"{split[1]}-{n:05}-of-{split[2]}.gguf") for n in range(1, int(split[2]) + 1)]
    for part in parts:
        if not part.is_file():
            raise UnavailableError(f'there is no file "{part.name}"; put every part of the model in one folder')
    return parts


def _folder(model: str) -> Path:
    return cache_dir() / "models" / f"{slug(model)}-{hashlib.sha256(model.encode()).hexdigest()[:8]}"


def _of_quantisation(quantisation: str, names: list[str]) -> list[str]:
    """Where several files end alike, such as Q4_K_M and UD-Q4_K_M, the shortest name is the one that is meant."""
    models = {name: _PART.sub("", name) for name in names if _PART.search(name) and "mmproj" not in name}
    ending = re.compile(rf"(^|[-._/]){re.escape(quantisation)}$", re.I)
    if not (chosen := min(filter(ending.search, models.values()), key=len, default=None)):
        held = units.listed(sorted({re.split(r"[-./]", stem)[-1] for stem in models.values()}), 30) or "no GGUF"
        raise UnavailableError(f'the repository has no "{quantisation}" (it has {held}); mend the end of model')
    return [name for name, stem in models.items() if stem == chosen]


def digest(files: Sequence[Path]) -> str:
    """One file's SHA-256, or that of several files' digests."""
    digests = [_remembered_digest(file) for file in files]
    return digests[0] if len(digests) == 1 else hashlib.sha256(" ".join(digests).encode()).hexdigest()


def _remembered_digest(file: Path) -> str:
    """A copy can keep a file's size and time of writing, but not its time of change."""
    stat, memory = file.stat(), cache_dir() / "digests" / path_id(file)
    state = f"{stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns} "
    with contextlib.suppress(OSError, ValueError):
        if (known := memory.read_text()).startswith(state):
            return known.removeprefix(state)
    if stat.st_size > _SLOW_TO_HASH:
        note(f"Hashing {file.name} (once)...")
    with file.open("rb") as data:
        found = hashlib.file_digest(data, "sha256").hexdigest()
    with contextlib.suppress(OSError):
        write_atomically(memory, (state + found).encode())
    return found


def read_header(file: Path) -> Header:
    """It seeks each key, because the gguf library takes seconds to parse a vocabulary. Raises UnavailableError."""
    from gguf import LlamaFileType

    with file.open("rb") as data:
        header = data.read(_HEADER_BYTES)
    if not header.startswith(b"GGUF"):
        raise UnavailableError(f'"{file.name}" is not a GGUF file; download it again, or convert the model to GGUF')
    types = {kind.value: kind.name.partition("_")[2] for kind in LlamaFileType}
    file_type = _number(header, "general.file_type")
    return Header(
        longest_context=_number(header, f"{_text(header, 'general.architecture')}.context_length") or None,
        quantisation=None if file_type is None else types.get(file_type),
        chat_template=_text(header, "tokenizer.chat_template"),
    )


def _after(header: bytes, key: str, value_type: int) -> bytes:
    """What follows a key, which is written as its length, its name and the type of its value."""
    return header.partition(struct.pack("<Q", len(key)) + key.encode() + struct.pack("<I", value_type))[2]


def _number(header: bytes, key: str) -> int | None:
    return int.from_bytes(rest[:4], "little") if (rest := _after(header, key, _UINT32)) else None


def _text(header: bytes, key: str) -> str:
    rest = _after(header, key, _STRING)
    return rest[8 : 8 + int.from_bytes(rest[:8], "little")].decode(errors="replace")
