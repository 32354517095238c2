"""What is wrong with a reply although Ollama does not say so, in any of its protocols."""

import msgspec

from merlin_site.config.settings import OLLAMA_TYPES
from merlin_site.providers.faults import ContextFullError
from merlin_site.providers.ollama_models import OllamaModels
from merlin_site.providers.protocol import Draft, Request
from merlin_site.results.records import Settings

_CAN_FORBID_CUTS = (0, 12, 6)
_CUTS_TO_HALF = (0, 30)
_FORMATS_IN_ONE_RUN = (0, 34, 4)
_KEPT_TOKENS = 4
"""Ollama keeps this many from the start of a prompt that it cuts."""
_FROM_SOURCE = (0, 0, 0)
"""The version that a build from source gives itself."""


def refuse_cut_prompt(ollama: OllamaModels, tag: str, request: Request, settings: Settings, read: int | None) -> None:
    """Raises ContextFullError if Ollama, which `read` this many tokens, did not read the whole conversation."""
    is_native = settings.type in OLLAMA_TYPES
    context = settings.context_tokens if is_native else ollama.loaded_context
    if not context or not read:
        return
    is_old = _FROM_SOURCE < ollama.release < _CAN_FORBID_CUTS
    was_cut = read in (context, context - 1)
    if not is_native and not _FROM_SOURCE < ollama.release < _CUTS_TO_HALF:
        was_cut = was_cut or read == context - (context - _KEPT_TOKENS) // 2
    if not was_cut and (is_old or not is_native) and _may_have_lost_a_message(request, read, context):
        if is_old:
            fix = "update Ollama to 0.12.6 or later"
            raise ContextFullError(f"this Ollama may have cut the prompt to its context of {context:,} tokens; {fix}")
        was_cut = not ollama.holds(tag, request)
    if was_cut:
        fix = "raise max_context_tokens" if is_native else 'use type = "ollama", which can set the context'
        raise ContextFullError(f"Ollama cut the prompt to its context of {context:,} tokens; {fix}")


def _may_have_lost_a_message(request: Request, read: int, context: int) -> bool:
    """Ollama drops the oldest messages until the rest fit, which leaves no mark on its count.

    The last one to go did not fit beside the rest, and a message has fewer tokens than its JSON has bytes.
    """
    droppable = [message for message in request.messages[:-1] if message.role != "system"]
    return any(read + len(msgspec.json.encode(message)) > context for message in droppable)


def forget_partial_counts(ollama: OllamaModels, request: Request, draft: Draft) -> None:
    """For a `format`, Ollama used to run a model once to think and again to answer, and count only the second run."""
    if request.format and draft.thinking and draft.content and ollama.release < _FORMATS_IN_ONE_RUN:
        draft.input_tokens = draft.output_tokens = draft.cached_tokens = None
