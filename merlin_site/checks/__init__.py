"""Reply in, verdict out."""

from merlin_site.checks.applying import run_check
from merlin_site.checks.matching import arguments_match
from merlin_site.checks.records import Check
from merlin_site.checks.verdict import Answer, Verdict

__all__ = ["Answer", "Check", "Verdict", "arguments_match", "run_check"]
