"""Benchmarks language models, gates releases on the results, and publishes them as a site."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from merlin_site.decisions.history import History

__all__ = ["History"]
__version__ = "0.1.0"


def __getattr__(name: str) -> object:
    """Imports `History` on first use, so that the command line starts without it."""
    if name == "History":
        return import_module("merlin_site.decisions.history").History
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
