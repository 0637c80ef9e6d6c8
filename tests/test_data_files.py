"""Files as people save them give the clean file's table, or a message that says what to do."""

import gzip
import warnings
from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from bonsai.files import libsvm
from bonsai.files.reader import DataFile
from bonsai.files.source import Dialect
from bonsai.reference.forest import Column

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

CLEAN = "size,city,sold\n1200.5,Oslo,true\n-3,Lima,false\n,,true\n"
TABLE = {"size": [1200.5, -3.0, None], "city": ["Oslo", "Lima", None], "sold": [1.0, 0.0, 1.0]}


@pytest.fixture
def saved(tmp_path):
    def save(content, name="data [1]*.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save


def read(path, categorical=(), **dialect):
    file = DataFile(path, Dialect(**dialect))
    return file.inferred(file.whole(file.names, categorical), categorical).to_pydict()


def read_for(path, *columns, **dialect):
    file = DataFile(path, Dialect(**dialect), columns)
    headings = file.headings(columns, ())
    pieces = [file.as_trained(t, headings, first) for first, t in file.batches(list(headings))]
    return pa.concat_tables(pieces).to_pydict()


def one_column(*cells):
    return "x,y\n" + "".join(f'"{cell}",1\n' for cell in cells)


SPELLINGS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "grouping points": CLEAN.replace(",", ";").replace("1200.5", "1.200,5"),
    "grouping spaces": CLEAN.replace(",", ";").replace("1200.5", "1\u202f200,5"),
    "grouping commas": CLEAN.replace("1200.5", '"1,200.5"'),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,\n  \n"),
    "title": "Sales, 2024\n\n" + CLEAN,
    "padded title": "Sales,,\nExported,today,\n,,\n" + CLEAN,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "spaces": CLEAN.replace(",", " , "),
    "spaces and quotes": CLEAN.replace(",Oslo", ', "Oslo"').replace(",city", ', "city"'),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "row labels": ",size,city,sold\n0,1200.5,Oslo,true\n1,-3,Lima,false\n2,,,true\n",
    "NA": CLEAN.replace(",,", "NA,NA,"),
    "letter case": CLEAN.replace("true", "TRUE").replace("false", "False"),
    "minus sign": CLEAN.replace("-", "−"),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_a_spelling_gives_the_clean_table(saved, name):
    assert read(saved(SPELLINGS[name])) == TABLE


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_another_encoding_is_asked_for_and_not_guessed(saved, encoding):
    path = saved(CLEAN.replace("Lima", "Liège").encode(encoding))
    with pytest.raises(ValueError, match="--encoding"):
        read(path)
    assert read(path, encoding=encoding)["city"] == ["Oslo", "Liège", None]


@pytest.mark.parametrize(
    ("content", "message", "option", "values"),
    [
        ("x;y\n7;1\n1.234;2\n", "line 3.*'1.234'.*--decimal", {"decimal": "comma"}, [7, 1234]),
        ("x;y\n7;1\n1,234;2\n", "line 3.*'1,234'.*--decimal", {"decimal": "comma"}, [7, 1.234]),
        (one_column(7, "1,234"), "line 3.*'1,234'.*--decimal", {"decimal": "point"}, [7, 1234]),
        (
            one_column(1, 2, "lots"),
            "line 4.*'lots'.*--missing",
            {"missing": ("lots",)},
            [1, 2, None],
        ),
        (
            one_column(1, "$2", "$3"),
            r"line 3.*'\$2'.*units",
            {"categorical": "x"},
            ["1", "$2", "$3"],
        ),
        ("1.5,2\n3,4\n", "line 1.*--header-line 0", {"header_line": 0}, [1.5, 3]),
        (
            one_column("01/02/2024"),
            "line 2.*'01/02/2024'.*--date-order",
            {"date_order": "dmy"},
            [datetime(2024, 2, 1, tzinfo=UTC)],
        ),
    ],
)
def test_what_is_ambiguous_is_refused_until_an_option_settles_it(
    saved, content, message, option, values
):
    with pytest.raises(ValueError, match=message):
        read(saved(content))
    assert next(iter(read(saved(content), **option).values())) == values


def test_one_column_settles_the_spelling_of_another(saved):
    table = read(saved("a;b;c;d\n1.234;0,5;01/02/2024;13/02/2024\n"))
    assert (table["a"], table["c"][0].month) == ([1234.0], 2)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no table"),
        ("x,y\n", "no rows"),
        ("x,y\n1,2\n3\n5,6\n", "line 3 has 1 cells"),
        ('x,y\n1,a\n2,"b\n3,c\n', "line 3 has a quote"),
        ("x,y\na,1\nb,2\nTotal,3\n", "line 4 .* totals"),
        ('x,y\n1,"a\nb"\n\n2,c\nnone,d\n', "line 6: column 'x' holds 'none'"),
        (one_column("2024-01-31", "2024-02-31"), "line 3.*no date"),
        (b"PK\x03\x04\x14\x00\x9d", "workbook"),
        (b"PAR1 and no more", "[Pp]arquet"),
        pytest.param(gzip.compress(CLEAN.encode()), "name in .gz", id="gzipped"),
        ("x,y\nrow 1,5,6\nrow 2,7,8\n", "line 2 has 3 cells, but the header on line 1 has 2"),
        ("true,NA,1.5\nfalse,2,3\n", "--header-line 0"),
        (one_column(5, 7, "true"), "line 4.*'true', which is no number"),
        ("1 1:2\n0 1:x\n", "line 2 holds '1:x'"),
        ("1 1:2\n0 2:1 1:1 2:3\n", "line 2 holds '2:3'"),
        ("1 1:2\n0 1000000:1\n", "line 2 holds '1000000:1'"),
        ("1 1:2\n0 -1:1\n", "line 2 holds '-1:1'"),
        ("1 1:2\n0 7\n", "line 2 holds '7'"),
        ("1 1:2\nno 1:1\n", "line 2 holds 'no'"),
        ('[{"x":1,"y":2}]', "it is JSON"),
        (one_column(0.5, 1.5, "2,5"), "line 4.*'2,5', whose decimal mark"),
    ],
)
def test_a_broken_file_is_refused_with_the_cause(saved, content, message):
    with pytest.raises(ValueError, match=message):
        read(saved(content))


