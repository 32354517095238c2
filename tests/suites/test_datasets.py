"""Tests made from the rows of a file beside the suite."""

import gzip
import hashlib
import json

import pytest

from merlin_site.errors import UserError
from merlin_site.grading.examples import play
from merlin_site.grading.grader import Grader
from merlin_site.suites import datasets
from tests.quizzes import lay_out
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
RECORDS = [json.loads(line) for line in JSONL.splitlines()]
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
        ("r.csv", "Questions, March 2026\nAnswer:,checked\n\n" + SEMICOLONS),
        ("r.csv", SEMICOLONS.replace("2.5", "2,50") + ";1,5\n"),
        ("r.csv.gz", gzip.compress(CSV.encode())),
        ("r.json", json.dumps(RECORDS, indent=2).encode("utf-8-sig")),
        ("r.json", json.dumps({"tags": ["a"], "data": {"rows": RECORDS}})),
        ("r.json", JSONL),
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
        ("r.csv", CSV.encode("cp1252"), "r.csv: line 2: not UTF-8 text"),
        ("r.csv", CSV.encode("utf-16"), "not UTF-8 text"),
        ("r.csv", "question,answer\na,1\n".encode("utf-16-le"), "not UTF-8 text"),
        ("r.csv", "What is 2 + 2?,4\nAnd 3 + 3?,6\n", 'with no header needs "columns"'),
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
        ("r.jsonl", "[{}]", "end its name in .json"),
        ("r.json", '[\n{"question": "a"},\n]', "r.json, line 3: JSON is malformed"),
        ("r.json", '[{"question": "a", "answer": 1}, {"question": "b"}]', 'record 2: no column "answer"'),
        ("r.json", '[{"question": "a", "answer": 1}, "b"]', "record 2: not an object"),
        ("r.json", '{"question": {"0": "a"}}', "no list of objects"),
        ("r.json", '{"train": [{}], "test": [{}]}', 'set "records" in the test, and choose from train, test'),
        ("r.json", "[" * 100_000, "nested too deeply"),
        ("r.jsonl", '{"question": "a", "answer": null}', "line 1: a value is null"),
        ("r.jsonl.gz", gzip.compress(JSONL.encode())[:-9], "not a whole gzip file"),
        ("r.xlsx", CSV, "not a whole .xlsx workbook"),
        ("r.xls", CSV, "must end in .csv"),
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
        ("{{ answer }}", "{{ question | float }}", '"Café, doubled?" is not a number'),
        ("prompt", "sheet = 'a'\nprompt", '"sheet" is only for a file that ends in .xlsx'),
        ("prompt", "columns = ['Question', 'answer']\nprompt", "line 1: this is a header"),
        ("prompt", "columns = ['question']\nprompt", 'but "columns" names 1 column'),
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
    assert [Grader().grade(test, play(test, reply)).status for reply in ("1200", "1.2", "200")] == [
        "pass",
        "fail",
        "fail",
    ]


@pytest.mark.parametrize(
    ("cell", "number"),
    [
        ("13,5", 13.5),
        ("1.250,75", 1250.75),
        ("1\N{NARROW NO-BREAK SPACE}250,75", 1250.75),
        ("-0,125", -0.125),
        ("1234,567", 1234.567),
        ("1.250.000", 1250000),
        ("1,5E+03", 1500),
        ("1,250.75", 1250.75),
        ("$13.50", 13.5),
    ],
)
def test_a_number_among_semicolons_with_one_reading_is_accepted_by_a_key_and_a_filter(tmp_path, cell, number):
    suite = SUITE.replace("{{ question }}", "{{ question }} {{ answer }}|{{ answer | float }}|{{ answer | int }}")
    (test,) = from_file(tmp_path, "r.csv", f"question;answer\nIs it;{cell}\n", suite)
    assert test.prompt == f"Is it {cell}|{float(number)}|{int(number)}"
    assert [Grader().grade(test, play(test, str(reply))).status for reply in (number, number * 10)] == ["pass", "fail"]


def test_a_filter_takes_a_default_that_is_written_out(tmp_path):
    suite = SUITE.replace("{{ question }}", "{{ question | int(7) }} {{ 'ff' | int(base=16) }}")
    assert from_file(tmp_path, "r.csv", CSV, suite)[0].prompt == "7 255"


@pytest.mark.parametrize(
    "data",
    [
        '"One, two?",13.5\nThree; four?,2\n',
        "One, two?;13,5\nThree, four?;2\n",
        "One?;13,5\nTwo?;2,0\n",
        "sep=;\nOne, two?;13.5\nThree, four?;2\n",
        "One, two?\t13.5\nThree?\t2\n",
    ],
)
def test_columns_names_the_cells_of_a_file_with_no_header(tmp_path, data):
    tests = from_file(tmp_path, "r.csv", data, SUITE + 'columns = ["question", "answer"]')
    assert [test.checks[0].value for test in tests] == [13.5, 2]


