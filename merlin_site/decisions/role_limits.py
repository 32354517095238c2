"""Whether a model is within a role's limits. Trials and all other advice ask here."""

from collections.abc import Collection, Iterable
from statistics import median

from merlin_site.config.settings import Role
from merlin_site.decisions.comparison import loaded_model
from merlin_site.results.archive import Observation
from merlin_site.results.plans import PlannedRole
from merlin_site.results.records import Model
from merlin_site.scores.pooling import Pool
from merlin_site.scores.setups import TIMED, is_hosted
from merlin_site.text import units

Terms = Role | PlannedRole
_NO_TOOLS = 'has no tool calling, and the role needs "tools"'


def broken_by_model(terms: Terms, model: Model, *, hosted: bool = False) -> str | None:
    """The limit that the model breaks whatever it is asked, in words that follow its name."""
    if model.too_large:
        return "does not fit in the machine's memory"
    if "tools" in terms.needs and model.tools is False:
        return _NO_TOOLS
    # Where a server does not say what it has loaded, the model's file is the least that it can take.
    size, at = None if hosted else model.loaded_bytes or model.size_bytes, ""
    if context := terms.context_tokens:
        needed = units.context(context)
        if model.longest_context and model.longest_context < context:
            return f"holds at most {units.context(model.longest_context)} of context, and the role needs {needed}"
        # A model takes at least as much with the role's context as with any smaller one.
        for tokens, weight in sorted(dict(model.bytes_at).items()):
            if tokens <= context:
                size, at = weight, f" at {units.context(tokens)} of context"
                if size is None:
                    return f"cannot be held in memory{at}, and the role needs {needed}"
    if terms.max_vram_gb and size and size > terms.max_vram_gb * 1e9:
        return f"takes {units.size(size)} of VRAM{at}, and max_vram_gb is {terms.max_vram_gb:g}"
    return None


def broken_by_answer(terms: Terms, seen: Observation) -> str | None:
    if "tools" in terms.needs and seen.row.lacks_tools:
        return _NO_TOOLS
    if terms.context_tokens:  # The answer came with the usual context, and the plan has the memory at the role's.
        return None
    return broken_by_model(terms, seen.result.model, hosted=is_hosted(seen.result))


def broken_by_latency(terms: Terms, answers: Iterable[Observation]) -> str | None:
    if not terms.max_latency_ms:
        return None
    times = [ms for seen in answers if (ms := latency_ms(seen)) is not None]
    if times and (typical := median(times)) > terms.max_latency_ms:
        return f"takes a median of {units.duration(typical)} a test, and max_latency_ms is {terms.max_latency_ms:g}"
    return None


def broken_by_pool(terms: Terms, pool: Pool, suites: Collection[str]) -> str | None:
    """The same for stored results. Latency is judged on the role's `suites`, and the rest on any."""
    model = pool.newest.model
    # An agent has tools of its own. That it cannot take a test's canned ones matters only in the role's suites.
    telling = {suite for suite, _ in pool.tests if suite not in pool.changes and (suite in suites or not model.tools)}
    current = (test for (suite, _), test in pool.tests.items() if suite in telling)
    if "tools" in terms.needs and any(test.observations[-1].row.lacks_tools for test in current):
        return _NO_TOOLS
    if terms.max_vram_gb and model.loaded_bytes is None and (loaded := loaded_model(pool)) and loaded.is_like(model):
        model = loaded
    answered = (test for (suite, _), test in pool.tests.items() if suite in suites and not test.is_outage)
    timed = (seen for test in answered for seen in test.timed)
    return broken_by_model(terms, model, hosted=is_hosted(pool.newest)) or broken_by_latency(terms, timed)


def latency_ms(seen: Observation) -> float | None:
    return seen.row.latency_ms if seen.row.status in TIMED else None
