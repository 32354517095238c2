"""The gate's report as the site shows it: the true verdict, without the names or figures of hidden providers."""

from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from merlin_site.config.settings import Config
from merlin_site.gate.evaluate import evaluate
from merlin_site.gate.inputs import Inputs
from merlin_site.gate.outcome import Metric, Outcome, Ruling
from merlin_site.gate.reasons import Reason
from merlin_site.reports import gate as report
from merlin_site.reports.templating import render
from merlin_site.results.archive import Archive
from merlin_site.site.hiding import HIDDEN, without_hidden
from merlin_site.suites.records import Suite

_WITHHELD = "This concerns a provider that the site hides"


def public_outcome(config: Config, suites: Mapping[str, Suite], whole: Archive) -> Outcome:
    """Reads the same variables and waiver file as `merlin gate`, so that the two agree."""
    outcome = evaluate(config, suites, whole, Inputs.from_environment().with_project_waiver(config.root))
    return replace(
        outcome,
        metrics=tuple(_public_metric(metric, config) for metric in outcome.metrics),
        regressions=tuple(found for found in outcome.regressions if found.provider not in config.site.hide_providers),
        notices=tuple(without_hidden(notice, config) for notice in outcome.notices),
        waiver=outcome.waiver and _public_waiver(outcome.waiver, config),
    )


def page(outcome: Outcome) -> str:
    return render("gate.md.j2", outcome=outcome, headline=headline(outcome), report=report)


def headline(outcome: Outcome) -> str:
    """Tells a gate that has nothing to judge from one whose limits were broken."""
    causes = {reason.cause for metric in outcome.failures for reason in metric.reasons if reason.status == "FAIL"}
    if causes == {"missing"}:
        return f"{report.headline(outcome)} Results are missing; no limit was broken."
    return report.headline(outcome)


def _public_waiver(waiver: Ruling, config: Config) -> Ruling:
    """It is named without its folder, which belongs to the machine that built the site."""

    def public(text: str) -> str:
        return without_hidden(text.replace(waiver.path, Path(waiver.path).name), config)

    remarks, expires = tuple(map(public, waiver.remarks)), tuple(map(public, waiver.expires))
    return replace(waiver, path=public(waiver.path), text=public(waiver.text), remarks=remarks, expires=expires)


def _public_metric(metric: Metric, config: Config) -> Metric:
    def names_hidden(text: str) -> bool:
        return without_hidden(text, config) != text

    if metric.provider in config.site.hide_providers:
        reasons = tuple(dict.fromkeys(map(_withheld, metric.reasons)))
        return Metric(id=metric.id, provider=HIDDEN, limit_text=metric.limit_text, reasons=reasons)
    return replace(
        metric,
        sources=tuple(source for source in metric.sources if not names_hidden(source)),
        shares=tuple(share for share in metric.shares if share.provider not in config.site.hide_providers),
        reasons=tuple(dict.fromkeys(_withheld(f) if names_hidden(f.text) else f for f in metric.reasons)),
    )


def _withheld(reason: Reason) -> Reason:
    return Reason(reason.status, reason.cause, _WITHHELD, "Run `merlin gate` for the details")
