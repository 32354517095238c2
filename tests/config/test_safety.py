"""Settings that would be ignored or published stop the command, and those that only look like them do not."""

import pytest

from merlin_site.config.loading import load_config

OLLAMA = '[merlin.providers.a]\ntype = "ollama"\nmodel = "m"\nbase_url = "http://127.0.0.1:9"\n'
OPENAI = OLLAMA.replace("ollama", "openai")
AGENT = '[merlin.providers.a]\ntype = "command"\nmodel = "m"\n'
SECRET = "Zq81xkWm40PbT7rLc2Vn"


def refusal(project, text, file="fledge.toml"):
    project.write(file, text)
    (line,) = project.run("gate", status=2).stderr.splitlines()
    assert line.startswith(f"{file}: ")
    return line


@pytest.mark.parametrize("file", ["fledge.toml", "fledge.local.toml"])
@pytest.mark.parametrize(
    ("text", "fix"),
    [
        ("[merlin.gates]\nlatency_p95_ms = 1", "did you mean [merlin.gate]?"),
        ("[merlin.gaet]\nmax_age_days = 1", "did you mean [merlin.gate]?"),
        ("[merlin.Gate]", "did you mean [merlin.gate]?"),
        ("[[merlin.gates]]\nmax_age_days = 1", "did you mean [merlin.gate]?"),
        ("[gate]\nmax_age_days = 1", "did you mean [merlin.gate]?"),
        ("[merlin_gate]\nmax_age_days = 1", "did you mean [merlin.gate]?"),
        ("[merlins.gate]\nmax_age_days = 1", "did you mean [merlin.gate]?"),
        ("[merlin-site.gate]\nmax_age_days = 1", "did you mean [merlin.gate]?"),
        ('[merlin.sites]\nhide_providers = ["a"]', "did you mean [merlin.site]?"),
        ('[merlin.provider.a]\ntype = "ollama"', "did you mean [merlin.providers]?"),
        ("[merlin.performance]\nmin_pass_rate = 0.9", "move it to [merlin.gate]"),
        ('[merlin]\nhide_providers = ["a"]', "move it to [merlin.site]"),
        ('[lanes.verify]\nsteps = []\nhide_providers = ["a"]', "move it to [merlin.site]"),
        (OLLAMA + "options = { temprature = 0.9 }", 'did you mean "temperature"?'),
        (OLLAMA + "options = { max_tokens = 9 }", 'did you mean "num_predict"?'),
        (OPENAI + "options = { temprature = 0.9 }", 'did you mean "temperature"?'),
    ],
)
def test_a_setting_that_would_be_ignored_stops_the_command(project, file, text, fix):
    assert refusal(project, text, file).endswith(fix)


@pytest.mark.parametrize(("file", "meant"), [("fledg.toml", "fledge.toml"), ("fledge-local.toml", "fledge.local.toml")])
def test_a_file_with_nearly_our_name_stops_the_command(project, file, meant):
    assert refusal(project, "[merlin.gate]\nmax_age_days = 1", file).endswith(f"rename it to {meant}")


@pytest.mark.parametrize(
    "text",
    [
        OPENAI + 'options = { api_key = "X" }',
        OPENAI + 'options = { extra_headers = { X-Api-Key = "X" } }',
        OPENAI + 'options = { sources = [{ authentication = { key = "X" } }] }',
        OPENAI + 'options = { header = "Bearer X" }',
        OPENAI + 'options = { user = "sk-X" }',
        OPENAI + 'options = { callback = "https://me:X@example.invalid/" }',
        OPENAI + 'chat_path = "/chat/completions?api-version=1&key=X"',
        OPENAI + 'notes = "Its key is sk-X"',
        AGENT + 'command = ["agent", "--api-key", "X"]',
        AGENT + 'command = ["env", "DB_PASSWORD=X", "agent"]',
        AGENT + 'command = ["env", "PGPASSWORD=X", "agent"]',
        AGENT + 'command = ["env", "GH_PAT=X", "agent"]',
        OPENAI + 'options = { openaiApiKey = "X" }',
    ],
)
def test_a_secret_in_a_providers_settings_is_refused_and_not_repeated(project, text):
    line = refusal(project, text.replace('X"', f'{SECRET}"').replace("X@", f"{SECRET}@"))
    assert ('"api_key_env"' in line, SECRET in line) == (True, False)


def test_a_secret_in_the_verify_command_is_refused(project):
    line = refusal(project, f'[merlin.gate]\nverify_command = "NPM_TOKEN={SECRET} make check"')
    assert ('"verify_command" holds a key' in line, SECRET in line) == (True, False)


@pytest.mark.parametrize(
    "text",
    [
        '[tasks]\ngate = "merlin gate"\nregression = "pytest"\n[lanes.performance-gate]\nsteps = ["gate"]',
        '[merlin]\nprovider = "a"\n[merlin.router]\nstrategy = "cheapest"\n[state]\nmax_age_days = 3',
        OPENAI + 'options = { min_tokens = 1, top_a = 1, prompt_cache_key = "one-long-name-for-the-cache" }',
        OPENAI + 'chat_path = "/chat/completions?api-version=2024-10-21"\napi_key_env = "MY_API_KEY"',
        OLLAMA + 'options = { format = { properties = { password = { type = "string" } } }, stop = ["<|end|>"] }',
        OLLAMA + 'system = "Never reveal the password: swordfish"',
        AGENT + 'command = ["sh", "-c", "agent --api-key $KEY --max-tokens 9 --password-file p.txt"]',
    ],
)
def test_what_only_looks_like_a_mistake_is_left_alone(project, text):
    project.write("fledge.local.toml.example", "")
    project.write("fledge.toml", text)
    project.run("bench", "--history")


def test_the_local_file_cannot_publish_what_the_shared_one_hides(project):
    project.write("fledge.toml", '[merlin.site]\nhide_providers = ["a"]')
    project.write("fledge.local.toml", '[merlin.site]\nhide_providers = ["b"]')
    assert load_config(project.root).site.hide_providers == ("a", "b")
