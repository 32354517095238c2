import pytest

from tests.checks.judged import passes, verdict


@pytest.mark.parametrize(
    ("reply", "fields", "found"),
    [
        ("concatenate", {"value": "cat"}, True),
        ("Cat", {"value": "cat"}, False),
        ("STRASSE", {"value": "straße", "ignore_case": True}, True),
        ("cafe\u0301", {"value": "café"}, True),
        ("a\r\nb", {"value": "a\nb"}, True),
        ("5 km\u202faway", {"value": "5\u00a0km away"}, True),
        ("abc", {"value": "a.c"}, False),
    ],
)
def test_contains_and_not_contains_are_opposites(reply, fields, found):
    assert (passes(reply, "contains", **fields), passes(reply, "not_contains", **fields)) == (found, not found)


def test_equals_trims_and_nothing_more():
    assert [passes(reply, "equals", value="Yes") for reply in (" Yes\n", "Yes.", "yes")] == [True, False, False]
    assert passes("YES", "equals", value="Yes", ignore_case=True) is True


@pytest.mark.parametrize(
    ("reply", "keyword", "found"),
    [
        ("A CAT.", "cat", True),
        ("concatenate", "cat", False),
        ("cats", "cat", False),
        ("_cat_", "cat", True),
        ("Ada's turn", "Ada", True),
        ("I can’t", "can", False),
        ("I can’t", "can't", True),
        ("a **race**\ncondition", "race condition", True),
        ("write‑through", "write-through", True),
        ("Use C++.", "c++", True),
        ("naïve", "na", False),
        ("It is 2.5", "5", False),
        ("It is 5,000", "5", False),
        ("It is 5.", "5", True),
        ("It is $5.00", "$5", True),
        ("我喜欢猫。", "猫", True),
    ],
)
def test_keywords_are_whole_words_in_any_case(reply, keyword, found):
    kinds = ("keywords_any", "keywords_all", "keywords_none")
    assert [passes(reply, kind, values=[keyword]) for kind in kinds] == [found, found, not found]


def test_any_all_and_none_differ_when_some_keywords_occur():
    found = [verdict("red", kind, values=["red", "blue"]) for kind in ("keywords_any", "keywords_all", "keywords_none")]
    assert [(one.passed, one.reason) for one in found] == [
        (True, 'The answer has "red".'),
        (False, 'The answer lacks "blue".'),
        (False, 'The answer has "red".'),
    ]


@pytest.mark.parametrize(
    ("reply", "fields", "found"),
    [
        ("Total: $3.50\n", {"pattern": r"Total: \$\d+\.\d\d\s*\Z"}, True),
        ("Total: $3.5", {"value": r"\.\d\d"}, False),
        ("a\nb", {"pattern": "^b$"}, False),
        ("a\r\nb\r\n", {"pattern": "(?m)^a$"}, True),
        ("ABC", {"pattern": "abc"}, False),
        ("ABC", {"pattern": "abc", "ignore_case": True}, True),
        ("abc", {"pattern": "^(?!x)"}, True),
    ],
)
def test_regex_and_not_regex_are_opposites(reply, fields, found):
    assert (passes(reply, "regex", **fields), passes(reply, "not_regex", **fields)) == (found, not found)
