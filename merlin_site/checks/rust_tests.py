"""Tells the tests inside a Rust source file from the code that they test."""

import re

from merlin_site.system.trees import File

_MARKS_A_TEST = re.compile(r"#\[(?:cfg\((?:all\()?test\b|(?:\w+::)?test\b)")


def spans(source: str) -> list[tuple[int, int]]:
    """Where each test, or module of tests, begins and ends. Its attributes are part of it."""
    from ast_grep_py import SgRoot

    found: list[tuple[int, int]] = []
    for mark in SgRoot(source, "rust").root().find_all(kind="attribute_item"):
        if _MARKS_A_TEST.match(mark.text()) and (not found or found[-1][1] <= mark.range().start.index):
            first = mark
            while (before := first.prev()) and before.kind() == "attribute_item":
                first = before
            item = next((node for node in mark.next_all() if not re.search("attribute|comment", node.kind())), mark)
            found.append((first.range().start.index, item.range().end.index))
    return found


def with_tests_of(tested: File, file: File) -> File:
    """`file` with the tests of `tested` in place of its own. Those that both have stay where they are."""
    source, text = tested.text or "", file.text or ""
    missing = [source[start:end] for start, end in spans(source)]
    for start, end in reversed(spans(text)):
        if text[start:end] in missing:
            missing.remove(text[start:end])
        else:
            text = text[:start] + text[end:]
    if missing:
        text = "\n\n".join([text.rstrip(), *missing]) + "\n"
    return file._replace(data=text.encode())
