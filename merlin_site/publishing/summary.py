"""One run in words: its README, and the message of a commit that adds to it."""

from collections.abc import Collection

from msgspec import Struct
from msgspec.structs import replace

from merlin_site.decisions import trial_wording
from merlin_site.decisions.nights import NightReport, night_report
from merlin_site.decisions.trials import Trial, begun_trials, trials_of
from merlin_site.publishing.git import TRAILER
from merlin_site.reports.speed import remarks
from merlin_site.reports.templating import render_markdown
from merlin_site.results.archive import Archive, Entry
from merlin_site.results.plans import Plan
from merlin_site.results.records import Skip, Verification
from merlin_site.results.status import left_in
from merlin_site.scores.answers import AnswerLog
from merlin_site.scores.figures import Figure, figure
from merlin_site.scores.pooling import Pool, pool_providers
from merlin_site.scores.speed import Curve, curves
from merlin_site.text import units
from merlin_site.text.escaping import one_line


class Standing(Struct, frozen=True, kw_only=True):
    """One provider in one run."""

    provider: str
    pool: Pool | None
    total: Figure | None
    suites: dict[str, Figure]
    outstanding: int
    skip: Skip | None
    """The newest note, while there is work left for it to explain."""


class Summary(Struct, frozen=True, kw_only=True):
    run: str
    entries: list[Entry]
    plan: Plan | None
    standings: list[Standing]
    verifications: list[Verification]
    curves: list[Curve]
    """Of a speed run."""
    trials: list[Trial]
    night: NightReport | None
    """The night that the run is a part of, as it stands."""

    @property
    def kind(self) -> str:
        if self.plan and self.plan.challenger:
            return "trial"
        if self.plan and self.plan.contexts:
            return "speed"
        return "verify" if self.verifications else "bench"


def summarise(archive: Archive, run: str, whole: Archive) -> Summary:
    """`archive` may hold this run alone. A trial also rests on the answers of other runs, which are in `whole`."""
    log = AnswerLog(whole)
    entries = archive.of_run(run)
    plan = next(iter(archive.plans(entries)), None)
    observations = archive.observations(entries)
    pools = pool_providers(observations, plan.suites if plan else {}, {})
    left = left_in(archive, plan) if plan else {}
    trials = trials_of(log, plan) if plan and plan.challenger else []
    # A trial plans no work, so a note stands for as long as a verdict is missing.
    lacks_verdict = bool(plan and plan.challenger) and not (trials and all(trial.finished for trial in trials))
    skips = {skip.provider: skip for skip in archive.skips(entries) if lacks_verdict or left.get(skip.provider, True)}
    standings = [
        _standing(name, pools.get(name), len(left.get(name, ())), skips.get(name))
        for name in dict.fromkeys([*left, *pools, *skips])
    ]
    summary = Summary(
        run=run,
        entries=entries,
        plan=plan,
        standings=standings,
        verifications=archive.verifications(entries),
        curves=curves(archive.speed_samples(entries), run),
        trials=trials,
        night=night_report(log, plan.night, begun_trials(log)) if plan and plan.night else None,
    )
    archive.report_faults()
    return summary


def readme(summary: Summary) -> str:
    template = {"trial": "trial.md.j2", "speed": "speed.md.j2"}.get(summary.kind, "README.md.j2")
    return render_markdown(
        "publishing", template, summary=summary, caveats=_caveats, remarks=remarks, trial_wording=trial_wording
    )


def commit_message(summary: Summary, paths: Collection[str]) -> str:
    """For the commit that adds `paths`, which run from the archive's folder."""
    added = [entry for entry in summary.entries if entry.path in paths]
    providers = {entry.provider for entry in added}
    paragraphs = [_speeds(curve) for curve in summary.curves if curve.provider in providers]
    paragraphs += [[trial_wording.sentence(trial)] for trial in summary.trials]
    if summary.kind == "trial":
        paragraphs += [[f"{s.provider} was skipped: {s.skip.reason[:200]}"] for s in summary.standings if s.skip]
    if summary.night and summary.night.rounds:
        paragraphs.append(["The night as a whole:", *(found.sentence for found in summary.night.rounds)])
    paragraphs = paragraphs or [_scores(standing) for standing in summary.standings if standing.provider in providers]
    paragraphs += [
        [f"{timed.command} on {timed.machine.name}: {', '.join(map(units.duration, timed.samples_ms))}"]
        for timed in summary.verifications
    ]
    if summary.plan and not paragraphs:
        paragraphs = [[f"{s.provider}: {units.plural(s.outstanding, 'test')} to run" for s in summary.standings]]
    name = summary.plan.campaign.name if summary.plan and summary.plan.campaign else summary.kind
    paragraphs = [[f"{name}: {_subject(summary, added)}"], *paragraphs, [f"{TRAILER}: {summary.run}"]]
    return "\n\n".join("\n".join(map(one_line, lines)) for lines in paragraphs) + "\n"


def _standing(provider: str, pool: Pool | None, left: int, skip: Skip | None) -> Standing:
    suites = {suite: figure(pool, [suite]) for suite in pool.expected} if pool else {}
    total = figure(pool) if pool else None
    return Standing(provider=provider, pool=pool, total=total, suites=suites, outstanding=left, skip=skip)


def _subject(summary: Summary, added: list[Entry]) -> str:
    if trials := summary.trials:
        verdicts = ", ".join(f"{trial.verdict} as {trial.role}" for trial in trials)
        return f"{trials[0].challenger}: {verdicts}" if len(trials) > 1 else trial_wording.headline(trials[0])
    subjects = {"result": "results of {}", "speed": "results of {}", "regrade": "regrade of {}", "skip": "{} skipped"}
    for kind, words in subjects.items():
        if names := sorted({entry.provider for entry in added if entry.kind == kind}):
            listed = ", ".join(names)
            return words.format(listed if len(names) == 1 or len(listed) <= 45 else f"{len(names)} providers")
    return f"plan for {units.plural(len(summary.standings), 'provider')}" if summary.plan else "timings"


def _scores(standing: Standing) -> list[str]:
    lines = [f"{standing.provider}: {_score(standing.total) if standing.total else 'no results'}"]
    lines += [f"  {suite}: {_score(part)}" for suite, part in standing.suites.items()]
    if standing.outstanding:
        lines.append(f"  {units.plural(standing.outstanding, 'test')} outstanding")
    if standing.skip:
        lines.append(f"  skipped: {standing.skip.reason[:200]}")
    return lines


def _speeds(curve: Curve) -> list[str]:
    lines = [f"{curve.provider} {curve.usable_text}"]
    for size in curve.sizes:
        ttft, speed = (spread.median if spread else None for spread in (size.ttft_ms, size.tokens_per_second))
        figures = f"first token {units.duration(ttft)}, {units.rate(speed)} tokens/s, recall {size.recall_text}"
        lines.append(f"  {units.context(size.context_tokens)}: {figures if size.samples else size.status_text}")
    return lines


def _score(part: Figure) -> str:
    return "; ".join([f"{part.score_text} points, {part.rate_text} passed", *_caveats(part)])


def _caveats(part: Figure) -> list[str]:
    # Against the run's own plan, a row has another hash only after a regrade, which makes it newer, not stale.
    is_regraded = part.stale and not part.changes
    return ["regraded", *replace(part, stale=False).caveats] if is_regraded else part.caveats
