"""Datasets in workbooks and Parquet files."""

import io
import sys
import zipfile
from datetime import date, datetime
from decimal import Decimal

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
from openpyxl.styles import Font

from merlin_site.errors import UserError
from merlin_site.suites import datasets
from merlin_site.suites.readers import parquet, workbooks
from tests.suites.test_datasets import CSV, SUITE, from_file

HEADER = ["question", "answer"]
ROWS = [["Café, doubled?", 4], ['Say "hi"\n  twice', -2.5]]
NOTES = [["Each row has a"], ["question"], ["answer"]]


def workbook(edit=lambda book: None, **sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    edit(book)
    book.save(file)
    return file.getvalue()


def with_xml(data, old, new):
    """The workbook as another program might have written its first sheet."""
    file = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as source, zipfile.ZipFile(file, "w") as copy:
        assert old in source.read("xl/worksheets/sheet1.xml")
        for name in source.namelist():
            copy.writestr(name, source.read(name).replace(old, new))
    return file.getvalue()


def as_parquet(**columns):
    file = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.table(columns), file)
    return file.getvalue()


def _untidy(book):
    book["Old"].sheet_state = "hidden"
    book["Data"]["F9"].font = Font(bold=True)


PLAIN = workbook(Data=[HEADER, *ROWS])
FORMULA = workbook(Data=[HEADER, ["Café, doubled?", "=2*2"], ROWS[1]])
SAME = {
    "plain": (PLAIN, ""),
    "a title, a margin, a note and a total": (
        workbook(Data=[["March"], [], [None, *HEADER], [None, *ROWS[0], "ask"], [None, *ROWS[1]], [None, None, "=C4"]]),
        "",
    ),
    "other sheets": (workbook(_untidy, Notes=NOTES, Old=[HEADER, ["?", 1]], Data=[HEADER, *ROWS], Empty=[]), ""),
    "a named sheet": (workbook(Old=[HEADER, ["?", 1]], New=[HEADER, *ROWS]), 'sheet = "New"'),
    "no header": (workbook(Data=ROWS), 'columns = ["question", "answer"]'),
    "a calculated formula": (with_xml(FORMULA, b"<v />", b"<v>4.0000000000000009</v>"), ""),
    "a stated size that is too small": (with_xml(PLAIN, b'ref="A1:B3"', b'ref="A1:A1"'), ""),
}


@pytest.mark.parametrize(("data", "keys"), SAME.values(), ids=SAME)
def test_a_workbook_gives_the_tests_of_the_clean_csv_file(tmp_path, data, keys):
    tests = from_file(tmp_path, "r.xlsx", data, SUITE + keys)
    assert [test.hash for test in tests] == [test.hash for test in from_file(tmp_path, "r.csv", CSV)]


def test_a_workbooks_cells_become_the_text_that_a_person_would_type(tmp_path):
    cells = [
        (datetime.fromisoformat("2026-03-04"), "dd/mm/yyyy", "2026-03-04"),
        (datetime.fromisoformat("2026-03-04T09:30"), "yyyy-mm-dd h:mm", "2026-03-04 09:30:00"),
        (0.07, "0%", "7%"),
        (7, '0"%"', "7"),
        (501, "00000", "00501"),
        (1250.5, "$#,##0.00", "1250.5"),
        (0.00001, "General", "0.00001"),
        (False, "General", "FALSE"),
        ("a_x000D_\nb", "@", "a\nb"),
    ]

    def style(book):
        for row, (_, number_format, _) in enumerate(cells, 2):
            book["Data"].cell(row, 1).number_format = number_format

    data = workbook(style, Data=[HEADER, *([value, 1] for value, _, _ in cells)])
    assert [test.prompt for test in from_file(tmp_path, "r.xlsx", data)] == [text for _, _, text in cells]


WRONG = {
    "a formula that was never calculated": (FORMULA, "", 'row 2: the column "answer" holds a formula with no stored'),
    "an error": (workbook(Data=[HEADER, ["#N/A", 1]]), "", 'row 2: the column "question" holds the error #N/A'),
    "a number as text": (workbook(Data=[HEADER, ["Far?", "12.000"]]), "", "could hold decimals or thousands"),
    "two sheets": (workbook(A=[HEADER, *ROWS], B=[HEADER, *ROWS]), "", 'set "sheet" in the test, and choose from A, B'),
    "a misspelt sheet": (PLAIN, 'sheet = "Date"', 'did you mean "Data"'),
    "nothing": (workbook(Data=[]), "", "no rows"),
    "half a file": (PLAIN[:2000], "", "not a whole .xlsx workbook"),
    "broken XML": (with_xml(PLAIN, b"</sheetData>", b"<"), "", "not a whole .xlsx workbook"),
}


