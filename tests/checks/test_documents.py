import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.checks.judged import fenced, passes, verdict

OK = '{"ok": true}'


@pytest.mark.parametrize(
    ("reply", "wanted", "right"),
    [
        ('{"ok": 1}', {"ok": True}, False),
        ('{"n": true}', {"n": 1}, False),
        ("[[0]]", [[False]], False),
        ('{"n": "1"}', {"n": 1}, False),
        ('{"n": 1.0}', {"n": 1}, True),
        ('\n{"b": 2,\r\n "a": 1}\n', {"a": 1, "b": 2}, True),
        ('{"a": 1, "b": 2}', {"a": 1}, False),
        ("{}", {"a": 1}, False),
        ("[2, 1]", [1, 2], False),
        ("[1, 2, 3]", [1, 2], False),
        ("[1]", [], False),
        ("true", False, False),
    ],
)
def test_json_is_compared_by_type_and_value(reply, wanted, right):
    assert passes(reply, "json", equals=wanted) is right


@pytest.mark.parametrize(
    "reply", ["{'a': 1}", '{"a": 1,}', '{"a": NaN}', '{"a": 1e999}', '{"a": 1, "a": 2}', '{"a": 1', "{} {}", "[" * 9999]
)
def test_json_must_be_strict(reply):
    assert passes(reply, "json") is False


@pytest.mark.parametrize(
    ("reply", "bare", "fence", "prose"),
    [
        (OK, True, True, True),
        (fenced(OK, "json"), False, True, True),
        (fenced(OK, "JSON"), False, True, True),
        (fenced(OK, ""), False, True, True),
        (f"```json\n{OK}", False, True, True),
        (f"```json\n{OK}```", False, True, True),
        (f"```json {OK}```", False, True, True),
        (f"```{OK}```", False, True, True),
        (f"Here it is:\n{fenced(OK, 'json')}", False, False, True),
        (f"{fenced(OK, 'json')}\nAs asked [1].", False, False, True),
        (f"Here it is: {OK}. See [1].", False, False, True),
        (f"Answer: `{OK}`", False, False, True),
        (fenced('{"ok": false}', "json") + "\nSorry:\n" + fenced(OK, "json"), False, False, True),
        (fenced(OK, "json") + "\nSorry:\n" + fenced('{"ok": false}', "json"), False, False, False),
        (f'{OK}\nSorry:\n{{"ok": fal', False, False, False),
        (f'{{"result": {OK}}}', False, False, False),
    ],
)
def test_a_fence_or_prose_is_allowed_only_when_the_check_says_so(reply, bare, fence, prose):
    options = ({}, {"allow_fence": True}, {"allow_prose": True})
    assert [passes(reply, "json", equals={"ok": True}, **option) for option in options] == [bare, fence, prose]


def test_a_failure_names_the_place():
    assert "$.a[1] is 3, not 2" in verdict('{"a": [1, 3]}', "json", equals={"a": [1, 2]}).reason
    schema = {"properties": {"a": {"items": {"maximum": 2}}}}
    assert "at $.a[1]" in verdict('{"a": [1, 3]}', "json", schema=schema).reason


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ({"type": "integer"}, 1, True),
        ({"pattern": "^a+$"}, "aa", "ab"),
        ({"patternProperties": {"^x": {"type": "string"}}}, {"x": "", "y": 1}, {"x": 1}),
        (
            {"properties": {"a": {}}, "patternProperties": {"^x": {}}, "additionalProperties": False},
            {"a": 1, "x": 1},
            {"b": 1},
        ),
        ({"uniqueItems": True}, [1, True, [1], {"a": 1}], [{"a": 1}, {"a": 1.0}]),
        ({"$defs": {"n": {"minimum": 1}}, "items": {"$ref": "#/$defs/n"}}, [1], [0]),
        ({"$schema": "http://json-schema.org/draft-07/schema#", "required": ["a"]}, {"a": 1}, {}),
        ({"multipleOf": 0.01}, 19.99, 19.995),
    ],
)
def test_a_schema_tells_good_from_bad(schema, good, bad):
    assert [passes(json.dumps(data), "json", schema=schema) for data in (good, bad)] == [True, False]


