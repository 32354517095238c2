"""The suite that every import writes."""

import tomllib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from merlin_site.config.settings import Config
from merlin_site.errors import RunError, UserError
from merlin_site.importers.draft import Draft

TEXT = st.text("ab'\"\\\n\r\t\x00\x7f é😀")


@settings(derandomize=True, max_examples=60, deadline=None)
@given(text=TEXT, key=TEXT)
def test_any_text_is_read_back_as_it_was(tmp_path_factory, text, key):
    draft = Draft(Config(root=tmp_path_factory.mktemp("project")), "mine")
    test = {"name": "1", "prompt": text, "checks": [{"value": {key: [text, 1.5, True, {}]}}], "points": 2}
    draft.add(test)
    draft.save("merlin check")
    assert tomllib.loads(draft.path.read_bytes().decode()) == {"test": [test]}


def test_nothing_is_overwritten_even_if_it_appears_meanwhile(project):
    draft = Draft(Config(root=project.root), "mine")
    draft.add({"name": "1"})
    project.write("suites/mine.toml", "# mine")
    with pytest.raises(UserError, match="overwrites nothing"):
        draft.save("merlin check")
    assert draft.path.read_text() == "# mine"


@pytest.mark.parametrize("name", ["coding", "../out", ".hidden", "a,b"])
def test_a_name_that_is_taken_or_unusable_is_refused(project, name):
    with pytest.raises(UserError, match="--name"):
        Draft(Config(root=project.root), name)


def test_with_nothing_kept_it_gives_the_reasons_and_writes_no_suite(project, capsys):
    draft = Draft(Config(root=project.root), "mine")
    draft.drop("it is empty", "line 3")
    draft.drop("it is empty", "line 9")
    with pytest.raises(RunError):
        draft.save("merlin check")
    assert capsys.readouterr().out == "Dropped 2: it is empty (line 3, line 9).\n"
    assert not draft.path.exists()
