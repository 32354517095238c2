"""The SLO on the median time of the project's verify command."""

from statistics import median

from merlin_site.gate.inputs import VERIFY, Samples
from merlin_site.gate.reasons import quoted
from merlin_site.gate.slos.definition import Reading, Slo
from merlin_site.gate.usable_rows import Case, missing, unreadable
from merlin_site.gate.verification import command_of


def _measure(case: Case) -> Reading:
    newest, faults = case.finder.verification(command_of(case.config))
    reasons, fix = unreadable(case, faults), f"Run `merlin verify`, or give samples in `{VERIFY}`"
    if newest is None or not newest[1].samples_ms or case.is_too_old(newest[1].started_at):
        recent = " newer than `max_age_days`" if newest and newest[1].samples_ms else ""
        problem = f"The archive has no timings of the verify command{recent}"
        return Reading(reasons=[*reasons, missing(problem, fix, pending=case.pending.verify)])
    path, timed = newest
    if timed.command != command_of(case.config):
        problem = f"The samples are of another command, {quoted(timed.command)}"
        reasons.append(missing(problem, fix, pending=case.pending.verify))
    samples = Samples(timed.samples_ms, case.source(path), timed.started_at, (timed.machine.name,))
    return Reading(value=median(samples.ms), samples=samples, reasons=reasons)


SLO = Slo(
    id="verify_median",
    name="Verify lane median",
    key="verify_median_ms",
    tests=None,
    measure=lambda case, _: [_measure(case)],
    given=lambda given: given.verify,
    command="merlin verify",
)
