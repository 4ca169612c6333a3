"""Random tables, as the csv module writes them, come back as the cells that were written."""

import csv
import io
import random

import pytest

from quiesce import InputError
from quiesce.learning.filling import TypedTable
from quiesce.reading import Dialect, read_table

TEXTS = [
    ["#1005", "A1006", "#77"],
    ["#ff00aa", "#fun", "# note here", "plain"],
    ["% fat", "//host/a", "50%"],
    ["Ann Lee", "Lee, Cy", 'O"Neil', "a;b", "x|y"],
    ["Week 1", "Week 2"],
    ["2031-05-06 10:00", "06.05.2031"],
    ["a\n# b\n1,2", "ok", "x\n\ny"],
    ["12 #1", "12 # 2", "# 3"],
    ["+44 20 7946 0001", "020 7946 0002"],
    ["it was good, and cheap", "bad; very bad"],
    ["NA", "US", "None"],
]
NAMES = ["x", "# of rooms", "2031 price", "% off", "Unit price", "Size (m, net)", "No.", "1st"]


def random_table(seed, gaps):
    """The header, the rows, the text, and the place of a column of numbers."""
    rng = random.Random(seed)
    columns = [rng.choices(texts, k=12) for texts in rng.sample(TEXTS, rng.randint(1, 2))]
    columns += [[f"{rng.uniform(-9, 99):.{places}f}" for _ in range(12)] for places in (0, 2)]
    numbers = columns[-1]
    for row in rng.sample([0, 1, 5, 11], 2 * gaps):
        rng.choice(columns)[row] = rng.choice(["", "NA"])
    rng.shuffle(columns)
    header, rows = rng.sample(NAMES, len(columns)), [*map(list, zip(*columns, strict=True))]
    text = io.StringIO()
    csv.writer(text, delimiter=rng.choice(",;\t")).writerows([header, *rows])
    return header, rows, text.getvalue(), columns.index(numbers)


def test_every_cell_of_a_table_with_gaps_is_kept(saved):
    for seed in range(300):
        header, rows, text, _ = random_table(seed, gaps=True)
        table = TypedTable(saved(text), Dialect(), None)
        assert (table.header, table.cells.tolist()) == (header, rows), text


def test_a_column_of_numbers_is_found_among_any_text(saved):
    for seed in range(300):
        _, rows, text, place = random_table(seed, gaps=False)
        values = read_table(saved(text), Dialect(columns=[str(place + 1)])).values
        assert values.ravel().tolist() == [float(row[place]) for row in rows], text


@pytest.mark.parametrize("header", ["Country,Code,2030,2031", "2030,Country,Code,2031"])
def test_years_among_names_are_never_read_as_data(saved, header):
    cells = {"Country": ("Chad", "Peru"), "Code": ("TCD", "PER"), "2030": ("1.5", "7")}
    rows = zip(*(cells.get(name, ("2.5", "9")) for name in header.split(",")), strict=True)
    path = saved("\n".join([header, *map(",".join, rows)]))
    with pytest.raises(InputError, match="2030, 2031 could be names"):
        read_table(path, Dialect(columns=["4"]))
    assert read_table(path, Dialect(header=True, columns=["2031"])).values.tolist() == [[2.5], [9]]


SPLIT_TWO_WAYS = {
    "23,1 2 3\n27,0 0 7\n": ", or space",
    "0 0 7,44\n4 5 6,98\n": ", or space",
    "x,2031 price\n62,1 2\n86,3 4\n": ", or space",
    "1 2 3\t54\n4 5 6\t-3\n": "tab or space",
    "53,4|5|6\n65,1|2|3\n": r", or '\|'",
    "7;US;1|2|3\n8;NA;4|5|6\n": r"'\|'",
    "# of rooms;1st\n4|5|6;-0\n1|2|3;\n": "';' or",
    "% off,y\n40,1;2\n48,3;4\n": ", or ';'",
}


@pytest.mark.parametrize(("text", "options"), SPLIT_TWO_WAYS.items())
def test_rows_that_split_in_two_ways_are_refused_where_cells_may_be_text(saved, text, options):
    with pytest.raises(InputError, match=f"could be split at .*{options}"):
        TypedTable(saved(text), Dialect(), None)
    with pytest.raises(InputError, match=f"could be split at .*{options}"):
        read_table(saved(text), Dialect(columns=["1"]))


@pytest.mark.parametrize("text", ["1,5;2\n3,5;4\n", "1,5\t2\n3,5\t4\n", "1.5 2\n3.5 4\n"])
def test_plain_numbers_raise_no_doubt_where_cells_may_be_text(saved, text):
    assert read_table(saved(text), Dialect(columns=["1"])).values.tolist() == [[1.5], [3.5]]


def test_cells_that_look_like_rows_are_read_right_or_refused(saved):
    texts = [["0 0 7", "1 2 3"], ["1 2", "10 20"], ["1.5 2.5", "3 4"], ["1|2", "3|4"], ["a b", "c"]]
    refused = 0
    for seed in range(300):
        rng = random.Random(seed)
        columns = [rng.choices(some, k=5) for some in rng.sample(texts, rng.randint(1, 2))]
        columns.append([f"{rng.uniform(-9, 99):.{seed % 2}f}" for _ in range(5)])
        rng.shuffle(columns)
        header, rows = rng.sample(NAMES, len(columns)), [*map(list, zip(*columns, strict=True))]
        header, text = rng.choice([header, None]), io.StringIO()
        top = [header, *[[]] * rng.randint(0, 1)] if header else []
        csv.writer(text, delimiter=rng.choice(",;\t")).writerows(top + rows)
        try:
            table = TypedTable(saved(text.getvalue()), Dialect(), None)
        except InputError as error:
            assert "pass --delimiter" in str(error)
            refused += 1
        else:
            assert (table.header, table.cells.tolist()) == (header, rows), text.getvalue()
    assert refused < 100


@pytest.mark.parametrize("between", ["\n", ",\n", "\n,\n\n"])
@pytest.mark.parametrize("first", ["# of rooms", "% off"])
def test_a_marked_header_is_found_above_empty_rows(saved, first, between):
    path = saved(f"{first},price\n{between}3,1.5\n4,2.5\n")
    assert TypedTable(path, Dialect(), None).header == [first, "price"]
    assert read_table(path, Dialect(columns=["price"])).values.tolist() == [[1.5], [2.5]]


def test_a_number_among_the_names_does_not_choose_the_delimiter(saved):
    table = read_table(saved("2031 price\t# of rooms\n87\t1.5\n95\t2.5\n"))
    assert table.header == ["2031 price", "of rooms"]


def test_a_number_above_gaps_is_not_taken_for_a_name(saved):
    with pytest.raises(InputError, match="93 could be a name or data"):
        TypedTable(saved("93,67\nNA,\n"), Dialect(), None)


def test_a_year_beside_the_name_of_other_numbers_is_a_name(saved):
    assert read_table(saved("rank,2031\n1,5.5\n2,4\n")).header == ["rank", "2031"]


def test_order_numbers_that_are_mostly_plain_do_not_hide_the_header(saved):
    table = TypedTable(saved("order,x\n#70,1.5\n71,\nA72,3\n73,4\n74,5\n75,6\n"), Dialect(), None)
    assert table.header == ["order", "x"] and len(table.cells) == 6
