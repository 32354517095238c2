"""Confined execution of model-written code."""

from merlin_site.sandbox.process import run_python, unavailable_reason
from merlin_site.sandbox.supervisor import Outcome

__all__ = ["Outcome", "run_python", "unavailable_reason"]
