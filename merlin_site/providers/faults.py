"""The ways a request fails, and which of them a server's complaint amounts to."""

import re
import time
from email.utils import parsedate_to_datetime
from typing import Any

import msgspec

from merlin_site.errors import RunError
from merlin_site.results.records import NO_IMAGES, Status

SILENCE = "nothing came for"
"""How the message of a timeout opens if the server had stopped sending."""


class RequestError(RunError):
    """No complete reply came, and asking again would not help."""

    status: Status = "error"
    latency_ms: float = 0.0
    """This and `ttft_ms` are of the request that failed."""
    ttft_ms: float | None = None


class TransientError(RequestError):
    def __init__(self, message: str, retry_after_s: float | None = None) -> None:
        super().__init__(message)
        self.retry_after_s = retry_after_s


class UnparsedReplyError(TransientError):
    """llama.cpp could not parse what the model wrote. Where tools were offered, that was a garbled call."""


class TimedOutError(RequestError):
    """One of the provider's own time limits ran out."""

    status: Status = "timeout"


class NoToolsError(RequestError):
    status: Status = "unsupported"


class NoFormatError(RequestError):
    """The server takes no request for structured output."""

    status: Status = "unsupported"


class NoImagesError(RequestError):
    status: Status = "unsupported"

    def __init__(self, cause: str) -> None:
        super().__init__(f"{NO_IMAGES} ({cause})")


class GarbledCallError(RequestError):
    """The server could not parse the model's tool call: the model's failure."""

    status: Status = "fail"


class ContextFullError(RequestError):
    """The conversation does not fit the model's context."""


class RepetitionError(RequestError):
    """The server stopped a model that kept repeating one token. What came until then is its reply."""


class RejectedError(RequestError):
    """The server found fault with the request."""


class RefusedParameterError(RequestError):
    def __init__(self, message: str, parameter: str) -> None:
        super().__init__(message)
        self.parameter = parameter


class UnavailableError(RequestError):
    """Every request would fail alike, so the provider is skipped. The message names the fix."""


class DiskFullError(UnavailableError):
    """The disk has no room for the model."""


class UnreachableError(TransientError, UnavailableError):
    """No connection. In mid-run the server may be restarting, so it is retried before it is given up."""


_REFUSAL = re.compile(
    r"unsupported|not support|deprecated|not permitted|unrecognized|unknown|only the default|cannot both", re.I
)
_NO_TOOLS = re.compile(r"not support tool|support tool use|tool calling.? is not supported", re.I)
_NO_IMAGES = re.compile(
    r"image input is not supported|(not|that) support (image(s| input)|vision|multimodal)|not a multimodal model"
    r"|image_url is only supported|unknown variant .image_url|missing data required for image input",
    re.I,
)
_GARBLED = re.compile(
    r"(error parsing|failed to parse) tool call|tool call validation failed|failed to call a function"
    r"|tool_use_failed|output_parse_failed",
    re.I,
)
# Ollama's parsers word a bad call so. With another status, the same words are about our request or a gateway.
_UNPARSED = re.compile(r"invalid tool call arguments|XML syntax error|failed to parse JSON|tool '.*' not found", re.I)
_UNPARSED_REPLY = re.compile(r"does not match the expected .{1,40} format|Failed to parse input at pos")
_DISK_FULL = re.compile(r"no space left on device|not enough space on the disk|disk quota", re.I)
_USE_RESPONSES = re.compile(r"(use|only supported in) (the )?/?(v1/responses|responses api)", re.I)
CHAT_COMPLETIONS = "chat_completions"
TOOLS_IN_CHAT_COMPLETIONS = "tools_in_chat_completions"
"""These two are recorded like refused parameters, and send a request to the Responses protocol."""
JSON_OBJECT = "format.json_object"
"""Recorded likewise, for a server that gives JSON only to a schema."""
_FORMAT = re.compile(r"response_format|json mode|structured output", re.I)
_FAULT_OF_THE_TEST = re.compile(r"invalid (json )?schema|contain the word", re.I)
_SPENT = re.compile(r"insufficient_quota|credit balance is too low|reached your .{0,30}usage limit", re.I)
_NO_MODEL = re.compile(r"not a valid model|model_not_found|model_decommissioned", re.I)
_TOO_LARGE = re.compile(
    r"context[ _](length|size|window|limit)|is too long|cut the prompt|max_model_len|HTTP 413|request too large"
    r"|out.?of.?(device.?|host.?)?memory|(requires more .{0,12}|insufficient |not enough )memory"
    r"|(failed|unable) to allocate|allocation failed|(cuda|hip)Malloc|failed to reserve graph",
    re.I,
)
_GROQ_IS_FULL = 498
_OPTIONAL = re.compile(r"\b(max_tokens|temperature|seed|stream_options)\b")


