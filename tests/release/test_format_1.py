"""Results that the release stored open whole. The expected figures are worked out from the replies and the raw rows."""

import hashlib
import json
import os
import shutil
from pathlib import Path

import msgspec
import pytest

from merlin_site.results.archive import Archive
from merlin_site.results.validation import decode_record
from tests.quizzes import prompts
from tests.release.record import HERE

LOCAL_MS = [7.416, 4.797, 5.581, 3.916, 4.904, 9.577]


def holds(whole, part):
    """Whether `whole` has all of `part`, unchanged. It may have gained fields."""
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == part


def stored_bytes(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.json")}


def figures(project, provider, suite):
    (found,) = project.json("bench", "--history", "-p", provider)["providers"]
    return found["suites"][suite]


def test_every_field_of_every_kind_of_file_is_read(released):
    archive = Archive(released.root / "results")
    kinds = sorted(entry.kind for entry in archive.entries)
    assert (kinds, archive.faults) == (["plan"] * 2 + ["regrade"] * 2 + ["result"] * 4 + ["skip", "verify"], {})
    for path, data in stored_bytes(archive.root).items():
        assert holds(json.loads(msgspec.json.encode(decode_record(data, str(path)))), json.loads(data)), path
    released.run("check", "--suite", "quiz")
    assert "Left out" not in released.run("bench", "--history").stderr


def test_a_regrade_still_turns_a_failure_into_a_pass(released):
    local = figures(released, "local", "quiz")
    assert holds(local, {"tests": 6, "graded": 6, "pass_rate": 1, "score": 6, "points": 6, "stale": 0})
    assert local["interval"] == pytest.approx([6 / (6 + 1.96**2), 1], abs=1e-4)
    assert (local["latency_avg_ms"], local["latency_p95_ms"]) == pytest.approx((sum(LOCAL_MS) / 6, max(LOCAL_MS)))
    assert local["cost_usd"] == pytest.approx(sum(LOCAL_MS) / 3_600_000 * 0.06)
    (row,) = released.json("show", "local", "quiz", "t6")
    assert (row["status"], row["reply"], row["transcript"][-1]["thinking"]) == ("pass", "ok — 日本語", "Let me see.")


def test_an_error_is_still_left_out_and_tokens_are_still_priced(released):
    hosted = figures(released, "hosted", "quiz")
    assert holds(hosted, {"tests": 6, "graded": 5, "errors": 1, "partial": True, "pass_rate": 2 / 5, "score": 2})
    assert hosted["interval"] == pytest.approx([0.1176, 0.7693], abs=1e-4)
    assert figures(released, "hosted", "tools")["cost_usd"] == pytest.approx((10 * 100 + 5 * 400) / 10**6)


def test_a_comparison_gives_the_same_count(released):
    compared = released.json("compare", "local", "hosted")
    assert holds(compared, {"tests": 6, "wins": 4, "losses": 0, "ties": 2, "p": 2 * 0.5**4, "winner": None})


def test_the_gate_reads_the_rows_the_verification_and_the_skip(released):
    outcome = released.json("gate", "--required-providers", "local")
    values = {metric["id"]: metric["value"] for metric in outcome["metrics"]}
    assert holds(values, {"latency_p95": max(LOCAL_MS), "verify_median": 1.0, "tool_calls": 1, "pass_rate": 1})
    released.run("gate", "--required-providers", "absent", status=1)
    assert "is not installed" in (released.root / "performance-report.md").read_text(encoding="utf-8")


def test_an_abandoned_journal_is_recovered_and_its_run_resumed(released, server):
    results = released.root / "results"
    plan, _, *rows = map(json.loads, (HERE / "journal.jsonl").read_bytes().splitlines())
    key = hashlib.sha256(os.fsencode(results.resolve())).hexdigest()[:16]
    journals = Path(os.environ["XDG_STATE_HOME"], "merlin/journals", key)
    journals.mkdir(parents=True)
    shutil.copy(HERE / "journal.jsonl", journals / f"{plan['run']}.0123abcd.jsonl")

    released.run("bench", "--resume", plan["run"])
    assert prompts(server) == ["q5", "q6"]
    assert holds(json.loads((results / rows[0]["path"]).read_bytes())["tests"], [line["row"] for line in rows])
    assert stored_bytes(HERE / "project/results").items() <= stored_bytes(results).items()
    assert not list(journals.glob("*.jsonl"))
    # All six passed this time. t1 to t3 have never failed, and t4 to t6 have failed once in two runs.
    assert holds(figures(released, "hosted", "quiz"), {"runs": 2, "graded": 6, "pass_rate": 4.5 / 6})


@pytest.mark.slow
def test_the_site_shows_the_stored_replies(released):
    released.run("site", "build")
    pages = [page.read_text(encoding="utf-8") for page in (released.root / "site").rglob("*.html")]
    assert any("ok — 日本語" in page for page in pages)
