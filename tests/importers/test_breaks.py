"""The breaks that each language's functions give."""

import pytest

from merlin_site.importers.breaks import LANGUAGES, as_edit, functions

SOURCES = {
    ".py": ("# é😀\ndef f(a, b):\n    g(a, b)\n    return a < 1\n", "raise NotImplementedError"),
    ".rs": ("fn f() {\n    g(a, b);\n    return a < 1\n}\n#[test]\nfn t() {\n    a + 1;\n}\n", "todo!()"),
    ".go": ("package p\nfunc f() {\n    g(a, b)\n    return a < 1\n}\n", 'panic("not implemented")'),
    ".js": ("exports.f = function () {\n    g(a, b);\n    return a < 1\n}\n", 'throw new Error("not implemented")'),
    ".ts": ("function f(a: number) {\n    g(a, b);\n    return a < 1\n}\n", 'throw new Error("not implemented")'),
}


@pytest.mark.parametrize("ending", SOURCES)
def test_each_break_is_made_once_and_no_test_is_broken(ending):
    source, empty_body = SOURCES[ending]
    [function] = functions("f", source, LANGUAGES[ending])
    made = {
        level: sorted(as_edit("f", source, splice).new.strip(" ;\n") for splice in splices)
        for level, splices in function.splices.items()
    }
    assert made == {1: ["return a <= 1"], 2: ["g(b, a)", "return a < 2"], 3: [""], 4: [empty_body]}
