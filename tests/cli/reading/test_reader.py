import csv
from datetime import datetime
from pathlib import Path

import pytest

from online_mom.cli.cells import Options, ReadError
from online_mom.cli.reading import Reader

CALLS = Path(__file__).parents[4] / "shared/data/bank_calls.csv"


def test_every_row_is_accounted_for(read):
    rows = "k,x,y\na,1,1\nb,oops,1\na,oops,1\na,,1\na,1,oops\nb,1,oops\na,1,0\na\n"
    got = read(rows, where=["k==a", "y>0"], skip_bad=True)
    assert (got.x, got.lines) == ([1, None], [2, 5])
    assert (got.tally.read, got.tally.filtered, got.tally.bad, got.tally.kept) == (8, 3, 3, 2)


def test_a_row_can_be_rejected_later(tmp_path):
    (path := tmp_path / "a.csv").write_text("x\n1\n\n-2\n")
    strict = Reader([path], numbers=["x"])
    with pytest.raises(ReadError, match=r"a\.csv, line 4: negative"):
        strict.reject(*strict, 1, "negative")
    lenient = Reader([path], numbers=["x"], options=Options(skip_bad=True))
    lenient.reject(*lenient, 1, "negative")
    assert (lenient.tally.bad, lenient.tally.kept) == (1, 1)


def test_each_file_has_its_own_conventions(tmp_path):
    paths = [tmp_path / "a.csv", tmp_path / "b.csv"]
    sizes = [paths[0].write_bytes(b"x,y\n1.5,0\n"), paths[1].write_bytes(b"Y;X\n0;2,5\n")]
    reports = []
    reader = Reader(paths, numbers=["x"], progress=lambda *report: reports.append(report))
    assert [chunk.numbers["x"].tolist() for chunk in reader] == [[1.5], [2.5]]
    assert (reports[0], reports[-1]) == ((sizes[0], sum(sizes)), (sum(sizes), sum(sizes)))


def test_a_later_date_settles_the_order(read):
    got = read("t\n03/04/26\n13/04/26\n", [], times=["t"])
    assert got.t == [datetime(2026, 4, 3), datetime(2026, 4, 13)]


def test_elapsed_seconds_are_not_spreadsheet_dates(read):
    assert read("t\n45000\n90000\n", [], times=["t"]).t == [45000, 90000]


def test_times_with_and_without_a_zone_do_not_mix(tmp_path):
    paths = [tmp_path / "a.csv", tmp_path / "b.csv"]
    paths[0].write_text("t\n2026-04-13 07:00Z\n")
    paths[1].write_text("t\n2026-04-13 07:00\n")
    with pytest.raises(ReadError, match=r"b\.csv, line 2, column 't'.* no zone"):
        list(Reader(paths, times=["t"]))


@pytest.mark.skipif(not CALLS.exists(), reason="the call log is not here")
def test_served_calls():
    with CALLS.open() as file:
        answered = [float(c["handle"]) for c in csv.DictReader(file) if c["outcome"] == "AGENT"]
    reader = Reader([CALLS], numbers=["handle"], where=["outcome==AGENT", "handle>0"])
    assert [x for chunk in reader for x in chunk.numbers["handle"]] == [
        x for x in answered if x > 0
    ]
    assert (reader.tally.read, reader.tally.kept) == (33_344, 27_077)
