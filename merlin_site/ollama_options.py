"""The names that Ollama takes in a provider's `options`. It passes over any other without telling the client."""

from merlin_site.config import Provider
from merlin_site.errors import suggest

TOP_LEVEL = ("think", "format", "keep_alive")
"""Ollama ignores these inside a request's `options`, and everything else outside it."""
# The fields of Options and Runner in Ollama's api/types.go.
_SAMPLING = "temperature seed top_k top_p min_p typical_p stop num_predict num_keep"
_PENALTIES = "repeat_last_n repeat_penalty presence_penalty frequency_penalty"
_LOADING = "num_ctx num_batch num_gpu main_gpu use_mmap num_thread draft_num_predict"
_KNOWN = (*TOP_LEVEL, *f"{_SAMPLING} {_PENALTIES} {_LOADING}".split())
_OTHER_SERVERS_NAMES = {"max_tokens": "num_predict", "reasoning_effort": "think", "enable_thinking": "think"}


def unknown_options(provider: Provider) -> list[str]:
    """A warning for each. It is no error, since a newer Ollama may know more."""
    unknown = [key for key in provider.options if key not in _KNOWN] if provider.type in ("ollama", "embedded") else []
    return [
        f'Ollama has no option "{key}", and ignores it; {suggest(_OTHER_SERVERS_NAMES.get(key, key), _KNOWN)}'
        for key in unknown
    ]
