"""A suite's [defaults] give the tests that writing each key out would give."""

import pytest

from merlin_site.errors import UserError
from tests.suites.samples import SUM, load, one

DEFAULTS = """
[defaults]
system = "Be brief."
max_tokens = 9
limit = 1
checks = [{type = "word_count", max = 3}]
"""


def test_a_default_is_the_same_as_the_key_written_out(tmp_path):
    written = SUM.replace("prompt", 'system = "Be brief."\nmax_tokens = 9\nprompt')
    written += '[[test.checks]]\ntype = "word_count"\nmax = 3\n'
    assert one(tmp_path, DEFAULTS + SUM) == one(tmp_path, written)


def test_a_tests_own_key_wins_in_either_of_its_forms(tmp_path):
    (tmp_path / "system.txt").write_text("Be kind.")
    test = one(tmp_path, DEFAULTS + SUM.replace("prompt", 'system_file = "system.txt"\nmax_tokens = 1024\nprompt'))
    assert (test.system, test.max_tokens) == ("Be kind.", 1024)


def test_defaults_can_hold_the_dataset_and_templates(tmp_path):
    (tmp_path / "r.csv").write_text("q,a\nOne?,1\nTwo?,2\n")
    defaults = '[defaults]\ndataset = "r.csv"\nchecks = [{type = "number", value = "{{ a }}"}]\n'
    tests = load(tmp_path, defaults + '[[test]]\nname = "t"\nprompt = "Say: {{ q }}"\n').tests
    assert [(test.prompt, test.checks[0].value) for test in tests] == [("Say: One?", 1), ("Say: Two?", 2)]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("max_tokens", "max_token", '[defaults]: unknown key "max_token"; did you mean "max_tokens"?'),
        ("max_tokens = 9", 'name = "x"', "[defaults]: each test needs a name"),
        ("9", '"9"', 'test "sum", [defaults]: "max_tokens" must be'),
        ("word_count", "word_cont", 'test "sum", [defaults], check 1: unknown type'),
    ],
)
def test_a_fault_in_a_default_is_put_down_to_the_defaults(tmp_path, old, new, message):
    with pytest.raises(UserError) as refusal:
        load(tmp_path, DEFAULTS.replace(old, new) + SUM)
    assert message in str(refusal.value)
