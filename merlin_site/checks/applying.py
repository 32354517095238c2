"""Applies a check to an answer."""

from msgspec.structs import replace

from merlin_site.checks import patterns
from merlin_site.checks.base import BaseCheck
from merlin_site.checks.judge import MAX_REASON_CHARS
from merlin_site.checks.verdict import Answer, Finding, Verdict, clipped
from merlin_site.config.secret_masking import Secrets

MAX_ANSWER_CHARS = 1_000_000


def run_check(check: BaseCheck, answer: Answer) -> Verdict:
    """Safe to call from any thread, on any answer."""
    try:
        finding = _judge(check, answer)
    except patterns.PatternTimeoutError as error:
        finding = Finding(None, str(error))
    except RecursionError:
        finding = Finding(False, "The answer is nested too deeply.")
    if check.runs_code:
        finding = _without_secrets(finding, answer)
    return Verdict(
        type=check.type,
        passed=finding.passed,
        reason=_storable(" ".join(finding.reason.split()), MAX_REASON_CHARS if finding.judge else 300),
        extracted=None if finding.extracted is None else _storable(finding.extracted, 4000),
        minor=check.minor,
        weight=check.weight,
        share=finding.share,
        judge=finding.judge,
        description=_storable(" ".join(check.description.split()), 300),
    )


def _without_secrets(finding: Finding, answer: Answer) -> Finding:
    """What a program printed can name the home folder and, if it ran unconfined, anything that the user has."""
    secrets = Secrets()
    extracted = finding.extracted and secrets.out_of_answer(finding.extracted, answer.prompt)
    return replace(finding, reason=secrets.out_of_answer(finding.reason, answer.prompt), extracted=extracted)


def _storable(text: str, limit: int) -> str:
    """An escape in a model's JSON can make half a surrogate pair, which UTF-8 cannot hold."""
    return clipped(text, limit).encode(errors="replace").decode()


def _judge(check: BaseCheck, answer: Answer) -> Finding:
    text = answer.text.replace("\r\n", "\n")
    if len(text) > MAX_ANSWER_CHARS:
        return Finding(False, f"The answer is longer than the limit of {MAX_ANSWER_CHARS:,} characters.")
    if check.lacks_text(answer):
        return Finding(False, "The answer is empty.")
    return check.judge(replace(answer, text=text))
