"""A TOML file as people really save it gets a message that names the cause."""

import pytest

from merlin_site.config.loading import load_config
from merlin_site.errors import UserError, suggest

CLEAN = '[merlin.site]\ntitle = "Ours"\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("\n", "\r"), "line 1, column 14: a line ends in a bare carriage return (CR); save"),
        ("# Ours\r" + CLEAN, "line 1, column 7: a line ends in a bare carriage return"),
        (f"```toml\n{CLEAN}```\n", "line 1, column 1: a Markdown code fence; remove"),
        (CLEAN.replace(" =", "\xa0="), "line 2, column 6: no-break space (U+00A0) is not allowed here; type a plain"),
        (CLEAN.replace('"Ours"', "\u201cOurs\u201d"), "line 2, column 9: a curly quote (\u201c); type a straight one"),
        (CLEAN.replace('s"', "s\u201d"), "line 2, column 15: a curly quote (\u201d)"),
        (CLEAN.replace('"Ours"', "'Ours\u2019") + "url = ''", "a curly quote (\u2019)"),
        (CLEAN + "\ufeff[other]", "line 3, column 1: zero width no-break space (U+FEFF) is not allowed here; remove"),
        (CLEAN + "x = \u20131", "line 3, column 5: en dash (U+2013) is not allowed here"),
        (CLEAN.encode("utf-16-le").decode(), "a NUL byte, so this is not UTF-8 text"),
        ("<<<<<<< HEAD\n" + CLEAN, "a merge conflict's marker"),
        ("{\\rtf1\\ansi " + CLEAN, "save the file as plain text"),
        (CLEAN.replace('s"', "s"), "close the quotes"),
        (CLEAN.replace('"Ours"', "Été"), 'put text in straight "quotes"'),
        (CLEAN + "url =", "line 3, column 6: Invalid value"),
    ],
    ids=lambda value: ascii(value[-24:]),
)
def test_a_syntax_error_names_what_stands_there(tmp_path, text, message):
    (tmp_path / "fledge.toml").write_bytes(text.encode())
    with pytest.raises(UserError, match=r"\A[^\n]*fledge\.toml: line [^\n]*\Z") as refusal:
        load_config(tmp_path)
    assert message in str(refusal.value)


@pytest.mark.parametrize(
    ("word", "fix"),
    [("OLLAMA", 'did you mean "ollama"?'), ("gpt", 'did you mean "GPT"?'), ("x", "choose from ollama, GPT")],
)
def test_a_suggestion_ignores_letter_case(word, fix):
    assert suggest(word, ["ollama", "GPT"]) == fix
