"""Tables as people save them give the clean result, or a message that names the cause and the place."""

import csv
import gzip
import io
import random

import duckdb
import pytest
import xlsxwriter

import umbel
from umbel.datasets.tabular.formats import read_table
from umbel.datasets.tabular.table import database
from umbel.errors import DataError

ROWS = [
    ["id", "label", "split", "age", "income", "city"],
    ["007", "Red wine", "train", "34", "52000.5", "Zürich"],
    ["7", "White", "test", "51", "1250.25", "Lyon; France"],
    ["NA", "Red wine", "val", "", "-31000.75", 'New York, "NY"'],
    ["a 4", "", "", "45", "87000", "Lyon; France"],
]
EDGES = "source,target\n007,7\nNA,a 4\n7,NA\n"


def saved(rows=ROWS, end="\n", **dialect):
    text = io.StringIO()
    csv.writer(text, lineterminator=end, **dialect).writerows(rows)
    return text.getvalue()


def with_incomes(*incomes):
    return [ROWS[0], *([*row[:4], income, row[5]] for row, income in zip(ROWS[1:], incomes, strict=True))]


@pytest.fixture
def clean(folder, contents):
    return contents(umbel.load(folder(nodes_csv=saved(), edges_csv=EDGES)))


def test_the_clean_table(clean):
    assert clean["ids"] == ["007", "7", "NA", "a 4"]
    assert clean["labels"] == ["Red wine", "White", "Red wine", None]
    assert clean["split"] == [1, 3, 2, 0]
    assert [edge for edge in clean["edges"] if edge[0] < edge[1]] == [
        ("007", "7"),
        ("7", "NA"),
        ("NA", "a 4"),
    ]
    assert clean["space"].columns == (("age", "numbers"), ("city", "text"), ("income", "numbers"))