def test_the_whole_column_decides_and_not_a_sample(saved):
    rows = "x,y\n" + "12,1\n" * 300_000
    assert read(saved(rows + "007,1\n"))["x"][-2:] == ["12", "007"]
    for reader in (read, lambda path: read_for(path, Column("x", "float64"))):
        with pytest.raises(ValueError, match="line 300002: column 'x' holds 'twelve'"):
            reader(saved(rows + "twelve,1\n"))


@pytest.mark.parametrize(
    ("last", "value"), [("NA", None), ('"1,000.5"', 1000.5), (" 2 ", 2.0), ("", None)]
)
def test_a_late_cell_is_read_like_an_early_one(saved, last, value):
    rows = "x,y\n" + "0.5,1\n" * 500
    assert read(saved(f"{rows},\n{last},1\n"))["x"] == [0.5] * 500 + [value]
    with pytest.raises(ValueError, match="line 503: column 'x' holds 'half'"):
        read(saved(f"{rows}{last},1\nhalf,1\n"))


def test_quoted_line_ends_may_begin_far_into_a_file(saved):
    text = "line\n" * 100_000 + "end"
    content = '"x","y"\n' + "0.5,a\n" * 300_000 + f'1.5,"{text}"\n' * 3
    assert read(saved(content))["y"][-4:] == ["a", text, text, text]


@pytest.mark.parametrize(
    "cell",
    [
        "2024-03-14T15:00:00Z",
        "2024-03-14 20:30:00+05:30",
        "2024/03/14 15:00",
        "14.03.2024 15:00",
        "3/14/24 3:00 PM",
        "14 MAR 2024 15:00",
        "March 14, 2024 15:00:00 UTC",
    ],
)
def test_dates(saved, cell):
    assert read(saved(one_column(cell)))["x"] == [datetime(2024, 3, 14, 15, tzinfo=UTC)]


