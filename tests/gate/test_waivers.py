"""What a waiver lets through. The gate's day is 2026-05-11."""

import pytest

from merlin_site.results.records import Settings
from tests.archives import Run, model

SIGNED = "Release manager: A. Person\n"
SCOPED = SIGNED + "Scope: Provider p95 latency\n"


@pytest.fixture
def rule(gated):
    gated.green()
    gated.bench(day=1, suites=["basic"], latency_ms=9000)

    def evaluate(content, **inputs):
        path = gated.root / "waiver.txt"
        if content is not None:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return gated.evaluate(waiver=path, **inputs)

    return evaluate


@pytest.mark.parametrize(
    "text",
    [
        SIGNED,
        "\ufeffRelease manager: A. Person\r\nDate: 2026-05-10\r\n",
        "Release manager:\nA. Person\nReason: a slow disk",
        "# Waiver\n\n- **Release Manager:** A. Person\n",
        "Approved. Release manager: A. Person",
        "release\xa0manager\xa0: A. Person",
        "Release manager: A. Person, Scope: latency_p95",
        "| Release manager: | A. Person |\n| Date: | 2026-05-10 |",
    ],
)
def test_a_named_release_manager_waives_and_the_failure_stays_a_failure(rule, text):
    outcome = rule(text)
    assert (outcome.status, [metric.id for metric in outcome.failures]) == ("WAIVED", ["latency_p95"])
    assert outcome.waiver.remarks[0] == "Release manager: `A. Person`"


@pytest.mark.parametrize(
    ("content", "why"),
    [
        (None, "does not exist"),
        (" \n", "is empty"),
        ("Reason: trust me", "no `Release manager:`"),
        ("Release manager:", "followed by a name"),
        ("Release manager:\nDate: 1 May 2026", "followed by a name"),
        ("Release manager:\nTicket: ABC-1", "followed by a name"),
        ("Release manager:\n\nSome prose.", "followed by a name"),
        ("Release manager: <name>", "followed by a name"),
        ("Release manager: ____", "followed by a name"),
        ("Release manager: TBD.", "followed by a name"),
        *(
            (f"Release manager: {blank}", "followed by a name")
            for blank in ("`<name>`", "<name>\nSign above", "TBD (ask on Monday)", "YOUR_NAME", "${NAME}", "pending")
        ),
        ("Release manager: Date: 2026-05-10", "followed by a name"),
        ("Release manager:\n## Reason\nA slow disk", "followed by a name"),
        ("Reason: waiting for the release manager: she is away", "followed by a name"),
        *((SIGNED + line, "with `Scope:`") for line in ("Scpoe: Archive", "Scope = Archive", "## Scope\nArchive")),
        *((SIGNED + line, "with `Expires:`") for line in ("Expirs: 2020-01-01", "Valid through: 2020-01-01")),
        (SIGNED.encode("utf-16"), "not UTF-8"),
        pytest.param(SIGNED + "x" * 2**16, "larger than", id="huge"),
    ],
)
def test_anything_else_waives_nothing_and_says_why(rule, content, why):
    outcome = rule(content)
    assert outcome.status == "FAIL"
    assert why in outcome.waiver.remarks[0]