VARIANTS = {
    "semicolons": saved(delimiter=";"),
    "tabs": saved(delimiter="\t"),
    "pipes": saved(delimiter="|"),
    "all quoted": saved(quoting=csv.QUOTE_ALL),
    "BOM and CRLF": "\ufeff" + saved(end="\r\n"),
    "CR": saved(end="\r"),
    "mixed line ends": saved().replace("\n", "\r\n", 2),
    "no last line end": saved().rstrip(),
    "blank rows": "\n" + saved().replace("\n7,", "\n\n  \n,,,,,\n7,") + ",,,,,\n\n",
    "title rows": 'Customers, "2024"\nID,4711\n\n' + saved(),
    "padded title rows": "Source,CRM,,,,\n,,,,,\n" + saved(),
    "comments": "# exported today\n" + saved(),
    "sep line": "sep=;\n" + saved(delimiter=";"),
    "header case": saved([[f" {name.upper()} " for name in ROWS[0]], *ROWS[1:]]),
    "spaces around cells": saved([[f" {cell} " for cell in row] for row in ROWS]),
    "column order": saved([row[::-1] for row in ROWS]),
    "trailing separator": saved([[*row, ""] for row in ROWS]),
    "pandas index": saved([[number or "", *row] for number, row in enumerate(ROWS)]),
    "decomposed accents": saved().replace("ü", "u\u0308"),
    "NA for empty": saved().replace("val,,", "val,N/A,"),
    "decimal commas": saved(with_incomes("52000,5", "1250,25", "-31000,75", "87000"), delimiter=";"),
    "thousands points": saved(with_incomes("52.000,5", "1.250,25", "-31.000,75", "87.000"), delimiter=";"),
    "thousands commas": saved(with_incomes("52,000.5", "1,250.25", "-31,000.75", "87,000")),
    "thousands spaces": saved(with_incomes("52\u00a0000,5", "1 250,25", "−31\u202f000,75", "87 000")),
    "money": saved(with_incomes("$52,000.50", "1250.25 €", "(31,000.75)", "8.7e4")),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_variant_gives_the_clean_result(variant, folder, contents, clean):
    assert contents(umbel.load(folder(nodes_csv=VARIANTS[variant], edges_csv=EDGES))) == clean


def test_gzip_and_upper_case_names(folder, contents, clean):
    files = {"Nodes.TSV.GZ": saved(delimiter="\t"), "edges.csv.gz": EDGES}
    site = folder({name: gzip.compress(text.encode()) for name, text in files.items()})
    assert contents(umbel.load(site)) == clean


def test_parquet(folder, contents, clean):
    site = folder(a_csv=saved(), edges_csv=EDGES)
    duckdb.read_csv(str(site / "a.csv")).write_parquet(str(site / "nodes.parquet"))
    assert contents(umbel.load(site)) == clean


def test_a_workbook_with_both_sheets(tmp_path, contents, clean):
    with xlsxwriter.Workbook(tmp_path / "graph.xlsx") as book:
        edges, nodes = book.add_worksheet("Edges"), book.add_worksheet("Nodes")
        nodes.write("B1", "Our customers")
        for number, row in enumerate(ROWS):
            cells = [float(cell) if number and cell and 3 <= i <= 4 else cell for i, cell in enumerate(row)]
            nodes.write_row(number + 2, 1, [7 if cell == "7" else cell for cell in cells])
        for number, line in enumerate(EDGES.splitlines()):
            edges.write_row(number, 0, line.split(","))
    assert contents(umbel.load(tmp_path / "graph.xlsx")) == contents(umbel.load(tmp_path)) == clean


def test_paths_and_headings_stay_text(tmp_path):
    site = tmp_path / "o'brien [1] site=x*"
    site.mkdir()
    (site / "nodes.csv").write_text('id,"x""); DROP TABLE t0; --"\na,1\n')
    assert umbel.load(site).space.columns == (('x"); drop table t0; --', "numbers"),)


FAULTS = {
    "repeated id": (saved() + "\n7,,,1,1,x\n", r"nodes.csv, line 7: the id '7' is already on line 3"),
    "no id": (saved() + ",a,,1,1,x\n", "line 6: this row has no id"),
    "word among numbers": (saved().replace("1250.25", "ca. 12"), r"line 3: .*'income'.*'ca. 12'.*--text"),
    "infinity": (saved().replace("1250.25", "inf"), "line 3: .*'income'"),
    "too large": (saved().replace("1250.25", "1e60"), "line 3: .*'income'"),
    "both decimal marks": (saved(with_incomes("1.5", "2,5", "3.5", "4.5")), "line 3: .*'2,5'"),
    "doubtful comma": (saved(with_incomes("1", "1,250", "3", "4")), "line 3: .* 1250 or 1.25.*--decimal"),
    "doubtful point": (saved(with_incomes("1", "1.250", "3", "4"), delimiter=";"), "line 3: .*--decimal"),
    "after a cell of two lines": ('id,text,split\na,"x\ny",\nb,z,tset\n', "line 4: the split is 'tset'"),
    "short row": (saved() + "x,y\n", "line 6: this row has 2 cells"),
    "long row": (saved().replace("Zürich", "Zürich,CH"), "line 2: this row has 7 cells"),
    "open quote": (saved() + 'x,,,1,1,"Par\n', "line 6: .*quote"),
    "huge row": (saved() + "x,,,1,1," + "é" * 2_100_000 + "\n", "line 6: .*2,000,000 characters"),
    "totals": (saved() + "Total,,,130,109250,\n", "line 6: .*totals"),
    "same heading twice": ("id,age,Age\n1,2,3\n", "two columns named 'age'"),
    "no id column": ("age,city\n1,x\n", "--id.*age, city"),
    "no site": ("id,site\n1,x\n2,\n", "line 3: this node has no site"),
    "Windows-1252": (saved().encode("cp1252"), "not UTF-8.*CSV UTF-8"),
    "late Windows-1252": (
        b"id,a\n" + b"".join(b"%d,x\n" % i for i in range(9000)) + b"y,\xe9\n",
        "not UTF-8",
    ),
    "UTF-16": (saved().encode("utf-16"), "not UTF-8"),
    "header only": ("id,age\n", "has no nodes"),
    "empty": ("", "is empty"),
    "too wide": ("id," + ",".join(f"c{i}" for i in range(20_000)) + "\n", "limit is 20,000"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_named_with_its_place(fault, folder):
    content, message = FAULTS[fault]
    with pytest.raises(DataError, match=message):
        umbel.load(folder(nodes_csv=content))


@pytest.mark.parametrize("name", ["edges.csv.gz", "edges.parquet", "edges.xlsx", "edges.graphml"])
def test_a_truncated_file_is_refused(name, folder):
    edges = "source,target\n" + "".join(f"{i},{i * i % 99_991}\n" for i in range(50_000))
    with pytest.raises(DataError, match="not a whole"):
        umbel.load(folder({name: gzip.compress(edges.encode())[:-20_000]}))


@pytest.mark.parametrize(("mark", "value"), [("point", "1250"), ("comma", "1.25")])
def test_the_decimal_option_settles_doubt(mark, value, folder, contents):
    doubtful = umbel.load(folder(nodes_csv='id,x\na,"1,250"\n'), decimal=mark)
    assert contents(doubtful) == contents(umbel.load(folder(nodes_csv=f"id,x\na,{value}\n")))


def test_dates_flags_and_percentages_are_numbers(folder, contents):
    dates = ["2024-01-31", "31/01/2024", "1/31/2024 00:00", "31.01.2024", "31 Jan 2024", '"January 31, 2024"']
    spelt = "id,a,b,c\n" + "".join(f"{i},{date},TRUE,45%\n" for i, date in enumerate(dates))
    plain = "id,a,b,c\n" + "".join(f"{i},2024-01-31,1,0.45\n" for i in range(len(dates)))
    assert contents(umbel.load(folder(nodes_csv=spelt))) == contents(umbel.load(folder(nodes_csv=plain)))


@pytest.mark.parametrize("seed", range(20))
def test_any_cells_come_back_as_they_were_written(seed, folder):
    rng = random.Random(seed)
    pieces = ["a", "é", "7", ",", ";", "\t", '"', "\n", "#", "\\", "'", "x y", "NULL"]
    rows = [[f"n{i}", *("".join(rng.choices(pieces, k=rng.randrange(4))) for _ in "ab")] for i in range(30)]
    text = saved([["id", "a", "b"], *rows], rng.choice(["\n", "\r\n"]), delimiter=rng.choice(",;\t|"))
    path = folder(t_csv=rng.choice(["", "\n\n", "# note\n", "A title\n"]) + text) / "t.csv"
    with database() as db:
        table = read_table(db, path)
        cells = [f"coalesce({identifier}, '')" for identifier in table.identifiers]
        assert [list(row) for row in zip(*table.select(*cells), strict=True)] == rows
        assert [cells for _, cells in table.records()] == rows
