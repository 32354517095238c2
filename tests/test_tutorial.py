"""The tutorial works as it is written: its files are saved, and its commands are run, in order."""

import re
import shlex

import pytest

from merlin_site.system.files import bundled
from tests.servers import Say

TEAMS = {"charged twice": "billing", "export button": "support", "quote for": "sales", "VAT number": "billing"}


def reply(asked):
    """The larger model routes the four tickets. Every other answer is wrong."""
    team = next((team for words, team in TEAMS.items() if words in asked.prompt), None)
    return Say(f"Answer: {team}" if team and asked.model == "qwen2.5:7b" else "I am not sure.")


@pytest.mark.slow
def test_a_newcomer_gets_from_an_empty_folder_to_a_night_of_trials_and_a_site(project, server, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", server.url)
    server.models = {name: {"digest": name} for name in ("llama3.2:3b", "gemma3:4b", "qwen2.5:7b")}
    server.answer = reply
    page = (bundled("docs") / "tutorial.md").read_text(encoding="utf-8")
    printed = {}
    for introduction, language, text in re.findall(r"(?ms)(.*?)^```(\w+)\n(.*?)^```", page):
        if language == "sh":
            for _, command, *arguments in map(shlex.split, text.splitlines()):
                printed[command] = project.run(command, *arguments).stdout
        elif "end of `fledge.toml`" in introduction:
            project.write("fledge.toml", (project.root / "fledge.toml").read_text(encoding="utf-8") + text)
        elif language != "console":
            project.write(re.findall(r"`(suites/\S+)`", introduction)[-1], text)

    assert "I am not sure." in printed["show"]
    assert "too few tests to tell" in printed["compare"].lower()
    assert "4 wins" in printed["compare"]
    assert "keep" in printed["trial"].lower()
    assert "FAIL" in (project.root / "site/gate.html").read_text(encoding="utf-8")
    assert list((project.root / "site/blog").glob("*night*.html"))
    assert "gemma3:4b" in printed["roster"]
