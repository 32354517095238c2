"""`[merlin.team]` in fledge.toml."""

import tomllib

import pytest

from merlin_site.config.loading import parse_config
from merlin_site.config.settings import Team
from merlin_site.errors import UserError

ROLE = '[merlin.providers."my model"]\ntype = "ollama"\nmodel = "m"\n[merlin.roster.scout]\nprovider = "my model"\n'


def team(tmp_path, keys):
    return parse_config(tmp_path, {"fledge.toml": tomllib.loads(f"{ROLE}[merlin.team]\n{keys}")}).team


def test_candidates_are_providers_or_tags(tmp_path):
    found = team(tmp_path, 'candidates = ["my model", "hf.co/a/b-GGUF:Q4_K_M"]\nvram_gb = 12\ntogether = ["scout"]')
    assert found == Team(candidates=("my model", "hf.co/a/b-GGUF:Q4_K_M"), vram_gb=12, together=("scout",))


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ('together = ["scuot"]', 'unknown role "scuot"; did you mean "scout"'),
        ('candidates = ["a:1b, b:2b"]', '"a:1b, b:2b" is neither a provider nor an Ollama tag'),
        ('candidates = ["--pull"]', '"--pull" is neither a provider nor an Ollama tag'),
        ("vram_gb = 0", "vram_gb"),
        ("vram = 12", 'did you mean "vram_gb"'),
    ],
)
def test_a_mistake_names_the_file_and_the_table(tmp_path, keys, said):
    with pytest.raises(UserError, match=r"fledge.toml: \[merlin.team\]") as raised:
        team(tmp_path, keys)
    assert said in str(raised.value)
