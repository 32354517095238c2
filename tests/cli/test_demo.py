"""`merlin demo`, on scripted models. tests/project/test_install.py runs it on a real one."""

import re
from pathlib import Path

import pytest

import merlin_site.cli


def reply(asked):
    """Only the larger model can add."""
    found = re.search(r"What is (\d+) \+ (\d+)\?", asked.prompt)
    return str(int(found[1]) + int(found[2])) if found and "360M" in asked.model else "I am not sure."


@pytest.mark.slow
def test_the_demo_is_a_night_that_ends_with_the_mornings_table_and_its_post(project, server):
    # The demo keeps a configuration that it finds.
    demo = (Path(merlin_site.cli.__file__).parent / "templates/demo.toml").read_text().replace('"embedded"', '"ollama"')
    project.write("fledge.toml", demo)
    server.models, server.answer = {name: {} for name in re.findall(r'(?m)^model = "(.*)"', demo)}, reply
    printed = project.run("demo", ".", env={"OLLAMA_HOST": server.url}).stdout
    assert ["scout", "swap", "smollm2-360m"] in [line.split()[:3] for line in printed.splitlines()]
    assert printed.index("merlin roster --adopt scout smollm2-360m") < printed.index("site/index.html")
    [post] = (project.root / "site/blog").glob("*-night-*.html")
    assert all(words in post.read_text() for words in ("smollm2-135m-coached", "against smollm2-360m"))