@pytest.mark.parametrize(
    ("kind", "reply", "wanted", "right"),
    [
        ("toml", '[a]\nb = "x" # note', {"a": {"b": "x"}}, True),
        ("toml", "a.b = 1", {"a": {"b": 1}}, True),
        ("toml", "a = 1", {"a": True}, False),
        ("toml", "a = 2026-01-02", {"a": "2026-01-02"}, True),
        ("toml", "a = 1\na = 2", None, False),
        ("toml", "# only a comment", None, False),
        ("yaml", "---\na:\n  - 1\n  - x", {"a": [1, "x"]}, True),
        ("yaml", "on: push\n80: web", {"on": "push", "80": "web"}, True),
        ("yaml", "a: &d {x: 1}\nb: {<<: *d, y: 2}", {"a": {"x": 1}, "b": {"x": 1, "y": 2}}, True),
        ("yaml", "I don't know", None, False),
        ("yaml", "a: 1\na: 2", None, False),
        ("yaml", "a: !!python/name:os.getcwd", None, False),
        ("yaml", "a: &a [*a]", None, False),
        ("yaml", "a: 2026-13-45", None, False),
        ("csv", 'name,n\r\n"Lee, A", 1.50\r\n', [["name", "n"], ["Lee, A", 1.5]], True),
        ("csv", "name,n\nLee, A,1.5", [["name", "n"], ["Lee, A", 1.5]], False),
        ("csv", "a,b\n2,1", [["a", "b"], [1, 2]], False),
        ("csv", "a,b", [["a", "b"], [1, 2]], False),
        ("csv", "a,b\n7,x", [["a", "b"], ["007", "x"]], False),
        ("csv", 'a,b\n"1,2', None, False),
        ("csv", "I don't know", None, False),
    ],
)
def test_the_other_formats_parse_strictly_bare_or_fenced(kind, reply, wanted, right):
    assert passes(reply, kind, equals=wanted) is right
    assert passes(fenced(reply, kind), kind, equals=wanted) is False
    assert passes(fenced(reply, kind), kind, equals=wanted, allow_fence=True) is right
    assert passes(f"Here:\n\n{fenced(reply, kind)}\n\nDone.", kind, equals=wanted, allow_prose=True) is right


def test_yaml_aliases_cannot_multiply_without_end():
    lines = ["a0: &a0 [x]", *(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]" for n in range(20))]
    assert "expands to more than" in verdict("\n".join(lines), "yaml").reason


VALUES = st.recursive(
    st.booleans() | st.integers() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=6,
)


@given(value=VALUES, indent=st.sampled_from([None, 2]), escape=st.booleans())
@pytest.mark.slow
def test_any_object_equals_itself_bare_fenced_or_in_prose(value, indent, escape):
    wanted = {"value": value}
    text = json.dumps(wanted, indent=indent, ensure_ascii=escape)
    assert passes(text, "json", equals=wanted) is True
    assert passes(fenced(text, "json"), "json", equals=wanted, allow_fence=True) is True
    assert passes(f"Here: {text} Done.", "json", equals=wanted, allow_prose=True) is True


def test_the_data_may_be_given_as_json_text():
    replies = ('See [1]: {"owner": null} [2]', '{"owner": "null"}')
    assert [passes(reply, "json", equals='{"owner": null}', allow_prose=True) for reply in replies] == [True, False]


@pytest.mark.parametrize(
    ("kind", "document", "wanted"),
    [
        ("toml", 'a = 1\n\n[b]\nc = "It is so."', {"a": 1, "b": {"c": "It is so."}}),
        ("yaml", "a: 1\n\nThe long key:\n  - x", {"a": 1, "The long key": ["x"]}),
        ("csv", "Name,Note\nAda,Gone for the day.", [["Name", "Note"], ["Ada", "Gone for the day."]]),
    ],
)
@pytest.mark.parametrize("frame", ["%s", "Here is the file:\n%s", "Sure! Here it is:\n\n%s\n\nI hope that this helps."])
def test_prose_may_surround_a_document_that_has_no_fence(kind, document, wanted, frame):
    assert passes(frame % document, kind, equals=wanted, allow_prose=True) is True
    assert passes(frame % document, kind, equals=wanted) is (frame == "%s")


def test_text_around_a_document_is_named_as_the_fault():
    assert "other text around" in verdict(fenced("a = 1", "toml") + "\nThat sets a.", "toml", allow_fence=True).reason
    twice = f"{OK}\nOr, as I said:\n{OK}"
    assert "other text around" in verdict(twice, "json", allow_fence=True).reason
    assert passes(twice, "json", equals={"ok": True}, allow_prose=True) is True