def is_too_large(fault: RequestError) -> bool:
    """Whether the server says that the model's context, or the machine's memory, cannot hold what was asked."""
    return _TOO_LARGE.search(str(fault)) is not None


def refuses_format(fault: RequestError) -> bool:
    """Whether the server objects to structured output as such, and not to this test's schema or prompt."""
    return bool(_FORMAT.search(str(fault))) and not _FAULT_OF_THE_TEST.search(str(fault))


def is_disk_full(complaint: str) -> bool:
    return _DISK_FULL.search(complaint) is not None


def classify(code: int, complaint: str, *, key_env: str | None = None, retry_after: str | None = None) -> RequestError:
    """`code` is an HTTP status, or 200 for an error inside a stream."""
    said = f"HTTP {code}: {complaint}" if code != 200 else f"the server failed in mid-reply: {complaint}"
    if code in (200, 500) and _UNPARSED_REPLY.search(complaint):  # It may quote the model, so it is told apart first.
        return UnparsedReplyError(said)
    if is_disk_full(complaint):
        return DiskFullError(f"the server's disk is full ({complaint}); delete a model, or free some space")
    if _USE_RESPONSES.search(complaint):
        return RefusedParameterError(said, TOOLS_IN_CHAT_COMPLETIONS if "tool" in complaint else CHAT_COMPLETIONS)
    if "Encrypted content is not supported" in complaint:
        return RefusedParameterError(said, "include")
    if _NO_IMAGES.search(complaint):
        return NoImagesError(said)
    if _NO_TOOLS.search(complaint):
        return NoToolsError(said)
    if re.search(r"tools param requires|tool choice requires", complaint):  # That says nothing of the model.
        return RequestError(f"{said}; start the server with tool calling turned on")
    if _GARBLED.search(complaint) or (code in (200, 500) and _UNPARSED.search(complaint)):
        return GarbledCallError(said)
    if "token repeat limit" in complaint:
        return RepetitionError(said)
    if code == 403 and "requires a subscription" in complaint:
        return UnavailableError(f"{said}; change the account's plan, or the model")
    if code == 401 or (code == 403 and not re.search("moderation|flagged", complaint)):
        # Vendors quote part of a rejected key, so their words are left out.
        fix = f"check the key in {key_env}" if key_env else "set api_key_env to the variable that holds its key"
        return UnavailableError(f"HTTP {code}: the server refused access; {fix}")
    if code == 402 or _SPENT.search(complaint):
        return UnavailableError(f"{said}; add credit to the account, or resume when its limit has been reset")
    if code in (404, 405, 410) or 300 <= code < 400 or _NO_MODEL.search(complaint):
        return UnavailableError(f"{said}; check the provider's model and base_url")
    if code in (408, 504, 524):  # An outage brings these too. No retry follows, as the model may still be at work.
        return RequestError(f"{said}; the server is down, or its gateway does not wait long enough for this model")
    if re.search(r"context (length|size|window)|prompt is too long", complaint):
        return ContextFullError(f"{said}; raise max_context_tokens, or the server's own context size")
    if code in (200, 429, _GROQ_IS_FULL) or code >= 500:
        return TransientError(said, _seconds(retry_after))
    if _REFUSAL.search(complaint) and (parameter := _OPTIONAL.search(complaint)):
        return RefusedParameterError(said, parameter[1])
    return RejectedError(said) if code in (400, 422) else RequestError(said)


def stream_error(error: Any) -> RequestError:
    code = error.get("code") if isinstance(error, dict) else None
    return classify(code if isinstance(code, int) and 400 <= code < 600 else 200, _words(error))


def complaint_in(body: bytes) -> str:
    """What an error reply says, whichever vendor's shape it has."""
    try:
        return _words(msgspec.json.decode(body))
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return _words(body.decode("utf-8-sig", "replace"))


def _words(error: Any) -> str:
    if not isinstance(error, dict):
        return " ".join(str(error).split()) or "no reason given"
    if "error" in error:
        return _words(error["error"])
    code = f" ({error['code']})" if isinstance(error.get("code"), str) else ""
    return _words(error.get("message") or error.get("detail") or str(error)) + code


def _seconds(retry_after: str | None) -> float | None:
    """Retry-After holds seconds or a date."""
    if not retry_after:
        return None
    if re.fullmatch(r"\d+(\.\d+)?", retry_after):
        return float(retry_after)
    try:
        return max(0.0, parsedate_to_datetime(retry_after).timestamp() - time.time())
    except (ValueError, OverflowError):
        return None