def test_durations(saved):
    spans = read(saved(one_column("1:30:00", "1:30", "2 days 00:00:01")))["x"]
    assert spans == [timedelta(minutes=90)] * 2 + [timedelta(days=2, seconds=1)]


def test_a_word_for_missing_may_be_a_value(saved):
    path = saved(one_column("NA", "US", "null"))
    assert read(path, not_missing=("NA",))["x"] == ["NA", "US", None]


def test_a_space_that_a_value_always_has_is_part_of_it(saved):
    cells = ["WD ", "a", "a ", "b", "c", "d"]
    assert read(saved(one_column(*cells)))["x"] == ["WD ", "a", "a", "b", "c", "d"]


@pytest.mark.parametrize(
    ("cell", "value"), [("7", "7"), ("007", "007"), ("NA", "NA"), ("oslo", "Oslo")]
)
def test_a_single_row_is_read_as_in_training(saved, cell, value):
    column = Column("Post_Code", "float64", "category", ("007", "7", "NA", "Oslo"))
    assert read_for(saved(f"post code\n{cell}\n"), column) == {"Post_Code": [value]}


def test_two_values_that_differ_in_case_are_pointed_out(saved):
    with warnings.catch_warnings(record=True, action="always") as notes:
        assert read(saved(one_column("Oslo", "OSLO")))["x"] == ["Oslo", "OSLO"]
    assert "'Oslo' and 'OSLO'" in str(notes[0].message)


def test_parquet_keeps_its_types_also_when_gzipped(saved, tmp_path):
    table = {"a.b": ["1", "NA"], "n": [1, 2]}
    pq.write_table(pa.table(table), tmp_path / "t")
    packed = saved(gzip.compress((tmp_path / "t").read_bytes()), "t.gz")
    assert read(tmp_path / "t") == read(packed) == table


def test_a_gzipped_file_is_read_to_its_end(saved):
    first, second = (gzip.compress(part.encode()) for part in (CLEAN[:30], CLEAN[30:]))
    assert read(saved(first + second, "t.csv.GZ")) == TABLE
    with pytest.raises(ValueError, match="Truncated"):
        read(saved(first + second[:-12], "t.csv.gz"))


@pytest.mark.parametrize("cells", [("007", "8"), ("1.1", "1.10"), (str(2**53 + 1), "1")])
def test_declared_categories_stay_text_where_numbers_would_lose_something(saved, cells):
    assert read(saved(one_column(*cells)), categorical=["x"])["x"] == list(cells)


def test_libsvm_blocks_join_up(saved, monkeypatch):
    monkeypatch.setattr(libsvm, "BLOCK_LINES", 2)
    path = saved("1 1:2\n2\n3\n4\n5\t2:7  0:1e1\n")
    columns = {"f0": [0, 0, 0, 0, 10], "f1": [2, 0, 0, 0, 0], "f2": [0, 0, 0, 0, 7]}
    assert read(path) == {"target": [1, 2, 3, 4, 5], **columns}
    assert read_for(path, Column("f1", "float64")) == {"f1": columns["f1"]}


def test_libsvm_has_remarks_queries_and_rows_without_entries(saved):
    path = saved("+1 qid:3 2:0.5 # a remark\n\n-1\n0 0:4\n")
    assert read(path) == {"target": [1, -1, 0], "f0": [0, 0, 4], "f1": [0] * 3, "f2": [0.5, 0, 0]}
    assert read_for(path, Column("f5", "float64")) == {"f5": [0, 0, 0]}


@pytest.mark.parametrize("word", ["1:5", "-1:5", "1000000:5", "3", "3:x"])
def test_libsvm_names_a_bad_entry(saved, word):
    with pytest.raises(ValueError, match=f"line 2 holds '{word}'"):
        read(saved(f"1 1:2\n0 1:0 {word}\n"))
