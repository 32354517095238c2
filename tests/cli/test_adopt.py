"""`merlin roster --adopt`."""

import pytest

from tests.archives import Run, model, rows

CONFIG = """\
# Our models.
[merlin.providers.held]
type = "ollama"
model = "held"
cost_per_hour = 0.06  # Electricity.

[tasks]
other = 'tool'

[merlin.providers."big:9b"]
type = "ollama"
model = "big:9b"

# Who does what.
[merlin.roster.scout]
provider = "held"   # Since May.
suites = ["basic"]
max_vram_gb = 4

[merlin.gate]
required_providers = [
    "held",  # The scout.
    "big:9b",
]
"""
ADDED = '\n[merlin.providers."new:3b"]\ntype = "ollama"\nmodel = "new:3b"\ncost_per_hour = 0.06\n'


def as_saved(text, encoding, line_end):
    return text.replace("\n", line_end).encode(encoding)


@pytest.mark.parametrize("saved", [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_the_role_the_provider_and_the_gate_change_and_no_other_byte(project, saved):
    file = project.root / "fledge.toml"
    file.write_bytes(as_saved(CONFIG, *saved))
    done = project.run("roster", "--adopt", "scout", "new:3b")
    wanted = CONFIG.replace('"held"   #', '"new:3b"   #').replace('"held",', '"new:3b",') + ADDED
    assert file.read_bytes() == as_saved(wanted, *saved)
    assert "Evidence about new:3b is missing" in done.stdout
    assert "merlin bench" in done.stdout
    assert "merlin trial new:3b --role scout --against held" in done.stderr
    assert project.json("roster", "--adopt", "scout", "new:3b")["changes"] == []


@pytest.mark.parametrize(
    ("more", "name", "required"),
    [
        ("", "big:9b", ["big:9b"]),
        ('[merlin.roster.analyst]\nprovider = "held"', "new:3b", ["held", "big:9b", "new:3b"]),
    ],
)
def test_the_incumbent_stays_required_only_for_another_role(project, more, name, required):
    project.write("fledge.toml", CONFIG + more)
    assert project.json("roster", "--adopt", "scout", name)["gate"]["providers"] == required


def test_the_model_is_not_required_where_its_incumbent_was_not(project):
    file = project.write("fledge.toml", CONFIG.replace('    "held",  # The scout.\n', ""))
    assert project.json("roster", "--adopt", "scout", "new:3b")["gate"]["providers"] == ["big:9b"]
    assert 'required_providers = [\n    "big:9b",\n]' in file.read_text()


@pytest.mark.parametrize(
    "text",
    [
        '[merlin]\nproviders = {held = {type = "ollama", model = "held"}}\nroster = {scout = {provider = "held"}}',
        'merlin.providers.held = {type = "ollama", model = "held"}\nmerlin.roster.scout.provider = "held"',
        '[merlin.providers]\nheld = {type = "ollama", model = "held"}\n[merlin.roster]\nscout = {provider = "held"}',
    ],
)
@pytest.mark.slow
def test_inline_tables_and_dotted_keys_are_edited_too(project, text):
    project.write("fledge.toml", text)
    project.run("roster", "--adopt", "scout", "org/new.v2:3b")
    assert project.json("roster", "scout")[0]["incumbent"] == "org/new.v2:3b"


@pytest.mark.parametrize(
    ("args", "local", "message"),
    [
        (["scuot", "new:3b"], "", 'did you mean "scout"?'),
        (["scout", "hled"], "", 'did you mean "held"?'),
        (["scout", "big:9b"], "", "takes 11.0 GB of VRAM, and max_vram_gb is 4"),
        (["scout", "new:3b"], 'merlin.roster.scout.provider = "held"', "fledge.local.toml"),
        (["scout", "mine"], 'merlin.providers.mine = {type = "ollama", model = "m"}', "fledge.local.toml"),
    ],
)
def test_a_swap_that_cannot_be_made_leaves_the_file_alone(project, args, local, message):
    file = project.write("fledge.toml", CONFIG)
    project.write("fledge.local.toml", local)
    Run(project.root / "results").result("big:9b", "basic", rows(["a"]), model=model("big:9b", vram_bytes=11 * 10**9))
    assert message in project.run("roster", "--adopt", *args, status=2).stderr
    assert file.read_text() == CONFIG
