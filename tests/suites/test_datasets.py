"""Tests made from the rows of a file beside the suite."""

import gzip
import hashlib
import json

import pytest

from merlin_site.errors import UserError
from merlin_site.suites import datasets
from merlin_site.suites.examples import play
from merlin_site.suites.grading import grade
from tests.suites.samples import load

SUITE = """
[[test]]
name = "q"
dataset = "FILE"
prompt = "{{ question }}"
checks = [{type = "number", value = "{{ answer }}"}]
"""
CSV = 'question,answer\n"Café, doubled?",4\n"Say ""hi""\n  twice",-2.5\n'
JSONL = '{"question": "Café, doubled?", "answer": 4}\n{"question": "Say \\"hi\\"\\n  twice", "answer": "-2.50"}\n'
SEMICOLONS = CSV.replace("n,a", "n;a").replace('",', '";')


def from_file(folder, name, data, suite=SUITE):
    (folder / name).write_bytes(data.encode() if isinstance(data, str) else data)
    return load(folder, suite.replace("FILE", name)).tests


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("r.csv", CSV.rstrip()),
        ("r.CSV", CSV.replace("\n", "\r\n").encode("utf-8-sig")),
        ("r.csv", CSV.replace("\n", "\r")),
        ("r.csv", SEMICOLONS),
        ("r.csv", "sep=;\n" + SEMICOLONS),
        ("r.tsv", CSV.replace("n,a", "n\ta").replace('",', '"\t')),
        ("r.csv", "\n" + CSV.replace("4\n", "4\n\n,\n") + ",,,\n"),
        ("r.csv", CSV.replace("question,answer", " Question , ANSWER,,").replace(",4", ", 4.0 ,,")),
        ("r.csv", CSV.replace("-", "\N{MINUS SIGN}")),
        ("r.csv.gz", gzip.compress(CSV.encode())),
        ("r.jsonl", JSONL),
        ("r.jsonl", JSONL.replace("\n", "\r\n\r\n").encode("utf-8-sig")),
        ("r.jsonl.gz", gzip.compress(JSONL.encode())),
    ],
    ids=lambda value: value if str(value).startswith("r.") else "",
)
def test_rows_as_people_save_them_give_the_same_tests(tmp_path, name, data):
    tests = from_file(tmp_path, name, data)
    assert [(test.name, test.prompt, test.checks[0].value) for test in tests] == [
        ("q_1", "Café, doubled?", 4),
        ("q_2", 'Say "hi"\n  twice', -2.5),
    ]
    assert [test.hash for test in tests] == [test.hash for test in from_file(tmp_path, "clean.csv", CSV)]


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("r.csv", CSV.encode("cp1252"), "r.csv, line 2: not UTF-8 text"),
        ("r.csv", CSV.encode("utf-16"), "not UTF-8 text"),
        ("r.csv", "question,answer\na,1\n".encode("utf-16-le"), "not UTF-8 text"),
        ("r.csv", "My questions\n" + CSV, "line 2: 2 cells, but line 1 names 1 column; the first line must name"),
        ("r.csv", CSV + "Add 1, then 2,3\n", "line 5: 3 cells"),
        ("r.csv", CSV + "Total\n", "line 5: 1 cell,"),
        ("r.csv", CSV + CSV, "line 5: the names of the columns are repeated"),
        ("r.csv", CSV + '"Open,3\n', "line 5: unexpected end of data"),
        ("r.csv", "answer,answer\n1,2", 'two columns are named "answer"'),
        (
            "r.csv",
            CSV.replace("answer", "answers"),
            'check 1: r.csv, line 2: no column "answer"; did you mean "answers"',
        ),
        ("r.csv", CSV.replace(",4", ",n/a"), 'check 1: r.csv, line 2: "value" is not a number'),
        ("r.csv", SEMICOLONS + "Pi;3,142\n", 'line 5: "3,142" could hold decimals or thousands'),
        ("r.csv", SEMICOLONS + "Far;1.200\n", 'line 5: "1.200" could hold decimals or thousands'),
        ("r.tsv", "question\tanswer\nPi\t3,142\n", 'line 2: "3,142" could hold decimals or thousands'),
        ("r.csv", f"```csv\n{CSV}```", "line 1: a Markdown code fence"),
        ("r.csv", "question,answer\n", "r.csv: no rows"),
        ("r.jsonl", JSONL + "{oops}", "r.jsonl, line 3: JSON is malformed"),
        ("r.jsonl", "[{}]", "one whole JSON object on each line"),
        ("r.jsonl", '{"question": null, "answer": 1}', "line 1: a value is null"),
        ("r.jsonl.gz", gzip.compress(JSONL.encode())[:-9], "not a whole gzip file"),
        ("r.xlsx", "PK", "must end in .jsonl, .csv or .tsv"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_wrong_rows_are_refused_with_their_line(tmp_path, name, data, message):
    with pytest.raises(UserError, match=r'\A[^\n]*mine\.toml: test "q"[^\n]*\Z') as refusal:
        from_file(tmp_path, name, data)
    assert message in str(refusal.value)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("FILE", "absent.csv", "absent.csv: No such file"),
        ("{{ question }}", "{{ question", "line 1 of a template"),
        ("{{ question }}", "{{ question.__class__ }}", "unsafe"),
        ("{{ question }}", "{{ question | random }}", "No filter named 'random'"),
        ("{{ question }}", "{{ question.upper }}", "the template gives a"),
        ("{{ question }}", "{{ " + "(" * 500 + "1" + ")" * 500 + " }}", "nested too deeply"),
        ("{{ question }}", "{{ 1 // 0 }}", "by zero"),
        ("{{ question }}", "Is {{ nothing }} here?", 'no column "nothing"'),
        ('"q"', '"{{ 1 }}"', 'two tests are named "1"'),
        ("prompt", "points = '{{ question }}'\nprompt", '"Café, doubled?" is not a plain number'),
        ('{{ answer }}"}', "4\"}, {type = 'equals', value = '{{ \"\" }}'}", 'line 2: "value" is empty; fill it in'),
        ("prompt", "seed = 1\nprompt", 'add "limit"'),
        ("prompt", "rows = 3\nprompt", "write rows = 2"),
        ("prompt", f"sha256 = '{'0' * 64}'\nprompt", f"its SHA-256 is {hashlib.sha256(CSV.encode()).hexdigest()}"),
        ("prompt", "sha256 = 'abc'\nprompt", "64 hexadecimal digits"),
        ("FILE", "http://127.0.0.1:9/r.csv", 'needs "sha256"'),
        ('"FILE"', f'"http://127.0.0.1:9/r.csv"\nsha256 = "{"0" * 64}"\npoints = "{{{{ n }}}}"', "without a template"),
    ],
    ids=lambda value: value[:30],
)
def test_a_wrong_template_or_source_is_refused(tmp_path, old, new, message):
    with pytest.raises(UserError) as refusal:
        from_file(tmp_path, "r.csv", CSV, SUITE.replace(old, new))
    assert message in str(refusal.value)


