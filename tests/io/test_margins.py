"""Second rows of a header, totals and notes, and the data that only looks like them."""

import pytest

from clearwood.errors import ClearwoodError
from clearwood.table.column import Column, Kind

ROWS = [("a", 1, 10), ("b", 2, 20), ("a", 3, 30), ("b", 4, 40)]
BODY = "".join(",".join(map(str, row)) + "\n" for row in ROWS)
CLEAN = "g,x,y\n" + BODY
MODEL = [Column("g", Kind.CATEGORY, ("a", "b")), Column("x", Kind.NUMBER)]


@pytest.mark.parametrize("expected", [[], MODEL])
@pytest.mark.parametrize(
    "header",
    [
        ",Size,\ng,x,y",
        "Who,Size,\ng,x,y",
        "Who,Size,Size\ng,x,y",
        "g,Size,\n,x,y",
        "g,x,y\n,cm,kg",
        "g,x,y\n,cm,",
        "g,x,y\nname,cm,cm",
        "g,x,y\n,-,-",
    ],
)
def test_a_header_of_two_rows(read, notices, header, expected):
    table = read(f"{header}\n{BODY}", expected=expected)
    assert (table.columns, table.rows()) == (["g", "x", "y"], ROWS)
    assert ["line 2" in each for each in notices] == [True]


@pytest.mark.parametrize(
    ("header", "names"),
    [
        ("g,Old,,New,\n,x,y,x,y", "g|Old x|Old y|New x|New y"),
        (",Old,,New,\ng,x,y,x,y", "g|Old x|Old y|New x|New y"),
        ("g,Sales,,Cost,\n,2023,2024,2023,2024", "g|Sales 2023|Sales 2024|Cost 2023|Cost 2024"),
    ],
)
def test_names_that_need_their_band(read, header, names):
    table = read(f"{header}\na,1,2,3,4\nb,5,6,7,8\n")
    assert (table.columns, table.height) == (names.split("|"), 2)


@pytest.mark.parametrize(("first", "value"), [(",<5,<1", "<5"), ("c,12 kg,5 cm", "12 kg")])
def test_measurements_in_the_first_row_are_no_units(read, first, value):
    assert read(f"g,x,y\n{first}\n" + BODY * 2)["x"][0] == value


def test_one_year_below_an_unnamed_column_is_data(read):
    assert read("g,,y\nc,1999,\n" + BODY).rows() == [("c", 1999, None), *ROWS]


def test_a_band_above_words_alone(read):
    table = read("Who,Look,\ng,x,y\n" + "a,red,big\nb,blue,small\n" * 3)
    assert (table.columns, table.height) == (["g", "x", "y"], 6)


@pytest.mark.parametrize(
    "text",
    [
        ",x\nr0,oops\n" + "".join(f"r{at},{at}.5\n" for at in range(1, 9)),
        "g,x,y\na,oops,oops\n" + BODY * 2,
        "g,x,y\nc,oops,5\n" + BODY * 2,
        "g,x,y\nr0,oops,oops\n" + "".join(f"r{at},{at}.5,{at}\n" for at in range(1, 9)),
    ],
)
def test_a_stray_word_in_the_first_row_is_no_header(read, text):
    with pytest.raises(ClearwoodError, match=r"line 2.*'oops'"):
        read(text)


@pytest.mark.parametrize("expected", [[], MODEL])
@pytest.mark.parametrize(
    "footer",
    [
        "Total,10,100",
        "Total,10,100\nAverage,2.5,25\n,,\nSource: the bank,,",
        "Average,2.5,25\nTotal,10,",
        "Mean,2.5,",
        "Mean,3,25",
        "Min,1,10\nMax,4,40",
        "Total,10,25",
        "\nSource: the bank\nPrinted:,2024-01-31",
        ",10,100",
        "Toplam,10,100\n\nSource: the bank",
    ],
)
def test_a_footer_is_left_out(read, notices, footer, expected):
    assert read(CLEAN + footer, expected=expected).rows() == ROWS
    assert ["totals or notes" in each for each in notices] == [True]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN + "Total Recall,5,50",
        CLEAN + "Average,5,50",
        CLEAN + "Max,3,",
        CLEAN + ",10,99",
        CLEAN + "New York,,",
        (CLEAN + "New York,,").replace("\n", "\n\n"),
        "g,x\n" + "".join(f"r{at},{2**at}\n" for at in range(40)),
        "g,x\na,1\nb,2\nc,3\nd,6",
    ],
)
def test_a_last_row_of_data_is_kept(read, notices, text):
    assert read(text).height == len([line for line in text.split("\n") if line]) - 1
    assert notices == []


def test_a_firm_called_total_and_a_person_called_max(read, notices):
    assert read(CLEAN + "Total,3,25").rows() == [*ROWS, ("Total", 3, 25)]
    assert "kept as data" in notices.pop()
    assert read(CLEAN + "Max,3,25\nTotal,13,125").rows() == [*ROWS, ("Max", 3, 25)]


def test_total_as_a_category(read, notices):
    assert read("g,x,y\nTotal,10,100\n" + BODY).height == 5
    assert "line 2 starts with 'Total'" in notices.pop()
    expected = [Column("g", Kind.CATEGORY, ("a", "b", "Total"))]
    assert (read(CLEAN + "Total,10,100", expected=expected).height, notices) == (5, [])


@pytest.mark.parametrize("label", ["Subtotal", "b Total"])
def test_subtotals_are_refused(read, label):
    with pytest.raises(ClearwoodError, match="line 6 looks like a subtotal"):
        read(f"{CLEAN}{label},10,100\n{BODY}{label},10,100\nGrand Total,20,200\n")
