"""The trial, the speed run, the judge's verdicts and the workspaces that 9bee8fd stored open whole."""

import json

import msgspec
import pytest

from merlin_site import History
from merlin_site.results.archive import Archive
from merlin_site.results.validation import decode_record
from tests.metered_server import GB
from tests.release.test_format_1 import holds, stored_bytes


def test_every_field_of_every_file_is_read(team):
    archive = Archive(team.root / "results")
    assert (len(archive.entries), archive.faults) == (17, {})
    for path, data in stored_bytes(archive.root).items():
        assert holds(json.loads(msgspec.json.encode(decode_record(data, str(path)))), json.loads(data)), path
    assert "Left out" not in team.run("bench", "--history").stderr


@pytest.mark.slow
def test_the_trial_keeps_its_verdict_and_is_not_asked_again(team, server):
    told = {"role": "scout", "incumbent": "old", "challenger": "new", "verdict": "swap", "tests": 12}
    told |= {"wins": 9, "losses": 0, "ties": 3, "outcomes": "++=+==++++++"}
    (stored,) = History.open(team.root).trials()
    assert holds(msgspec.to_builtins(stored), told)
    (again,) = team.json("trial", "new")
    assert (holds(again, told), server.chats) == (True, [])
    assert "--adopt scout new" in team.run("roster").stdout


def test_the_speed_run_keeps_its_samples_and_its_spill(team):
    small, large = team.json("speed", "--history")
    assert holds(small, {"context_tokens": 2048, "samples": 2, "recall": 1, "vram_bytes": 4.5 * GB, "spill_bytes": 0})
    assert holds(large, {"context_tokens": 8192, "vram_bytes": 5 * GB, "spill_bytes": GB, "largest_in_vram": 2048})
    assert large["ttft_ms"] == pytest.approx((9.141 + 9.24) / 2)


@pytest.mark.parametrize(("model", "status"), [("new", "pass"), ("old", "fail")])
def test_the_judges_verdicts_still_stand(team, server, model, status):
    (row,) = team.json("show", model, "support")
    assert (row["status"], row["checks"][0]["reason"]) == (status, "I looked for an apology.")
    team.run("regrade", "--judge")
    assert server.chats == []


def test_a_workspace_keeps_its_change_and_its_verdict(team):
    (mended,), (untouched,) = (team.json("show", model, "repair") for model in ("new", "old"))
    (file,) = mended["transcript"][-1]["change"]["files"]
    assert (mended["status"], untouched["status"]) == ("pass", "fail")
    assert (file["path"], file["text"]) == ("calc.py", "def add(a, b):\n    return a + b\n")


@pytest.mark.slow
def test_a_workspace_that_was_asked_in_other_words_shows_whole_and_is_asked_again(team, server):
    stored = next(
        result for result in team.stored("result") if (result["provider"], result["suite"]) == ("new", "repair")
    )
    (shown,) = team.json("show", "new", "repair")
    assert shown["transcript"] == stored["tests"][0]["transcript"]
    assert "  | +    return a + b\n" in team.run("show", "new", "repair").stdout
    (today,) = next(suite["tests"] for suite in team.json("suites") if suite["name"] == "repair")
    assert today["ask_hash"] != shown["ask_hash"]
    team.run("bench", "--stale", "-p", "new", "--suite", "repair")
    assert "Mend add." in server.chats[0].prompt


def test_a_comparison_counts_the_benchmark_and_not_the_trial(team):
    assert holds(team.json("compare", "new", "old"), {"tests": 10, "wins": 8, "losses": 0, "ties": 2, "p": 2 * 0.5**8})


@pytest.mark.slow
def test_the_site_shows_the_trial_the_speed_and_the_judges_reason(team):
    team.run("site", "build")
    pages = "".join(page.read_text(encoding="utf-8") for page in (team.root / "site").rglob("*.html"))
    assert all(words in pages for words in ("after 12 tests", "1.0 GB", "I looked for an apology.", "return a + b"))
