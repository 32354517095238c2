"""Reading the archive: merging, regrades, and files that are not ours."""

import json
from datetime import timedelta

import pytest

from merlin_site.checks.verdict import Verdict
from merlin_site.results.archive import Archive
from merlin_site.results.records import Regrade, RegradedRow
from merlin_site.results.storing import store
from merlin_site.results.validation import NewerFormatError
from tests.archives import TOOL, Run, row


def statuses(root):
    return [(seen.row.name, seen.row.status) for seen in Archive(root).observations()]


def regrade(run, file, status, days, **fields):
    verdict = RegradedRow(
        name="x", hash=f"regraded-{days}", status=status, score=float(status == "pass"), points=1, **fields
    )
    head = {"run": run.id, "started_at": run.at, "provider": "a", "suite": "s", "tool": TOOL}
    original = file.relative_to(run.root).as_posix()
    store(run.root, Regrade(original=original, regraded_at=run.at + timedelta(days), tests=(verdict,), **head))


def edit(file, **changes):
    file.write_text(json.dumps(json.loads(file.read_bytes()) | changes))


def test_a_missing_folder_is_an_empty_archive(tmp_path):
    assert statuses(tmp_path / "none") == []


@pytest.mark.parametrize(
    ("first", "second", "kept"),
    [("error", "fail", "fail"), ("pass", "error", "pass"), ("fail", "pass", "fail"), ("timeout", "pass", "pass")],
)
def test_within_a_run_only_an_error_or_a_timeout_is_replaced(tmp_path, first, second, kept):
    run = Run(tmp_path)
    run.result("a", "s", [row("x", second), row("y")], started_at=run.at + timedelta(hours=1))
    run.result("a", "s", [row("x", first)])
    assert statuses(tmp_path) == [("x", kept), ("y", "pass")]


def test_runs_providers_suites_and_repeats_are_separate_rows_oldest_first(tmp_path):
    Run(tmp_path, day=1).result("a", "s", [row("x", "fail")])
    run = Run(tmp_path)
    run.result("a", "s", [row("x"), row("x", repeat=2)])
    run.result("b", "s", [row("x")])
    run.result("a", "t", [row("x")])
    assert statuses(tmp_path) == [("x", "pass")] * 4 + [("x", "fail")]


def test_the_newest_regrade_replaces_the_verdicts_and_nothing_else(tmp_path):
    run, checks = Run(tmp_path), (Verdict(type="equals", passed=True, reason="It is."),)
    file = run.result("a", "s", [row("x", "ungraded", reply="Kept.", latency_ms=7), row("y", "fail")])
    regrade(run, file, "pass", days=9, checks=checks)
    regrade(run, file, "fail", days=5)
    Run(tmp_path, day=2).result("a", "s", [row("x", "timeout")])
    archive = Archive(tmp_path)
    seen = archive.observations()
    assert [each.row.status for each in seen] == ["pass", "fail", "timeout"]
    assert (seen[0].at, seen[0].result.run) == (run.at, run.id)
    whole = next(archive.rows(seen))
    assert (whole.hash, whole.score, whole.checks, whole.reply, whole.latency_ms) == (
        "regraded-9",
        1,
        checks,
        "Kept.",
        7,
    )


def test_unknown_fields_a_bom_and_crlf_change_nothing(tmp_path):
    file = Run(tmp_path).result("a", "s", [row("x")])
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"{\n", b'{"later": 1,\n').replace(b"\n", b"\r\n"))
    assert statuses(tmp_path) == [("x", "pass")]


@pytest.mark.parametrize("changes", [{"format": 2}, {"format": 2, "kind": "novel", "started_at": 5}])
def test_a_newer_format_is_refused_with_advice(tmp_path, changes):
    edit(Run(tmp_path).result("a", "s", [row("x")]), **changes)
    archive = Archive(tmp_path)
    assert archive.observations() == []
    with pytest.raises(NewerFormatError, match=r"format 2 .* upgrade"):
        archive.report_faults()


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:200],
        lambda data: b"[]",
        lambda data: b"<<<<<<< HEAD\n" + data,
        lambda data: data.decode().encode("utf-16"),
        lambda data: data.replace(b'"pass"', b'"great"'),
        lambda data: data.replace(b"1000.0", b"NaN"),
        lambda data: data.replace(b"1000.0", b"-1"),
        lambda data: data.replace(b'00Z"', b'00"'),
    ],
)
def test_a_damaged_file_is_left_out_and_named(tmp_path, capsys, damage):
    Run(tmp_path).result("a", "s", [row("good")])
    file = Run(tmp_path, day=1).result("a", "s", [row("bad")])
    file.write_bytes(damage(file.read_bytes()))
    archive = Archive(tmp_path)
    assert [seen.row.name for seen in archive.observations()] == ["good"]
    archive.report_faults()
    [line] = capsys.readouterr().err.splitlines()
    assert file.name in line


def test_json_outside_run_folders_is_passed_over_with_one_notice(tmp_path, capsys):
    file = Run(tmp_path).result("a", "s", [row("x")])
    (tmp_path / "notes").mkdir()
    for stray in (tmp_path / "old.json", tmp_path / "notes/old.json", file.with_name("._shadow.json")):
        stray.write_text("{")
    archive = Archive(tmp_path)
    assert len(archive.observations()) == 1
    archive.report_faults()
    [line] = capsys.readouterr().err.splitlines()
    assert "notes/old.json and 1 more" in line


def test_each_kind_of_record_is_found_and_one_run_can_be_read_alone(tmp_path):
    first, second = Run(tmp_path), Run(tmp_path, day=1)
    first.plan(["a"], {"s": ["x"]})
    first.skip("a", "no server")
    second.verification([5])
    archive = Archive(tmp_path)
    assert [plan.run for plan in archive.plans()] == [first.id]
    assert [skip.reason for skip in archive.skips()] == ["no server"]
    assert [found.samples_ms for found in archive.verifications()] == [(5,)]
    assert [entry.kind for entry in archive.of_run(second.id)] == ["verify"]
