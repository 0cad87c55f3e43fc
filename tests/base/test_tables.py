import csv
import datetime
import io
import re
import zipfile
from pathlib import Path

import openpyxl
import pandas
import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

from carnet.base import limits
from carnet.base.errors import BadInput, TooLarge
from carnet.base.tables import read_table

CLEAN = 'id,prompt,score\n1,"Hold, or ship?",0.5\n2,Café?,3\n'
ROWS = [["1", "Hold, or ship?", "0.5"], ["2", "Café?", "3"]]


@pytest.fixture
def read(tmp_path):
    def read(content, name="cases.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(tmp_path / name, **options)

    return read


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return book


def saved(book):
    book.save(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",\n") + ",,,\n  \n",
        CLEAN.replace("é", "e\u0301"),
        "id;prompt;score\n1;Hold, or ship?;0.5\n2;Café?;3",
        "id\tprompt\tscore\n1\tHold, or ship?\t0.5\n\n2\tCafé?\t3\n",
        'id , prompt , score\n1, "Hold, or ship?", 0.5\n2, Café? , 3\n',
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(read, text):
    table = read(text)

    assert (table.columns, table.rows, table.notes) == (["id", "prompt", "score"], ROWS, [])


@pytest.mark.parametrize(
    "text",
    [
        "Cases,,\n,,\n" + CLEAN,
        "# Exported, today\n# By a script\n" + CLEAN,
        "sep=,\n" + CLEAN,
        f"```csv\n{CLEAN}```\n",
        CLEAN + "Total,,3.5\n",
        CLEAN.replace("score\n", "score\n,,(points)\n"),
    ],
)
def test_what_surrounds_a_table_is_left_out_and_the_reader_is_told(read, text):
    table = read(text)

    assert table.rows == ROWS
    assert "left out" in table.notes[0]


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("prompt\nHold, or ship?\nYes, ship\n", "line 2, has 'or ship?' in column 2"),
        ("Case,,Result\n" + CLEAN, "line 1 is a title or a row of groups"),
        ('id,prompt\n1,"never closed\n2,b\n', "line 2, has a quoted value"),
        ("id,id\n1,2\n", "2 columns named 'id'"),
        ("1.5,2\n3,4\n", "holds only numbers"),
        (CLEAN.encode("cp1252"), "not UTF-8"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        ("\n", "empty"),
    ],
)
def test_a_table_that_could_be_misread_is_refused_with_the_cause(read, text, named):
    with pytest.raises(BadInput) as refusal:
        read(text)

    assert named in str(refusal.value)


def test_no_value_is_reinterpreted(read):
    assert read("id;rate;day\n007;1,5;01/02/2024\n").rows == [["007", "1,5", "01/02/2024"]]


def test_semicolons_in_a_single_column_of_prose_are_text(read):
    assert read("prompt\nStop; think\nGo; run\n").column("PROMPT") == ["Stop; think", "Go; run"]


def test_a_last_row_that_may_be_data_is_kept(read):
    table = read("word,count\nmean,3\nsum,4\n")

    assert table.column("word") == ["mean", "sum"]
    assert "read as data" in table.notes[0]


def test_the_unnamed_index_that_pandas_writes_is_a_column(read):
    assert read(",prompt\n0,a\n").columns == ["(index)", "prompt"]


def test_a_missing_column_is_named_beside_those_that_there_are(read):
    with pytest.raises(BadInput, match=r"no column 'expected'.*id, prompt, score"):
        read(CLEAN).column("expected")


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.lists(st.text('ab ,;\t"\n#雪').map(lambda text: f"x{text}x"), min_size=2, max_size=2)),
    st.sampled_from(",;\t"),
)
def test_whatever_a_csv_writer_wrote_is_read_back(read, rows, separator):
    # A value that spans lines, each with the tabs of a whole row, is how hand-typed quotes look.
    assume(separator != "\t" or not any("\t" in cell and "\n" in cell for row in rows for cell in row))
    csv.writer(text := io.StringIO(), delimiter=separator).writerows([["prompt", "expected"], *rows])

    assert read(text.getvalue()).rows == rows


@pytest.mark.parametrize(
    "prompts",
    [
        ['"Unclosed, he said', "Plain", 'A pipe of 12"', "Last"],
        ['"To be" is by whom?', '"Whole"'],
        ['"Never closed', "Plain"],
    ],
)
def test_quotes_that_were_typed_into_a_tsv_are_text(read, prompts):
    rows = [[prompt, "x"] for prompt in prompts]

    assert read("q\ta\n" + "".join(f"{prompt}\tx\n" for prompt in prompts), "cases.tsv").rows == rows
    assert read("a\tq\n" + "".join(f"x\t{prompt}\n" for prompt in prompts), "cases.tsv").column("q") == prompts


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("columns", [["q"], ["q", "n"], ["n", "q"]])
def test_a_tsv_that_pandas_quoted_is_unquoted(read, quoting, columns):
    prompts = ['"To be" is by whom?', '12"', "def f():\n\treturn 1", "Two\n\nparagraphs"]
    text = pandas.DataFrame({"q": prompts, "n": "x"})[columns].to_csv(sep="\t", index=False, quoting=quoting)

    assert read(text, "cases.tsv").column("q") == prompts


def test_a_tsv_that_r_quoted_is_unquoted(read):
    text = '"q"\t"n"\n"\\"To be\\" is \\alpha"\t1\n"12\\""\t2\n'

    assert read(text, "cases.tsv").column("q") == ['"To be" is \\alpha', '12"']


