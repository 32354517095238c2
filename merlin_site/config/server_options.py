"""Which of llama-server's flags a provider may set, and how their values are stored."""

import re
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Any

_REFUSED = {
    r"(hf-)?(api-key|token)(-file)?|ssl-.*": "carries a key, and settings are published; remove it",
    r"host|port|reuse-port|rpc|connect.*|(media-)?path|api-prefix|cors-.*|agent|.*tools.*|.*mcp.*": (
        "would open the server to more than merlin; remove it"
    ),
    r"model|model-url|models-.*|hf-repo|hf-file|docker-repo|alias": 'would choose the model; set "model" instead',
    r"ctx-size|kv-unified-per-slot": 'is set by merlin; set "max_context_tokens" instead',
    r"parallel": 'is set by merlin; set "concurrency" instead',
    r"context-shift": "would let the server drop part of a prompt; remove it",
    r"(no-)?log-.*|verbos.*|sleep-idle-seconds": "would spoil what merlin measures; remove it",
}


def check_server_options(options: Mapping[str, Any]) -> None:
    """For a record's `__post_init__`."""
    for flag, value in options.items():
        subject = f'"{flag}" in "server_options"'
        if not re.fullmatch(r"[a-z][a-z0-9_-]*", flag):
            raise ValueError(f'{subject} is no flag; give its long name without dashes, as in "cache-type-k"')
        for pattern, reason in _REFUSED.items():
            if re.fullmatch(pattern, flag.replace("_", "-")):  # llama-server takes either.
                raise ValueError(f"{subject} {reason}")
        if not isinstance(value, str | int | float) or re.search(r"^-\D|\0", str(value)):
            raise ValueError(f"{subject} must be a number, true, false, or text that is not another flag")


def stored_path(text: str) -> str:
    """Results are published, so of a path that leads out of the project they keep only the file's name."""
    return PurePosixPath(text).name if text.startswith(("/", "~")) else text


def stored_options(options: Mapping[str, Any]) -> dict[str, Any]:
    return {flag: stored_path(value) if isinstance(value, str) else value for flag, value in options.items()}
