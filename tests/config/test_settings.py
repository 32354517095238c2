"""fledge.toml, as people write it."""

from pathlib import Path

import pytest

from merlin_site.config.loading import load_config
from merlin_site.suites.catalog import load_suites

ROOT = Path(__file__).parents[2]
PROVIDER = '[merlin.providers.a]\ntype = "ollama"\nmodel = "m"\n'


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        (PROVIDER + "timeout = 5", ["[merlin.providers.a]", 'did you mean "timeout_s"?']),
        (PROVIDER.replace("ollama", "olama"), ["[merlin.providers.a]", 'did you mean "ollama"?']),
        (PROVIDER + 'concurrency = "4"', ['"concurrency" must be a whole number']),
        (PROVIDER + "cost_per_hour = nan", ['"cost_per_hour"']),
        (PROVIDER + "input_cost_per_mtok = 1", ['give both "input_cost_per_mtok" and "output_cost_per_mtok"']),
        (PROVIDER + 'base_url = "localhost:11434"', ['"base_url" must look like']),
        (PROVIDER + 'api_key_env = "sk-SECRET-123"', ['"api_key_env" must name a variable']),
        (PROVIDER + 'base_url = "http://me:SECRET@host"', ["no password"]),
        ('[merlin.providers.a]\ntype = "ollama"', ['"model" is missing']),
        (PROVIDER.replace(".a]", ".llama3.1]"), ['quote it: "llama3.1"']),
        (PROVIDER.replace(".a]", ".llama3:8b]"), ["line 1", "quotes"]),
        (PROVIDER + '[merlin.roster.scout]\nprovider = "b"', ["[merlin.roster.scout]", 'unknown provider "b"']),
        ("[merlin.gate]\nlatency_p95_ms = true", ["[merlin.gate]", "give a number, or false"]),
        ("[[merlin.providers]]", ["single brackets"]),
    ],
)
def test_a_mistake_gets_one_line_with_the_file_the_place_and_the_fix(project, text, parts):
    project.write("fledge.toml", text)
    (line,) = project.run("bench", "--dry-run", status=2).stderr.splitlines()
    assert line.startswith("fledge.toml: ")
    assert [part for part in parts if part not in line] == []
    assert "SECRET" not in line


def test_other_tools_keys_are_left_alone(project):
    project.write(
        "fledge.toml", '[tasks]\nx = "y"\n[merlin]\ndefault = 1\n[merlin.agent]\nz = 2\n' + PROVIDER + "tier = 3"
    )
    assert list(load_config(project.root).providers) == ["a"]


def test_a_file_saved_on_windows_reads_the_same(project):
    clean = load_config(project.write("fledge.toml", PROVIDER).parent)
    (project.root / "fledge.toml").write_bytes(PROVIDER.replace("\n", "\r\n").encode("utf-8-sig"))
    assert load_config(project.root) == clean


def test_the_local_file_is_merged_over_and_named_in_its_own_mistakes(project):
    project.write("fledge.toml", PROVIDER)
    project.write("fledge.local.toml", "[merlin.providers.a]\nretries = 7")
    provider = load_config(project.root).providers["a"]
    assert (provider.model, provider.retries) == ("m", 7)
    project.write("fledge.local.toml", "[merlin.providers.a]\nretrys = 7")
    assert project.run("suites", status=2).stderr.startswith("fledge.local.toml: ")


def test_the_file_is_found_from_a_folder_below(project, monkeypatch):
    project.write("fledge.toml", PROVIDER)
    monkeypatch.chdir(project.write("a/b/note.txt", "").parent)
    assert load_config().root == project.root


def test_every_role_has_generated_tests_limits_and_a_place_in_the_roster_campaign():
    config = load_config(ROOT)
    suites, campaign = load_suites(config), config.campaigns["roster"]
    assert (set(config.roster), len(campaign.providers)) == ({"scout", "engineer", "analyst"}, 7)
    for role in config.roster.values():
        assert any(test.generator for name in role.suites for test in suites[name].tests)
        assert config.providers[role.provider].size_gb < role.max_vram_gb <= campaign.vram_gb
        assert set(role.suites) <= set(campaign.suites)
        assert role.provider in config.gate.required_providers
        assert config.providers[role.provider].cost_per_hour


def test_the_offloaded_model_runs_last_and_only_hercules(project):
    providers = project.json("bench", "--dry-run", "--project", ROOT)["providers"]
    assert (len(providers), providers[-1]["name"], providers[-1]["suites"]) == (8, "qwen2.5:32b", ["hercules"])
