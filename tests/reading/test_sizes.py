"""Large and damaged files: memory follows the file, and a block's edge changes nothing."""

import gzip
import io
import tracemalloc
import zipfile
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from quiesce import InputError
from quiesce.reading import Dialect, grid, numbers, read_problem, read_problems, read_table, source


@pytest.fixture
def peak():
    tracemalloc.start()
    yield lambda: tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()


@pytest.mark.parametrize("separator", ["\n", ",", " "])
def test_a_long_list_takes_under_ten_times_its_size(saved, peak, separator):
    path = saved(f"12.25{separator}" * 400_000 + "7")
    values = read_table(path).values
    assert peak() < 10 * path.stat().st_size
    assert values.size == 400_001 and values.sum() == 12.25 * 400_000 + 7


def test_unpacking_past_the_limit_is_refused_before_the_allocation(tmp_path, peak):
    (tmp_path / "a.gz").write_bytes(gzip.compress(b"1\n" * (1 << 19)) * 257)
    with pytest.raises(InputError, match="limit of 256 MiB"):
        read_table(tmp_path / "a.gz")
    assert peak() < 16 << 20


def test_an_archive_past_the_limit_is_refused(tmp_path, monkeypatch):
    np.savez_compressed(tmp_path / "a.npz", np.zeros(1 << 18))
    monkeypatch.setattr(source, "MAX_BYTES", 1 << 20)
    with pytest.raises(InputError, match="larger than the limit"):
        read_table(tmp_path / "a.npz")


@pytest.mark.parametrize("kind", ["gz", "npz", "xlsx"])
def test_a_file_cut_short_is_refused(tmp_path, kind):
    file = io.BytesIO(gzip.compress(b"1,2\n" * 999) if kind == "gz" else b"")
    if kind == "npz":
        np.savez(file, np.eye(9))
    if kind == "xlsx":
        with zipfile.ZipFile(file, "w") as archive:
            archive.writestr("xl/workbook.xml", "<")
    (tmp_path / "a").write_bytes(file.getvalue()[:-9])
    with pytest.raises(InputError):
        read_table(tmp_path / "a")


def test_types_and_lines_carry_across_blocks(saved):
    top = "n\n" + "5\n\n" * grid.BLOCK
    assert read_table(saved(f"{top}{2**64 - 1}\n")).values[-1, 0] == 2**64 - 1
    assert int(read_table(saved(f"{2**62 + 1}\n{top[2:]}0.5\n")).values[0, 0]) == 2**62 + 1
    with pytest.raises(InputError, match=f":{2 * grid.BLOCK + 2}: column 1 is 'x'"):
        read_table(saved(f"{top}x\n"))
    with pytest.raises(InputError, match=":201: column 1 is empty above"):
        read_table(saved(",1.5\n" * 200 + "2,3\n"))


def test_a_quoted_name_may_span_blocks(saved):
    lines = (f'n{n},"a\nb\nc\nd"\n' for n in range(20_000))
    assert len(read_problem(saved("from,to\n" + "".join(lines))).nodes) == 20_001


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_pieces_of_plain_rows_keep_their_lines_and_comments(saved, end):
    half = "".join(f"n{n},1/2/2031,{n}{end}" for n in range(20_000))
    text, third = f"a,b,c{end}{half}% some, more, words{end}{half}", Dialect(columns=["c"])
    assert read_table(saved(text), third).values.ravel().tolist() == [*range(20_000)] * 2
    with pytest.raises(InputError, match=":40003: column 3 is 'x'"):
        read_table(saved(f"{text}n,1/2/2031,x{end}"), third)


PIECES = [*'0123,,;\t  \n\n\n"#%.-eap', "1 2 3\n", "source", "target", "p edge 3 1\n", "{}", "nan"]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=20))
def test_any_text_is_read_or_refused(tmp_path_factory, pieces):
    path = tmp_path_factory.getbasetemp() / "any.txt"
    path.write_text("".join(pieces))
    for read in read_table, partial(read_table, missing=True), read_problems:
        try:
            assert len(read(path))
        except InputError as error:
            assert str(error).startswith(str(path))


def test_a_comment_sends_only_its_own_piece_the_slow_way(saved, monkeypatch):
    converted, convert = [], numbers.Numbers.convert

    def counted(self, lines, cells):
        converted.extend(lines)
        return convert(self, lines, cells)

    monkeypatch.setattr(numbers.Numbers, "convert", counted)
    half = "# a note\n" + "".join(f"{n} 5\n" for n in range(100_000, 200_000))
    assert read_table(saved(half * 2)).values[:, 0].tolist() == [*range(100_000, 200_000)] * 2
    assert 0 < len(converted) < 3 * grid.BLOCK / len("100000 5\n")
