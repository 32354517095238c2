"""Whether a server's prompt cache answered a request: by the server's own count, or else by what we sent before."""

import bisect
import threading

import msgspec

from merlin_site.providers.protocol import Request

# The opening of a chat template is in the cache for every request, and can be most of a short one.
_TEMPLATE_TOKENS = 64
_LONG_TOKENS = 400
"""Beside this many, that opening adds little to a speed of reading."""


def is_mostly_cached(input_tokens: int, cached_tokens: int) -> bool:
    is_whole = cached_tokens >= input_tokens - 1  # A server always reads the last token again.
    return cached_tokens > input_tokens / 2 and (is_whole or cached_tokens > _TEMPLATE_TOKENS)


class SentPrompts:
    """What one model has been sent since it was loaded. Any thread may use it."""

    def __init__(self) -> None:
        self._sorted: list[str] = []
        self._guard = threading.Lock()

    def add(self, request: Request) -> bool:
        """Whether an earlier request began with more than half of this one. A cache matches only from the start."""
        text = _text(request)
        most = text[: len(text) // 2 + 1]
        with self._guard:
            nearest = bisect.bisect_left(self._sorted, most)
            is_shared = nearest < len(self._sorted) and self._sorted[nearest].startswith(most)
            bisect.insort(self._sorted, text, nearest)
        return is_shared

    def was_read_afresh(self, request: Request, tokens: int) -> bool:
        """Whether the cache held little or nothing of a request that has been added, and has this many tokens."""
        text = _text(request)
        opening = text[: len(text) // 20 + 1]
        with self._guard:
            if len(self._sorted) < 2:
                return True
            second = bisect.bisect_left(self._sorted, opening) + 1
            is_shared = second < len(self._sorted) and self._sorted[second].startswith(opening)
        return tokens >= _LONG_TOKENS and not is_shared

    def forget(self) -> None:
        with self._guard:
            self._sorted.clear()


def _text(request: Request) -> str:
    tools = msgspec.json.encode(request.tools).decode() if request.tools else ""
    return tools + "\n".join(["".join(message.images) + message.content for message in request.messages])