def test_json_lines_are_read_exactly_whatever_keys_each_has(read):
    table = read('{"a":" Paris","b":true}\n\n{"c":[1,"x"],"a":null,"b":12345678901234567890}\n', "cases.jsonl")

    assert table.columns == ["a", "b", "c"]
    assert table.rows == [[" Paris", "true", ""], ["", "12345678901234567890", '[1,"x"]']]
    assert read('[\n{"a":1},\n{"a":2}]', "cases.jsonl").rows == [["1"], ["2"]]


def test_a_broken_json_line_is_named(read):
    with pytest.raises(BadInput, match="line 2, is not valid JSON"):
        read('{"a":1}\n{"a":\n', "cases.jsonl")


def test_a_spreadsheet_gives_what_its_cells_hold(read):
    header = ["group", "n", "day", "ratio"]
    rows = [["Report"], [], header, ["a", 4, datetime.date(2026, 2, 3), 0.1 + 0.2], [None, True, None, "#DIV/0!"]]
    book = workbook(About=[["Read me first"]], Cases=rows)
    book["Cases"].merge_cells("A4:A5")

    table = read(saved(book), "cases.xlsx")

    assert table.columns == header
    assert table.rows == [["a", "4", "2026-02-03", "0.3"], ["a", "true", "", "#DIV/0!"]]
    assert "Cases" in table.notes[0]


SHOWN = [
    (0.5, "0%", "50%"),
    (3.5, '"$"#,##0.00', "$3.50"),
    (2134, "00000", "02134"),
    (datetime.date(1969, 7, 14), "d mmmm yyyy", "14 July 1969"),
    (datetime.date(1969, 7, 14), "[$-40C]dddd d mmmm", "lundi 14 juillet"),
    (datetime.date(1969, 7, 14), "dd.mm.yyyy", "14.07.1969"),
    (datetime.date(1969, 7, 14), "mm-dd-yy", "1969-07-14"),
    (2.675, "0.00", "2.68"),
    (2.5, 'General" m"', "2.5 m"),
    (12345678901234, "General", "12345678901234"),
    ("007", "0.00", "007"),
    (True, "General", "TRUE"),
]


@pytest.mark.parametrize("from_1904", [False, True])
def test_a_model_gets_the_cells_as_the_sheet_shows_them(read, from_1904):
    book = workbook(Cases=[[], [None, "value"], *([None, value] for value, _, _ in SHOWN)])
    book.epoch = datetime.datetime(1904, 1, 1) if from_1904 else book.epoch
    for row, (_, format, _) in enumerate(SHOWN, 3):
        book["Cases"].cell(row, 2).number_format = format

    assert read(saved(book), "cases.xlsx", as_shown=True).column("value") == [text for _, _, text in SHOWN]
    assert read(saved(book), "cases.xlsx").column("value")[7] == "2.675"


def test_hidden_rows_are_left_out_and_named(read):
    book = workbook(Cases=[["q"], ["a"], ["b"], ["c"]])
    book["Cases"].row_dimensions[3].hidden = book["Cases"].row_dimensions[9].hidden = True

    table = read(saved(book), "cases.xlsx", as_shown=True)

    assert (table.column("q"), table.notes) == (["a", "c"], ["Left out: 1 hidden row (3)."])


@pytest.mark.parametrize(("stored", "shown"), [(b"<v />", None), (b"<v>0</v>", None), (b"<v>4</v>", "4")])
def test_a_formula_that_was_never_calculated_is_refused(read, stored, shown):
    file = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(saved(workbook(Cases=[["q", "a"], ["2+2", "=2+2"]])))) as old:  # noqa: SIM117
        with zipfile.ZipFile(file, "w") as new:
            for name in old.namelist():
                new.writestr(name, re.sub(b"<v ?/>|<v></v>", stored, old.read(name)))

    if shown:
        assert read(file.getvalue(), "cases.xlsx", as_shown=True).column("a") == [shown]
    else:
        with pytest.raises(BadInput, match="cell B2, has a formula with no value"):
            read(file.getvalue(), "cases.xlsx", as_shown=True)
        with pytest.raises(BadInput, match="cell B2, has a formula with no value"):
            read(file.getvalue(), "cases.xlsx", calculated=True)


@pytest.mark.parametrize("name", ["shown.ods", "shown.xls"])
def test_the_other_formats_that_libreoffice_saves_are_read_as_shown(name):
    table = read_table(Path(__file__).with_name("spreadsheets") / name, as_shown=True)

    assert table.column("value") == ["50%", "$3.50", "02134", "14 July 1969", "4"]
    assert table.notes == ["Left out: 1 hidden row (6)."]


def test_one_of_several_sheets_of_data_must_be_named(read):
    content = saved(workbook(Pilot=[["a", "b"], [1, 2]], Main=[["a", "b"], [3, 4]]))

    with pytest.raises(BadInput, match="Pilot, Main"):
        read(content, "cases.xlsx")
    assert read(content, "cases.xlsx", sheet="main").rows == [["3", "4"]]


def test_a_table_past_the_limit_is_refused_but_its_start_can_be_read(read, monkeypatch):
    monkeypatch.setattr(limits, "TABLE_BYTES", 10)

    with pytest.raises(TooLarge):
        read(CLEAN)
    start = read(CLEAN, limit=1)
    assert (start.rows, start.has_more) == (ROWS[:1], True)
