"""`merlin verify` from the command line."""

import shutil

import pytest


def test_verify_records_samples_that_the_gate_reads(gated):
    gated.configure(verify_command="sleep 0.05 && echo ran | tee -a count")
    found = gated.project.json("verify", "--runs", "2")
    (stored,) = gated.project.stored("verify")
    assert (gated.root / "count").read_text() == "ran\nran\n"
    assert stored["samples_ms"] == found["samples_ms"]
    assert min(stored["samples_ms"]) >= 50
    assert gated.metric("verify_median", days=None).value == pytest.approx(sum(stored["samples_ms"]) / 2)


def test_a_verify_command_that_fails_even_once_records_nothing(gated):
    gated.configure(verify_command="mkdir only-once")
    assert "no samples were recorded" in gated.project.run("verify", status=1).stderr
    assert not gated.results.exists()


@pytest.mark.slow
def test_the_default_verify_command_needs_no_merlin_on_the_path(gated, tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/git").symlink_to(shutil.which("git"))
    gated.project.run("verify", "--runs", "1", env={"PATH": str(tmp_path / "bin")})
    assert (gated.root / "site/index.html").exists()
    assert gated.metric("verify_median", days=None).samples == 1
