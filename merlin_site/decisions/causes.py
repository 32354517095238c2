"""Why a model's answers failed, and which of its settings would cure that."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from math import ceil

from msgspec import Struct

from merlin_site.chat.replies import CALL_AS_TEXT, SWALLOWED
from merlin_site.config.settings import MANAGED_TYPES
from merlin_site.results.archive import Observation
from merlin_site.results.records import LIMIT_OPTIONS, MINOR, Settings
from merlin_site.results.signs import BLOCKS_WOULD_DO, CONTEXT_FULL, LOOPED
from merlin_site.scores.answers import AnswerLog
from merlin_site.scores.setups import SetUp, by_file
from merlin_site.text.units import plural

MEANINGS = {
    "wrong": "was whole, and wrong",
    "form": "failed only checks of form",
    "cut_off": "ran out of tokens or context",
    "no_call": "called no tool where one was needed",
    "call_as_text": "wrote a call that no tool received",
    "timeout": "took too long",
    "unsupported": "needed something that the model lacks",
    "error": "met an error",
}
_LEAST_MORE_TOKENS = 4096


class Cause(Struct, frozen=True):
    cause: str
    answers: list[Observation]
    curable: list[Observation]
    remedy: str | None
    """Keys for the provider's table in fledge.toml."""

    @property
    def meaning(self) -> str:
        rows = [seen.row for seen in self.answers]
        if self.cause == "cut_off" and (looped := sum(LOOPED in row.signs for row in rows)):
            return f"{MEANINGS[self.cause]}; {looped:,} went round in a loop"
        if self.cause == "wrong" and (empty := sum("reply" in row.failed_checks for row in rows)):
            return f"{MEANINGS[self.cause]}; {empty:,} gave nothing to grade"
        return MEANINGS[self.cause]


def cause_of(seen: Observation) -> str:
    """Of an answer that did not pass."""
    row = seen.row
    if row.status != "fail":
        return row.status
    if CALL_AS_TEXT in row.quirks or SWALLOWED in row.quirks:
        return "call_as_text"
    if row.truncated or CONTEXT_FULL in row.signs:
        return "cut_off"
    if row.error:  # The only other failure that ends a conversation is a call that the server cannot parse.
        return "call_as_text"
    if row.failed_checks == (MINOR,):
        return "form"
    missed_call = "tool_called" in row.failed_checks or ("reply" in row.failed_checks and row.expected_tool_calls)
    needed_call = missed_call or ("command" in row.failed_checks and _edits_with_tools(seen))
    return "no_call" if needed_call and not row.tool_calls and _has_merlins_tools(seen) else "wrong"


def causes(answers: Iterable[Observation]) -> list[Cause]:
    """Of one provider's answers, most frequent first."""
    failures = defaultdict(list)
    for seen in answers:
        if seen.row.status not in ("pass", "ungraded"):
            failures[cause_of(seen)].append(seen)
    found = []
    for cause, failed in sorted(failures.items(), key=lambda named: (-len(named[1]), named[0])):
        remedies = [_remedy(cause, seen) for seen in failed]
        keys = dict(sorted(pair for remedy in remedies for pair in remedy.items()))  # The largest value of each stands.
        curable = [seen for seen, remedy in zip(failed, remedies, strict=True) if remedy]
        found.append(Cause(cause, failed, curable, " and ".join(f"{k} = {v}" for k, v in keys.items()) or None))
    return found


def newest_answers(log: AnswerLog, provider: str, suites: Collection[str] | None = None) -> list[Observation]:
    """Each test's newest, those of trials included. An earlier set-up's are left out, so a cured failure goes."""
    setups: dict[str, SetUp] = {}
    runs: dict[tuple[str, str], str] = {}
    newest = []
    for rows in sorted(by_file(log.with_trials().observations(provider, suites)), key=lambda r: r[0].at, reverse=True):
        result = rows[0].result
        if SetUp.of(result).is_like(setups.setdefault(result.suite, SetUp.of(result))):
            newest += [
                seen for seen in rows if runs.setdefault((result.suite, seen.row.name), result.run) == result.run
            ]
    return newest


def hint(provider: str, answers: Iterable[Observation]) -> str | None:
    """A line for the end of a run, if settings can cure a quarter of the failures."""
    found = causes(answers)
    curable, total = sum(len(cause.curable) for cause in found), sum(len(cause.answers) for cause in found)
    if not curable or 4 * curable < total:
        return None
    chief = max(found, key=lambda cause: len(cause.curable))
    share = f"{curable:,} of {provider}'s {plural(total, 'failure')}"
    return f"A setting could cure {share}, such as {chief.remedy}. For the causes:"


def _has_merlins_tools(seen: Observation) -> bool:
    """An agent's calls are its own, and merlin does not see them."""
    return seen.result.settings.type != "command"


def _edits_with_tools(seen: Observation) -> bool:
    return BLOCKS_WOULD_DO in seen.row.signs and seen.result.settings.edits == "tools" and _has_merlins_tools(seen)


def _remedy(cause: str, seen: Observation) -> dict[str, int | str]:
    row, settings = seen.row, seen.result.settings
    if cause in ("no_call", "call_as_text", "unsupported") and _edits_with_tools(seen):
        return {"edits": '"blocks"'}
    if cause == "timeout" and settings.timeout_s:
        stalled = (row.latency_ms or 0) < 1000 * settings.timeout_s
        return dict.fromkeys(
            ["timeout_s", "stall_timeout_s"] if stalled else ["timeout_s"], ceil(2 * settings.timeout_s)
        )
    if LOOPED in row.signs or cause not in ("cut_off", "error"):  # With more room, a loop only runs longer.
        return {}
    context, used = settings.context_tokens or 0, (row.input_tokens or 0) + (row.output_tokens or 0)
    if CONTEXT_FULL in row.signs:
        return _context(settings, 2 * max(context, used))
    if cause == "error":
        return {}
    option = next((key for key in LIMIT_OPTIONS if isinstance(settings.options.get(key), int)), None)
    limit = settings.options[option] if option else settings.thinking_tokens
    more = max(limit, _LEAST_MORE_TOKENS)
    grows = not option and settings.extra_context_tokens
    room = {} if grows or used + more <= context else _context(settings, context + more)
    return {f"options.{option}" if option else "thinking_tokens": limit + more} | room


def _context(settings: Settings, tokens: int) -> dict[str, int | str]:
    """Nothing for a server that sets its own context."""
    key = "options.num_ctx" if "num_ctx" in settings.options else "max_context_tokens"
    return {key: tokens} if settings.type in MANAGED_TYPES and settings.context_tokens else {}
