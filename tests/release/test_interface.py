"""The release's commands, flags, keys, variables and hashes keep working."""

import pytest

from tests.release import interface
from tests.release.record import HERE


def lost(listing, today):
    released = (HERE / f"{listing}.txt").read_text(encoding="utf-8").splitlines()
    assert released
    return sorted(set(released) - set(today))


def test_every_command_and_flag_remains():
    assert lost("commands", interface.commands()) == []


def test_every_key_of_the_configuration_a_suite_and_a_result_remains(project):
    assert lost("file_keys", interface.file_keys(project)) == []


@pytest.mark.slow
def test_json_output_has_every_key_that_it_had(released, team):
    assert lost("json_keys", interface.json_keys(released, team)) == []


def test_every_kind_of_test_has_the_hashes_that_it_had(released, team):
    assert lost("hashes", [*interface.hashes(released), *interface.hashes(team)]) == []


def test_the_built_in_tests_have_the_hashes_that_they_had(project):
    assert lost("builtin_hashes", interface.hashes(project)) == []


def test_the_gates_variables_keep_their_meaning(released):
    released.write("waiver.txt", "Release manager: the owner\nReason: The machine was busy.\n")
    variables = {
        "MERLIN_REQUIRED_PROVIDERS": "local",
        "MERLIN_VERIFY_DURATIONS_MS": "100000,300000,200000",
        "MERLIN_STREAM_TTFT_MS": "10,30,20",
        "MERLIN_PERFORMANCE_WAIVER": "waiver.txt",
        "MERLIN_PERFORMANCE_REPORT": "elsewhere.md",
        "GITHUB_STEP_SUMMARY": str(released.root / "summary.md"),
    }
    outcome = released.json("gate", env=variables)
    values = {metric["id"]: metric["value"] for metric in outcome["metrics"]}
    assert (outcome["status"], values["verify_median"], values["ttft_p50"]) == ("WAIVED", 200_000, 20)
    assert {metric["provider"] for metric in outcome["metrics"]} == {"local", None}
    assert all(
        "WAIVED" in (released.root / name).read_text(encoding="utf-8") for name in ("elsewhere.md", "summary.md")
    )


def test_the_runners_variables_keep_their_meaning(project, server):
    variables = {"OLLAMA_HOST": server.url.removeprefix("http://"), "MERLIN_MACHINE": "elsewhere"}
    project.write("suites/quiz.toml", (HERE / "project/suites/quiz.toml").read_text())
    project.run("bench", "--model", "m:1b", "--suite", "quiz", env=variables)
    assert (len(server.chats), project.stored("result")[0]["machine"]["name"]) == (6, "elsewhere")
