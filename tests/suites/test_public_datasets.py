"""Files in the shapes in which public data sets come. Their rows are made up."""

import json

import pytest

from merlin_site.errors import UserError
from tests.suites.test_datasets import SUITE, from_file

HEADLESS = SUITE.replace("prompt", "columns = ['question', 'answer']\nprompt")


@pytest.mark.parametrize(
    ("cells", "prompts"),
    [
        (['"Big" boxes hold 6.', "Small ones?"], None),
        (['"Big boxes hold 6.', 'How many fit in 12"'], None),
        (['"Big" or "small"', 'A 6" nail'], None),
        (['"Say ""hi"" how often?"', '"Big" boxes'], ['Say "hi" how often?', '"Big" boxes']),
        (['"Two\n\tlines"', '"Big" boxes'], ["Two\n\tlines", '"Big" boxes']),
    ],
)
def test_among_tabs_a_quote_is_text_unless_it_wraps_its_cell(tmp_path, cells, prompts):
    rows = "".join(f"{cell}\t6\n" for cell in cells)
    for text, suite in ((rows, HEADLESS), (f"question\tanswer\n{rows}", SUITE)):
        assert [test.prompt for test in from_file(tmp_path, "r.tsv", text, suite)] == (prompts or cells)


def keys(folder, *cells):
    rows = "".join(f"Is it {cell}?\t{cell}\n" for cell in cells)
    tests = from_file(folder, "r.tsv", rows, HEADLESS.replace("{{ answer }}", "{{ answer | float }}"))
    return [test.checks[0].value for test in tests]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,250,000", "2,400"], [1_250_000, 2400]),
        (["2,400", "1,250.75", "3.142"], [2400, 1250.75, 3.142]),
        (["1.250.000", "2.400", "2,400"], [1_250_000, 2400, 2.4]),
    ],
)
def test_a_column_settles_what_one_of_its_cells_leaves_open(tmp_path, cells, values):
    assert keys(tmp_path, *cells) == values


@pytest.mark.parametrize("others", [["7"], ["1,250,000", "13,5"], ["1,250,000", "1.250.000"]])
def test_a_number_that_nothing_settles_is_refused(tmp_path, others):
    with pytest.raises(UserError, match='"2,400" could hold decimals or thousands'):
        keys(tmp_path, "2,400", *others)


RECORD = {"question": "How far?", "answer": 4, "function": [{"name": "measure"}, {"name": "guess"}]}


@pytest.mark.parametrize(
    ("documents", "count"),
    [([RECORD], 1), ([RECORD, RECORD], 2), ([{"question": "Which set?", "rows": [RECORD] * 3}], 3)],
)
def test_the_rows_of_a_json_file_are_the_objects_that_have_the_columns_in_use(tmp_path, documents, count):
    tests = from_file(tmp_path, "r.json", "\n".join(map(json.dumps, documents)))
    assert [test.prompt for test in tests] == ["How far?"] * count


def test_a_tool_that_is_written_by_hand_still_needs_a_result(tmp_path):
    with pytest.raises(UserError, match="the tool returns nothing"):
        from_file(tmp_path, "r.json", json.dumps(RECORD), SUITE.replace("prompt", "tools = [{name = 'a'}]\nprompt"))
