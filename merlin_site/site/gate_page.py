"""The gate's report as the site shows it: the true verdict, without the names or figures of hidden providers."""

import re
from collections.abc import Mapping

from markupsafe import Markup
from msgspec.structs import replace

from merlin_site.config import Config
from merlin_site.gate import report
from merlin_site.gate.evaluate import evaluate
from merlin_site.gate.inputs import Inputs
from merlin_site.gate.outcome import Finding, Metric, Outcome
from merlin_site.results.archive import Archive
from merlin_site.results.layout import provider_folder
from merlin_site.site.markup import render
from merlin_site.suites.records import Suite

HIDDEN = "(hidden)"
_WITHHELD = "This concerns a provider that the site hides"
# The report escapes every bar in a name.
_STATUS_CELL = re.compile(r"(?<=\| )(PASS|WARN|FAIL)(?= \|)")
_SOURCE_CELL = re.compile(r"(?m)^((?:\|[^|\n]+){7}\| )([`<][^|\n]+)(?= \|[^|\n]+\|$)")


def public_outcome(config: Config, suites: Mapping[str, Suite], whole: Archive) -> Outcome:
    """Reads the same variables and waiver file as `merlin gate`, so that the two agree."""
    outcome = evaluate(config, suites, whole, Inputs.from_environment().with_project_waiver(config.root))
    waiver = outcome.waiver and replace(
        outcome.waiver,
        text=without_hidden(outcome.waiver.text, config),
        remarks=tuple(without_hidden(remark, config) for remark in outcome.waiver.remarks),
    )
    return replace(
        outcome,
        metrics=tuple(_public_metric(metric, config) for metric in outcome.metrics),
        regressions=tuple(found for found in outcome.regressions if found.provider not in config.site.hide_providers),
        notices=tuple(without_hidden(notice, config) for notice in outcome.notices),
        waiver=waiver,
    )


def page(outcome: Outcome) -> str:
    body = report.render(outcome).partition(report.headline(outcome))[2]
    body = _STATUS_CELL.sub(lambda cell: f"**{cell[0]}**{{.badge .{cell[0].lower()}}}", body)
    body = _SOURCE_CELL.sub(r"\1<details class='more'><summary>Show</summary>\2</details>", body)
    return render("gate.md.j2", gate=outcome, headline=headline(outcome), body=Markup(body))


def headline(outcome: Outcome) -> str:
    """Tells a gate that has nothing to judge from one whose limits were broken."""
    causes = {finding.cause for metric in outcome.failures for finding in metric.findings if finding.status == "FAIL"}
    return report.headline(outcome) + " Results are missing; no limit was broken." * (causes == {"missing"})


def without_hidden(text: str, config: Config) -> str:
    for name in config.site.hide_providers:
        names = f"{re.escape(provider_folder(name))}|{re.escape(name)}"
        text = re.sub(rf"(?<![\w.:-])({names})(?![\w-]|[.:]\w)", HIDDEN, text)
    return text


def _public_metric(metric: Metric, config: Config) -> Metric:
    def names_hidden(text: str) -> bool:
        return without_hidden(text, config) != text

    if metric.provider in config.site.hide_providers:
        findings = tuple(dict.fromkeys(map(_withheld, metric.findings)))
        return Metric(id=metric.id, provider=HIDDEN, limit_text=metric.limit_text, findings=findings)
    return replace(
        metric,
        sources=tuple(source for source in metric.sources if not names_hidden(source)),
        shares=tuple(share for share in metric.shares if share.provider not in config.site.hide_providers),
        findings=tuple(dict.fromkeys(_withheld(f) if names_hidden(f.text) else f for f in metric.findings)),
    )


def _withheld(finding: Finding) -> Finding:
    return Finding(finding.status, finding.cause, _WITHHELD, "Run `merlin gate` for the details")