@pytest.mark.parametrize(
    ("text", "flag"),
    [
        (SCOPED, None),
        (SIGNED + "Scope: Archive, provider p95\nlatency\nReason: wrapped", None),
        (SIGNED + "Scope:\n- Archive\n- latency_p95\n", None),
        (SCOPED + "Expires: 2026-05-12", None),
        (SCOPED + "Expires: 2026-05-11, or the next release", None),
        (SCOPED + "Expires: 2026-05-10", "expired on 2026-05-10"),
        (SCOPED + "Expires: 2026-05-12\nThis follows the outage of 2026-03-01.", None),
        *(
            (f"{SCOPED}{label} 2026-05-10", "expired on 2026-05-10")
            for label in (
                "Expiry:",
                "Expiration Date:",
                "Valid until:",
                "Expires",
                "3. **Expires**:",
                "Date: - Expires:",
            )
        ),
        (SCOPED + "| Expires | 2026-05-10 |", "expired on 2026-05-10"),
        (SCOPED + "Reason: the licence\nexpires 2026-05-10, so we hurry\nExpires: 2026-05-12", None),
        (f"{SIGNED}Scope: Archive\nExpires: 2026-05-12\n\n{SCOPED}Expires: 2026-05-10", "expired on 2026-05-10"),
        (SCOPED + "## Expires:\n\n2026-05-10", "YYYY-MM-DD"),
        (SCOPED + "Expires: 05/12/2026", "YYYY-MM-DD"),
        (SCOPED + "Expires: 2026-13-01", "YYYY-MM-DD"),
        (SIGNED + "Scope: Tool-call budget\nReason: Provider p95 latency", "Outside its scope"),
        (SIGNED + "Scope:", "Outside its scope"),
        (SIGNED + "Scope: Provider p95 latency, for `a` only", None),
        (SIGNED + "Scope: Provider p95 latency, for `b` only", "Outside its scope"),
        (SIGNED + "Scope: Provider p95 latency for retired:7b", "Outside its scope"),
        (SIGNED + "Scope: everything except Provider p95 latency", "Outside its scope"),
        (SIGNED + "Scope: Provider p95 latency, but not for `a`", "Outside its scope"),
        (SIGNED + "Scope: Provider p95 latency, except for `b`", None),
    ],
)
def test_a_waiver_is_held_to_the_scope_and_expiry_that_it_states(rule, text, flag):
    outcome = rule(text)
    assert outcome.status == ("FAIL" if flag else "WAIVED")
    assert [flag in remark for remark in outcome.waiver.remarks[1:]] == ([True] if flag else [])


@pytest.mark.parametrize("name", ["Todd", "Nameer Example", "@someone", "[A. Person](people/a)", "山田"])
def test_a_name_is_not_taken_for_a_placeholder(rule, name):
    assert rule(f"Release manager: {name}").status == "WAIVED"


def test_strictness_can_be_configured(rule, gated):
    gated.configure(strict_waivers=True)
    assert rule(SIGNED).status == "FAIL"


def test_a_waiver_with_nothing_to_waive_changes_no_verdict(rule, gated):
    gated.bench(day=2)
    assert rule(SCOPED + "Expires: 2020-01-01", strict_waivers=True).status == "PASS"


@pytest.mark.parametrize(
    ("scope", "waived"),
    [
        ("Provider p95 latency regression, after the upgrade", ("latency_p95",)),
        ("Regression in Provider p95 latency", ("latency_p95",)),
        ("Provider p95 latency, regression", ("latency_p95", "regression")),
        ("Provider p95 latency\nRegression", ("latency_p95", "regression")),
        ("Regression of `a`, Provider p95 latency", ("latency_p95", "regression")),
    ],
)
def test_a_latency_regression_does_not_waive_a_fall_in_quality(rule, gated, scope, waived):
    gated.write_suite("quiz", [f"q{n}" for n in range(12)])
    gated.bench(suites=["quiz"])
    gated.bench(day=2, suites=["quiz"], status="fail")
    assert rule(f"{SIGNED}Scope: {scope}").waiver.waived == waived


@pytest.mark.parametrize(
    ("slow", "scope", "status"),
    [
        ("moe--think-true", "for moe", "WAIVED"),
        ("a", "for moe", "FAIL"),
        ("moe--think-true", "except moe", "FAIL"),
        ("moe--think-true", "for moe--think-false", "FAIL"),
    ],
)
def test_a_sweeps_name_in_a_scope_stands_for_its_variants_and_no_other_provider(gated, slow, scope, status):
    gated.configure({"a": {}, "moe": {"sweep.options.think": [True, False]}})
    settings = Settings(type="ollama", options={"think": True} if slow != "a" else {})
    Run(gated.results).verification([1000])
    gated.bench(slow, latency_ms=9000, head={"model": model(slow.partition("--")[0]), "settings": settings})
    waiver = gated.project.write("waiver.txt", f"{SIGNED}Scope: Provider p95 latency {scope}")
    outcome = gated.evaluate(waiver=waiver)
    assert (outcome.status, [metric.value for metric in outcome.failures]) == (status, [9000])
