"""Applies a check, written as in a suite, to a reply."""

import msgspec

from merlin_site.checks import Answer, Check, run_check


def check(type, **fields):
    return msgspec.convert({"type": type, **fields}, Check)


def verdict(reply, type, calls=(), prompt="", **fields):
    return run_check(check(type, **fields), Answer(text=reply, tool_calls=tuple(calls), prompt=prompt))


def passes(reply, type, **fields):
    """True, False, or None for a check that could not be run."""
    return verdict(reply, type, **fields).passed


def fenced(code, language="python"):
    return f"```{language}\n{code}\n```"