@pytest.mark.parametrize(("data", "keys", "message"), WRONG.values(), ids=WRONG)
def test_a_wrong_workbook_is_refused(tmp_path, data, keys, message):
    with pytest.raises(UserError, match=message):
        from_file(tmp_path, "r.xlsx", data, SUITE + keys)


def test_parquet_keeps_its_types_and_a_short_float_its_digits(tmp_path):
    data = as_parquet(
        question=[b"One?", b"Two?"],
        answer=pyarrow.array([0.1, 2], pyarrow.float32()),
        day=[date(2026, 3, 4), None],
        price=[Decimal("13.50"), None],
        gap=[1.5, float("nan")],
        parts=[[{"n": 1}], []],
        image=[b"\xff", b"\xfe"],
    )
    first, second = from_file(tmp_path, "r.parquet", data)
    assert (first.prompt, first.checks[0].value, second.checks[0].value, second.row["gap"]) == ("One?", 0.1, 2, None)
    assert [first.row[key] for key in ("day", "price", "parts")] == ["2026-03-04", 13.5, [{"n": 1}]]


def test_a_merged_range_gives_its_value_to_each_of_its_rows(tmp_path):
    def merge(book):
        for cells in ("A1:C1", "C3:C4", "A5:A6", "B5:B6", "C5:C7"):
            book["Tests"].merge_cells(cells)

    rows = [["Title"], [*HEADER, "topic"], ["one", 1, "Fruit"], ["two", 2], ["tall", 3, "Nuts"], [], ["four", 4]]
    tests = from_file(tmp_path, "r.xlsx", workbook(merge, Tests=rows))
    found = [f"[{test.row['topic']}] {test.prompt}" for test in tests]
    assert found == ["[Fruit] one", "[Fruit] two", "[Nuts] tall", "[Nuts] four"]


def test_parquet_keeps_the_digits_of_a_time_below_a_microsecond(tmp_path):
    stamp, utc = pyarrow.timestamp("ns"), pyarrow.timestamp("ns", "UTC")
    columns = {
        "fine": pyarrow.array([1], stamp),
        "zoned": pyarrow.array([1], utc),
        "coarse": pyarrow.array([1000], stamp),
        "clock": pyarrow.array([1], pyarrow.time64("ns")),
        "span": pyarrow.array([1], pyarrow.duration("ns")),
        "inside": pyarrow.array([{"at": [1]}], pyarrow.struct({"at": pyarrow.list_(stamp)})),
    }
    [test] = from_file(tmp_path, "r.parquet", as_parquet(question=["One?"], answer=[1], **columns))
    fine = "1970-01-01 00:00:00.000000001"
    expected = [fine, f"{fine}Z", "1970-01-01T00:00:00.000001", "00:00:00.000000001", "1", {"at": [fine]}]
    assert [test.row[name] for name in columns] == expected


def test_a_damaged_parquet_file_or_a_missing_extra_is_named(tmp_path, monkeypatch):
    data = as_parquet(question=["One?"], answer=[1])
    with pytest.raises(UserError, match="cannot be read as Parquet"):
        from_file(tmp_path, "r.parquet", data[:-9])
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(UserError, match="pip install pyarrow"):
        from_file(tmp_path, "r.parquet", data)


@pytest.mark.parametrize(
    ("module", "limit", "value", "name"),
    [
        (workbooks, "MAX_UNPACKED_BYTES", 1000, "r.xlsx"),
        (datasets, "MAX_UNPACKING_CPU_S", 0.001, "r.xlsx"),
        (parquet, "MAX_ROWS", 99, "r.parquet"),
        (parquet, "MAX_DATASET_BYTES", 5000, "r.parquet"),
    ],
)
def test_a_small_file_that_unpacks_past_a_limit_is_refused(tmp_path, monkeypatch, module, limit, value, name):
    monkeypatch.setattr(module, limit, value)
    repeated = as_parquet(question=["x" * 100] * 100, answer=[1] * 100)
    with pytest.raises(UserError, match="than the limit of"):
        from_file(tmp_path, name, workbook(Data=[HEADER, *ROWS * 600]) if name == "r.xlsx" else repeated)
