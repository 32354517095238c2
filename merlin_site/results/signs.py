"""What a row's text shows of why it failed, in words of merlin's own, which the index and a private row can keep."""

import re
import zlib

from msgspec.structs import replace

from merlin_site.results.records import Row, failed_checks

LOOPED, CONTEXT_FULL, BLOCKS_WOULD_DO = "looped", "context_full", "blocks_would_do"
UNCOUNTED_TOKENS = 16
"""A server may leave a few markup tokens out of its count of a reply that reached its limit."""
_CALL_CHECKS = ("tool_called", "tool_not_called", "no_other_calls")
_ENDING_BYTES = 1500
_LOOP_SHARE = 0.2
"""Prose and code compress to a third or more of their size."""


def with_signs(row: Row) -> Row:
    """A private row that has lost its text keeps the signs that it was stored with."""
    if row.status == "pass":
        return row
    error = row.error or ""
    fell_short = row.output_tokens and row.max_tokens and row.output_tokens < row.max_tokens - UNCOUNTED_TOKENS
    edited = any(m.change for m in row.transcript) and not any(check.type in _CALL_CHECKS for check in row.checks)
    found = {
        LOOPED: any(_loops(message.thinking + message.content) for message in row.transcript if message.truncated),
        CONTEXT_FULL: (row.truncated and fell_short) or "raise max_context_tokens" in error,
        BLOCKS_WOULD_DO: edited or 'edits = "blocks"' in error,
    }
    signs = tuple(sign for sign, applies in found.items() if applies or sign in row.signs)
    return replace(row, signs=signs, failed_checks=failed_checks(row.checks))


def _loops(text: str) -> bool:
    ending = text.encode(errors="replace")[-_ENDING_BYTES:]
    stutters = re.search(rb"(?s)(.{1,10})\1{15}.{0,10}\Z", ending[-200:])
    return bool(stutters) or len(zlib.compress(ending)) < _LOOP_SHARE * len(ending)
