"""Whether the gate would pass if a role went to its leading challenger."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from merlin_site.config.settings import Config
from merlin_site.decisions.comparison_wording import listed
from merlin_site.decisions.roster import Advice
from merlin_site.gate.evaluate import evaluate
from merlin_site.gate.inputs import Inputs
from merlin_site.gate.outcome import GateVerdict
from merlin_site.results.archive import Archive
from merlin_site.suites.records import Suite

SwapCause = Literal["measured", "missing evidence", "unrelated"]


class SwapGate(Struct, frozen=True, kw_only=True):
    """The gate after a swap. Its failures are given by the names of their SLOs."""

    providers: tuple[str, ...]
    """Those that it would require."""
    status: GateVerdict
    cause: SwapCause | None
    """The gravest reason for a failure."""
    measured: tuple[str, ...]
    """Limits that the leader breaks."""
    missing: tuple[str, ...]
    """Where evidence about the leader is lacking."""
    unrelated: tuple[str, ...]
    """Failures that are not about the leader."""
    sentence: str


def gate_after_swap(
    config: Config, suites: Mapping[str, Suite], archive: Archive, advice: Advice, inputs: Inputs
) -> SwapGate | None:
    """None if no challenger leads, or none has room. A waiver does not count, as it was not written for this model."""
    leader = advice.choice if advice.favoured else advice.leader
    if leader is None or leader == advice.incumbent:
        return None
    holders = [role.provider for role in config.roster.values()]
    today = inputs.required_providers or config.gate.required_providers or holders
    return gate_with(config, suites, archive, required_after_swap(config, today, advice.role, leader), leader, inputs)


def gate_with(
    config: Config,
    suites: Mapping[str, Suite],
    archive: Archive,
    providers: tuple[str, ...],
    leader: str,
    inputs: Inputs,
) -> SwapGate:
    """The gate if it required `providers`, with each failure sorted by whether it is the `leader`'s."""
    outcome = evaluate(config, suites, archive, replace(inputs, required_providers=providers, waiver=None))
    measured, missing, unrelated, values, fixes = [], [], [], [], []
    for metric in outcome.failures:
        is_leaders = leader in (metric.provider, *(share.provider for share in metric.shares))
        for reason in (found for found in metric.reasons if found.status == "FAIL"):
            if reason.cause == "limit" and is_leaders:
                measured.append(metric.name)
                against = f"{metric.name} is {metric.value_text}, against a limit of {metric.limit_text}"
                values.append(f"{leader} has {metric.regression.text}" if metric.regression else against)
            elif reason.cause == "missing" and reason.provider == leader:
                missing.append(metric.name)
                fixes.append(f"{reason.fix}.")
            else:
                unrelated.append(metric.name)
    verb = {"FAIL": "fail", "WARN": "pass, with a warning"}.get(outcome.status, "pass")
    sentences = [f"With {listed(providers)} required, the gate would {verb}."]
    if measured:
        sentences.append(f"As measured, {'; '.join(values)}.")
    if missing:
        sentences += [f"Evidence about {leader} is missing for {listed(_once(missing))}.", *_once(fixes)]
    if unrelated:
        failing = listed(_once(unrelated))
        sentences.append(f"Failing whether or not {leader} takes the role: {failing}; see merlin gate.")
    causes: dict[SwapCause, list[str]] = {"measured": measured, "missing evidence": missing, "unrelated": unrelated}
    return SwapGate(
        providers=providers,
        status=outcome.status,
        cause=next((cause for cause, failures in causes.items() if failures), None),
        measured=_once(measured),
        missing=_once(missing),
        unrelated=_once(unrelated),
        sentence=" ".join(sentences).replace("`", ""),
    )


def required_after_swap(config: Config, today: Sequence[str], role: str, leader: str) -> tuple[str, ...]:
    """The leader is required if the incumbent is `today`. The incumbent then leaves, unless it holds another role."""
    incumbent = config.roster[role].provider
    if incumbent not in today:
        return _once(today)
    stays = any(other.provider == incumbent for name, other in config.roster.items() if name != role)
    return _once([leader, *(name for name in today if stays or name != incumbent)])


def _once(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(names))