def test_a_file_with_no_header_that_two_separators_fit_is_refused(tmp_path):
    with pytest.raises(UserError, match="sep=;"):
        from_file(tmp_path, "r.csv", "SELECT 1;,1\nSELECT 2;,2\n", SUITE + 'columns = ["question", "answer"]')


def test_records_chooses_the_list_and_is_part_of_a_downloaded_tests_hash(tmp_path):
    data = json.dumps({"train": RECORDS[:1], "held": {"test": RECORDS[1:]}})
    assert from_file(tmp_path, "r.json", data, SUITE + 'records = "held.test"')[0].checks[0].value == -2.5
    with pytest.raises(UserError, match='did you mean "train"'):
        from_file(tmp_path, "r.json", data, SUITE + 'records = "trian"')
    remote = SUITE.replace("FILE", "http://127.0.0.1:9/r.json") + f'sha256 = "{"0" * 64}"\nrows = 1\n'
    assert len({load(tmp_path, f'{remote}records = "{key}"').tests[0].ask_hash for key in "ab"}) == 2


def test_a_totals_row_is_left_out_and_named_and_the_others_keep_their_names(project, server):
    lay_out(project, server.provider(), suite=SUITE.replace("FILE", "r.csv"))
    project.write("suites/r.csv", "id,question,answer\n1,One?,1\nSubtotal,,1\n2,Two?,2\nTotal, ,n/a\n")
    assert "r.csv, line 3, line 5" in project.run("check", "--suite", "quiz").stderr
    assert "r.csv, line 3, line 5" in project.run("bench").stderr
    assert [row["name"] for row in project.rows()] == ["q_1", "q_3"]


@pytest.mark.parametrize("last", ["Total,8", "TOTAL:,$8.00", "Sum,=SUM(B2:B3)", "Grand total,", "Average,n/a"])
def test_a_last_row_of_totals_is_no_test_and_is_named(project, last):
    lay_out(project, suite=SUITE.replace("FILE", "r.csv"))
    project.write("suites/r.csv", f"question,answer\nTotal of 1 and 2?,3\nFive?,5\n{last}\n")
    report = project.json("check", "--suite", "quiz")
    assert report["tests"] == 2
    assert "r.csv, line 4: this is a row of totals, so no test" in report["problems"][0]["message"]


@pytest.mark.parametrize(
    ("rows", "tests"),
    [("Cables,3,3\nHubs,5,5\nTotal,8,8", 2), ("max,3,3\nsum,5,5", 2), ("total,3,3\ntotal,5,5", 2)],
)
def test_totals_beside_figures_that_the_prompt_uses_are_told_from_an_operation(tmp_path, rows, tests):
    (tmp_path / "r.csv").write_text(f"question,n,answer\n{rows}\n")
    suite = SUITE.replace("FILE", "r.csv").replace("{{ question }}", "{{ question }} {{ n }}")
    assert len(load(tmp_path, suite).tests) == tests


def test_the_word_total_is_a_test_in_the_middle_and_ambiguous_at_the_end(project):
    lay_out(project, suite=SUITE.replace("FILE", "r.csv").replace('"number"', '"final_answer"'))
    project.write("suites/r.csv", "question,answer\nTotal,Summe\nDog,Hund\n")
    assert project.json("check", "--suite", "quiz")["tests"] == 2
    project.write("suites/r.csv", "question,answer\nDog,Hund\nTotal,Summe\n")
    assert "r.csv, line 3: this last row could be" in project.run("check", "--suite", "quiz", status=2).stderr


@pytest.mark.parametrize("row", [b"Total,3", b",4"])
def test_such_a_row_at_a_url_is_refused(tmp_path, row):
    data = b"question,answer\nOne?,1\n" + row
    remote = SUITE.replace("FILE", "http://127.0.0.1:9/r.csv") + f'sha256 = "{hashlib.sha256(data).hexdigest()}"\n'
    with pytest.raises(UserError, match=r"r\.csv, line 3: .* save the file in the project"):
        load(tmp_path, remote, lambda url, digest: data)
    assert len(load(tmp_path, remote + "limit = 1", lambda url, digest: data).tests) == 1


def test_a_dataset_outside_the_project_needs_its_hash(project):
    digest = hashlib.sha256(project.write("../r.json", JSONL).read_bytes()).hexdigest()
    project.write("../r.csv", CSV)
    for name, key, status in [("r.json", "", 2), ("r.json", f'sha256 = "{digest}"', 0), ("r.csv", "", 2)]:
        lay_out(project, suite=SUITE.replace("FILE", f"../../{name}") + key)
        assert ("outside the project" in project.run("check", "--suite", "quiz", status=status).stderr) == bool(status)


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
