"""Every task of workshop can be solved by writing whole files."""

import pytest

from merlin_site.chat.messages import Message
from merlin_site.checks.code_runner import Sandbox
from merlin_site.grading.editors import BlockEditor
from merlin_site.grading.examples import play
from merlin_site.suites.workspace import Workspace
from tests.builtin.graded import suite


@pytest.mark.slow
@pytest.mark.parametrize("test", suite("workshop").tests, ids=lambda test: test.name)
def test_the_right_change_is_taken_in_blocks_and_passes_the_visible_tests(test, bubblewrap):
    right = {file.path: file.text for file in play(test, test.examples.passes[0])[-1].change.files}
    parts = (f"Delete: {path}" if text is None else f"{path}\n```\n{text}```" for path, text in right.items())
    workspace = Workspace(test, Sandbox())
    editor = BlockEditor(workspace)
    editor.begin_turn(test.prompt, wants_change=True)

    reply = Message(role="assistant", content="\n\n".join(parts))
    assert editor.respond(reply, wants_change=True, is_last=False) is None
    assert {file.path: file.text for file in workspace.change().files} == right
