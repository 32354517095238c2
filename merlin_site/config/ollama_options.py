"""The names that Ollama takes in a provider's `options`. It passes over any other without telling the client."""

from merlin_site.config.settings import OLLAMA_TYPES, Provider
from merlin_site.errors import nearest, suggest

TOP_LEVEL = ("think", "format", "keep_alive")
"""Ollama ignores these inside a request's `options`, and everything else outside it."""
# The fields of Options and Runner in Ollama's api/types.go.
_SAMPLING = "temperature seed top_k top_p min_p typical_p stop num_predict num_keep"
_PENALTIES = "repeat_last_n repeat_penalty presence_penalty frequency_penalty"
_LOADING = "num_ctx num_batch num_gpu main_gpu use_mmap num_thread draft_num_predict"
_KNOWN = (*TOP_LEVEL, *f"{_SAMPLING} {_PENALTIES} {_LOADING}".split())
_OTHER_SERVERS_NAMES = {
    "max_tokens": "num_predict",
    "max_completion_tokens": "num_predict",
    "reasoning_effort": "think",
    "enable_thinking": "think",
    "context_length": "num_ctx",
    "temp": "temperature",
}
# A local server of another protocol ignores unknown names too, but each has many of its own, such as "min_tokens".
_COMMON = ("temperature", "max_tokens", "reasoning_effort", "presence_penalty", "frequency_penalty", "top_p", "top_k")


def mistyped_option(provider: Provider) -> str | None:
    """What is wrong with the first option that has nearly the name of a real one, and so would never apply."""
    for key in _unknown(provider):
        if meant := _OTHER_SERVERS_NAMES.get(key) or nearest(key, _KNOWN, 0.75):
            return f'Ollama has no option "{key}"; did you mean "{meant}"?'
    for key in provider.options:
        if key not in _COMMON and (meant := nearest(key, _COMMON, 0.88)):
            return f'there is no option "{key}"; did you mean "{meant}"?'
    return None


def unknown_options(provider: Provider) -> list[str]:
    """A warning for each. It is no error, since a newer Ollama may know more."""
    return [f'Ollama has no option "{key}", and ignores it; {suggest(key, _KNOWN)}' for key in _unknown(provider)]


def _unknown(provider: Provider) -> list[str]:
    return [key for key in provider.options if key not in _KNOWN] if provider.type in OLLAMA_TYPES else []
