"""Whether a server's prompt cache answered a request: by the server's own count, or else by what we sent before."""

import bisect
import threading

import msgspec

from merlin_site.providers.protocol import Request

# The opening of a chat template is in the cache for every request, and can be most of a short one.
_TEMPLATE_TOKENS = 64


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
        tools = msgspec.json.encode(request.tools).decode() if request.tools else ""
        text = tools + "\n".join([message.content for message in request.messages])
        most = text[: len(text) // 2 + 1]
        with self._guard:
            nearest = bisect.bisect_left(self._sorted, most)
            is_shared = nearest < len(self._sorted) and self._sorted[nearest].startswith(most)
            bisect.insort(self._sorted, text, nearest)
        return is_shared

    def forget(self) -> None:
        with self._guard:
            self._sorted.clear()