def test_a_template_gives_each_field_its_own_type(tmp_path):
    suite = """
    [[test]]
    name = "{{ id }}"
    dataset = "FILE"
    points = "{{ weight }}"
    prompt = "{{ full_text }} {{ row['Full Text'] }} {{ words }} {{ open }} {{ pair.values }}\\n"
    checks = [
        {type = "contains", value = "{{ id }}", ignore_case = "{{ open }}"},
        {type = "keywords_all", values = "{{ words }}"},
        {type = "word_count", max = "{{ weight }}0"},
        {type = "json", equals = {id = "{{ id }}", weight = "{{ weight }}", label = "#{{ id }}"}},
        {type = "number", value = "{{ big }}", tolerance = "{{ weight }}"},
    ]
    """
    row = {"id": 7, "weight": "2", "Full Text": "{{ x }}", "words": ["a"], "open": True, "pair": {"values": 1}}
    (test,) = from_file(tmp_path, "r.jsonl", json.dumps(row | {"big": 2**53 + 1}), suite)
    assert (test.name, test.points, test.prompt) == ("7", 2, '{{ x }} {{ x }} ["a"] true 1\n')
    contains, keywords, count, data, number = test.checks
    assert (contains.value, contains.ignore_case, keywords.values, count.max) == ("7", True, ("a",), 20)
    assert data.equals == {"id": 7, "weight": "2", "label": "#7"}
    assert (number.value, number.tolerance) == ("9007199254740993", 2)


@pytest.mark.parametrize("cell", ["1200", '"1,200"', "1.2E+03", "1200.00"])
def test_a_key_is_read_by_value_however_a_spreadsheet_writes_it(tmp_path, cell):
    (test,) = from_file(tmp_path, "r.csv", f"question,answer\nHow far?,{cell}\n")
    assert [grade(test, play(test, reply)).status for reply in ("1200", "1.2", "200")] == ["pass", "fail", "fail"]


def test_braces_are_plain_text_without_a_dataset(tmp_path):
    suite = SUITE.replace('dataset = "FILE"', "").replace('"{{ answer }}"', "4")
    assert load(tmp_path, suite).tests[0].prompt == "{{ question }}"


def test_editing_one_row_leaves_the_hashes_of_the_others(tmp_path):
    before, after = from_file(tmp_path, "r.csv", CSV), from_file(tmp_path, "r.csv", CSV.replace(",4", ",5"))
    assert before[1] == after[1]
    assert (before[0].ask_hash == after[0].ask_hash, before[0].hash == after[0].hash) == (True, False)


def test_a_limit_takes_the_first_rows_or_a_seeded_sample(tmp_path):
    rows = "question,answer\n" + "".join(f"Say {n},{n}\n" for n in range(1, 101))

    def chosen(keys):
        return [test.checks[0].value for test in from_file(tmp_path, "r.csv", rows, SUITE + keys)]

    by_hash = sorted(range(1, 101), key=lambda n: hashlib.sha256(f"7:{n}".encode()).hexdigest())
    assert chosen("limit = 3") == [1, 2, 3]
    assert chosen("limit = 5\nseed = 7") == sorted(by_hash[:5])
    assert chosen("limit = 500\nseed = 7") == list(range(1, 101))


@pytest.mark.parametrize(
    ("limit", "name", "data"),
    [
        ("MAX_DATASET_BYTES", "r.csv", CSV * 9),
        ("MAX_DATASET_BYTES", "r.csv.gz", gzip.compress(b" " * 1000)),
        ("MAX_ROWS", "r.jsonl", "{}\n" * 101),
        ("MAX_LINES", "r.csv", CSV + "\n" * 100),
        ("MAX_TESTS", "r.jsonl", "{}\n" * 101),
    ],
    ids=["bytes", "unpacked", "rows", "lines", "tests"],
)
def test_a_dataset_past_a_limit_is_refused(tmp_path, monkeypatch, limit, name, data):
    monkeypatch.setattr(datasets, limit, 100)
    with pytest.raises(UserError, match="than the limit of"):
        from_file(tmp_path, name, data)
