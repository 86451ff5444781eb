import csv
import gzip
import io

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from online_mom.cli.cells import Ambiguous, ReadError
from online_mom.cli.reading import text
from online_mom.cli.reading.encoding import OPENING

CLEAN = "k,x\n007,1234.5\nZürich,\nNA,2\n"
SAVED = {
    "clean": CLEAN,
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "tabs": CLEAN.replace(",", "\t"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "german": "sep=;\nK ; X\n007;1.234,5\nZürich;n/a\nNA;2\n",
    "thousands": 'k, x\n007, "1,234.5"\nZu\u0308rich, NA\nNA, 2\n',
    "titles": f"x\nExported,today\n\n{CLEAN}",
    "blank rows": "k,x\n\n007,1234.5\n,\nZürich,\nNA,2\n\n",
    "line of spaces": CLEAN + "  \n",
    "closing delimiter": "k,x\n007,1234.5,\nZürich,,\nNA,2,\n",
    "wrapped header": '"a\nb",k,x\n,007,1234.5\n,Zürich,\n,NA,2\n',
} | {name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-be", "cp1252")}


@pytest.mark.parametrize("how", SAVED)
def test_same_result_however_it_was_saved(read, how):
    got = read(SAVED[how], keys=["k"])
    assert (got.k, got.x, got.tally.read) == (["007", "Zürich", "NA"], [1234.5, None, 2], 3)


def test_a_late_fraction_stays(read):
    assert read("x\n" + "1000000\n" * 400_000 + "1.5\n").x[-2:] == [1e6, 1.5]


def test_a_late_accent(read):
    content = "k,x\n" + "abcdefgh,1\n" * 200_000 + "é,1\n"
    assert read(content, keys=["k"]).k[-1] == "é"
    message = "line 200002 is not utf-8 text: mend it, or give the right --encoding"
    with pytest.raises(ReadError, match=message):
        read(content.encode("cp1252"))
    assert read(None, keys=["k"], encoding="cp1252").k[-1] == "é"


@pytest.mark.parametrize("code", ["\x01", "\x1b", "\x7f"])
def test_a_control_code_is_no_sign_of_a_code_page(read, code):
    rows = f"k,x\na{code},1\n" + "a,1\n" * (OPENING // 4)
    assert read(f"{rows}é,1\n", keys=["k"]).k[-1] == "é"


def test_other_cells_settle_the_decimal_mark(read):
    assert read("x;y\n1.234;2,5\n", ["x", "y"]).x == [1234]
    assert read("x\n1,234\n2,5\n").x == [1.234, 2.5]
    assert read("x\n1,5\n1.234\n2.345\n", skip_bad=True).x == [1.234, 2.345]
    with pytest.raises(Ambiguous, match=r"line 2, column 'x'.*--decimal"):
        read("x;y\n1.234;2\n", skip_bad=True)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("b,oops", "line 5, column 'x': 'oops' is not a number"),
        ("b,1,5", "line 5: expected 2 cells but found 3"),
        ("b", "line 5: expected 2 cells but found 1"),
        ('"b,1', "line 5: a quote is never closed"),
    ],
)
@pytest.mark.parametrize("after", ['"c",3\n', "c,3\n" * 40])
def test_a_bad_row_stops_or_is_counted(read, small_blocks, row, message, after):
    content = f'k,x\n"a\na",1\n\n{row}\n{after}'
    with pytest.raises(ReadError, match=f"data.csv, {message}.*--skip-bad"):
        read(content)
    got = read(content, skip_bad=True)
    assert (got.x, got.tally.bad) == ([1] + [3] * after.count("\n"), 1)
    assert message in got.tally.examples[0]


def test_a_row_of_totals_is_not_an_event(read):
    with pytest.raises(ReadError, match="line 4: 'Total' starts a row of totals"):
        read("k,x\na,1\nb,2\nTotal,3\n\n")
    assert read(None, where=["k!=Total"]).x == [1, 2]
    assert read("k,x\nTotal,1\nTotal,3\n").x == [1, 3]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "the file is empty"),
        ("Report\na;b\n1;2\n", {}, "no column 'x'; there are 'a', 'b'"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], {}, "ended before"),
        (bytes(range(256)), {}, "neither text nor a known format"),
        (CLEAN, {"encoding": "rot13"}, "--encoding"),
        (CLEAN, {"delimiter": "::"}, "--delimiter"),
        (None, {}, "No such file"),
    ],
)
def test_unreadable_file(read, content, options, message):
    with pytest.raises(ReadError, match=f"data.csv: .*{message}"):
        read(content, **options)


def test_an_endless_line_is_refused(read):
    with pytest.raises(ReadError, match="line 2 is longer than 16 MB"):
        read("x\n" + "1" * (2 * text.LONGEST))


@settings(
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    st.lists(st.tuples(st.text('ab,;" \n', max_size=9), st.floats(-1e9, 1e9)), max_size=30),
    st.sampled_from(",;\t"),
    st.sampled_from(["\n", "\r\n"]),
)
def test_what_the_csv_module_writes_reads_back(read, small_blocks, rows, delimiter, ending):
    file = io.StringIO()
    csv.writer(file, delimiter=delimiter, lineterminator=ending).writerows([("k", "x"), *rows])
    got = read(file.getvalue(), keys=["k"], decimal=".")
    assert list(zip(got.k, got.x, strict=True)) == [(k.strip() or None, x) for k, x in rows]
    assert got.lines == [
        2 + at + sum(k.count("\n") for k, _ in rows[:at]) for at in range(len(rows))
    ]


@pytest.mark.parametrize("content", ["k,x", "k,x\n\n,\n"])
def test_no_rows(read, content):
    got = read(content, keys=["k"], times=["x"], where=["x>0", "k!=a"])
    assert (got.chunks, got.tally.read) == ([], 0)


@pytest.mark.parametrize("shift", range(3))
def test_the_encoding_is_judged_on_an_opening_that_cuts_a_character(read, shift):
    key = "€" * 1000
    got = read("k" + " " * shift + "\n" + f"{key}\n" * 400, [], keys=["k"])
    assert got.k == [key] * 400


def test_a_last_line_with_no_end_can_settle_the_decimal_mark(read):
    assert read("x\n1,234\n2,5").x == [1.234, 2.5]


@pytest.mark.parametrize(
    ("encoding", "keys"),
    [
        ("cp1252", ["Málaga", "A Coruña"]),
        ("cp1252", ["München", "Köln", "20 °C"]),
        ("cp1252", ["°C", "°F"]),
        ("cp1252", ["µg/m³", "m²", "£", "€"]),
        ("utf-8", ["°C", "m³"]),
        ("cp1250", ["Słupsk", "Łomża", "°C"]),
        ("cp1250", ["Łódź", "Gdańsk"]),
        ("cp1251", ["Москва", "Казань"]),
        ("cp932", ["東京", "大阪"]),
        ("cp1252", ["MÁLAGA", "CÓRDOBA", "LOGROÑO", "LEÓN", "CÁDIZ"]),
        ("cp1252", ["MALMÖ", "VÄSTERÅS", "GÖTEBORG"]),
        ("cp1250", ["PLZEŇ", "ČESKÉ BUDĚJOVICE", "MÍŠA", "PŘÍBRAM"]),
    ],
)
def test_code_pages(read, encoding, keys):
    content = "site,x\n" + "".join(f"{key},{at}.5\n" for at, key in enumerate(keys * 50))
    assert read(content.encode(encoding), keys=["site"]).site == keys * 50


@pytest.mark.parametrize("first", ["BM", "MZ", "OTTO", "RIFF", "fLaC", "~{", "coding", "{\\rtf"])
@pytest.mark.parametrize("key", ["a", "é"])
def test_a_first_word_is_no_signature(read, first, key):
    assert read(f"{first},k,x\n,{key},1\n", keys=["k"]).k == [key]


@pytest.mark.parametrize("units", [",,kWh", "-,[s],(m)", "TS,RN,Deg C\n,,Smp", "name,count,mass"])
def test_rows_of_units_are_passed_over(read, units):
    got = read(f"k,n,x\n{units}\na,1,5\n")
    assert (got.x, got.tally.read) == ([5], 1)


@pytest.mark.parametrize("row", ["a,,oops", "a,ERR,ERR", "a,1,kW"])
def test_a_bad_first_row_is_not_taken_for_units(read, row):
    with pytest.raises(ReadError, match="line 2, column 'x'"):
        read(f"k,n,x\n{row}\na,1,5\n")


def test_a_stray_quote_in_a_column_not_in_use_swallows_nothing(read):
    got = read('x,note\n1,"a\n2,b\n3,"c\n4,d\n', skip_bad=True)
    assert (got.x, got.tally.bad) == ([2, 4], 2)
    assert read('x,note\n1,5" pipe\n2,"a" b\n').x == [1, 2]


def test_columns_by_position(read):
    with pytest.raises(Ambiguous, match="'#1' or '#3'"):
        read("x,k,x\n1,a,2\n")
    assert vars(read(None, ["#3"]))["#3"] == [2]


def test_answers_are_numbers_only_in_a_column_of_answers(read):
    assert read("x,y\nYes,5\nn,7\nOFF,8\n1,9\n", ["x", "y"]).x == [1, 0, 0, 1]
    with pytest.raises(ReadError, match="'T' is not a number"):
        read("x\n0\nT\n0.3\n")


def test_codes_for_no_value(read):
    rows = "t;x\n2026-01-01;-999,0\n0000-00-00;err\n1900-01-01;Unknown\n2026-01-01;2,5\n"
    got = read(rows, times=["t"], missing=("-999", "ERR", "0000-00-00", "1900-01-01"))
    assert (got.x, [bool(t) for t in got.t]) == ([None, None, None, 2.5], [1, 0, 0, 1])
    assert read("x\n-999.00\n1\n", missing=("-999",)).x == [None, 1]


@settings(
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(st.lists(st.text('a1,," ', max_size=6), max_size=40))
def test_no_line_of_a_mangled_file_goes_unaccounted(read, small_blocks, lines):
    """Every digit is in a row that is kept, unless a row is counted as bad."""
    got = read("\n".join(["k,j", *lines]), [], keys=["k", "j"], skip_bad=True, delimiter=",")
    kept = "".join(filter(None, got.k + got.j))
    assert got.tally.read == len(got.lines) + got.tally.bad
    assert got.tally.bad or kept.count("1") == "".join(lines).count("1")


@pytest.mark.parametrize("key", ["é", "€", "Москва"])
def test_a_first_accent_that_the_opening_cuts(read, key):
    rows = "k,x\n" + "a,1\n" * (OPENING // 4 - 2) + ",1\n"
    assert len(rows) == OPENING - 1
    assert read(f"{rows}{key},5\n", keys=["k"]).k[-1] == key


@pytest.mark.parametrize("part", ['"k","x"\r\n"a",1\r\n', '{"k": "a", "x": 1}\r\n'])
def test_joined_files_with_a_byte_order_mark_each(read, part):
    got = read(part.encode("utf-8-sig") * 2, keys=["k"])
    assert (got.k, got.x) == (["a", "a"], [1, 1])


@pytest.mark.parametrize("row", ["2024,{},{}", "{1},{0},2024-01-31"])
def test_a_total_after_figures(read, row):
    rows = [row.format(*cells) for cells in (("k", "x"), ("a", 10), ("b", 20), ("Total", 30))]
    with pytest.raises(ReadError, match="line 4: 'Total' starts a row of totals"):
        read("\n".join(rows))


@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("key", ["Zürich", "東京"])
def test_a_damaged_byte_does_not_change_the_encoding(read, mark, key):
    rows = f"{key},1\nBern,2\n".encode() * 2500
    with pytest.raises(ReadError, match="line 5002 is not utf-8"):
        read(f"{mark}k,x\n".encode() + rows + b"Bern\xe9,3\n" + rows, keys=["k"])


@pytest.mark.parametrize("counts", [(5, 5000), (5000, 5)])
def test_joined_files_in_two_encodings(read, counts):
    first, second = ("k,x\n" + "Zürich,1\n" * count for count in counts)
    with pytest.raises(ReadError, match=f"line {counts[0] + 3} is not utf-8"):
        read(first.encode() + second.encode("cp1252"), keys=["k"])


@pytest.mark.parametrize(("encoding", "key"), [("cp1252", "Zürich"), ("cp1251", "Казань")])
def test_utf8_that_is_joined_on_after_the_opening(read, encoding, key):
    count = OPENING // 2
    first = f"k,x\n{key},1\n" + "a,1\n" * count
    with pytest.raises(ReadError, match=f"line {count + 3} is not Windows-125"):
        read(first.encode(encoding) + f"{key},1\n".encode(), keys=["k"])
    assert read(None, encoding=encoding).tally.read == count + 2


@pytest.mark.parametrize("utf8_first", [False, True])
@pytest.mark.parametrize(
    ("encoding", "key"),
    [("cp1252", "Zürich"), ("cp1251", "Казань"), ("cp932", "東京"), ("gbk", "北京市")],
)
def test_a_few_rows_of_utf8_among_many_of_a_code_page(read, encoding, key, utf8_first):
    few, many = f"{key},1\n".encode() * 2, f"{key},1\n".encode(encoding) * 500
    with pytest.raises(ReadError, match=f"line {4 if utf8_first else 2} is not utf-8"):
        read(b"k,x\n" + (few + many if utf8_first else many + few), keys=["k"])


@pytest.mark.parametrize(
    ("encoding", "keys"),
    [
        ("cp1252", ["Genève", "Bern"]),
        ("cp1252", ["TROMSØ", "BODØ", "OSLO", "ÅLESUND"]),
        ("cp1254", ["İSTANBUL", "İZMİR", "MUĞLA", "ŞIRNAK"]),
        ("cp1252", ["Ávila", "Madrid"]),
        ("cp1252", ["Thérèse Chevalley"]),
        ("cp1251", ["МОСКВА", "КАЗАНЬ", "ПЕРМЬ"]),
        ("cp1253", ["ΑΘΗΝΑ", "ΠΑΤΡΑ", "ΛΑΡΙΣΑ"]),
    ],
)
@pytest.mark.parametrize("name", ["k", "site", "ort", "agent"])
def test_a_code_page_in_doubt_is_read_right_or_asked_for(read, encoding, keys, name):
    content = f"{name},x\n" + "".join(f"{key},1\n" for key in keys)
    try:
        got = read(content.encode(encoding), keys=[name])
    except ReadError as error:
        assert "the code page is in doubt" in str(error)
        got = read(None, keys=[name], encoding=encoding)
    assert getattr(got, name) == keys


@pytest.mark.parametrize("at", range(4))
@pytest.mark.parametrize("count", [5, 4096])
@pytest.mark.parametrize(("header", "row"), [("x,k\n", "%d,é\n"), ("", '{"x": %d, "k": "é"}\n')])
def test_the_zero_bytes_of_a_power_cut(read, header, row, count, at):
    rows = [row % x for x in range(3)]
    rows.insert(at, "\0" * count)
    got = read(header + "".join(rows), keys=["k"])
    assert (got.k, got.x) == (["é"] * 3, [0, 1, 2])


def test_a_row_that_a_power_cut_joins_to_the_next(read):
    content = "k,x\nhall,1\nro" + "\0" * 64 + "hall,3\n"
    with pytest.raises(ReadError, match=r"line 3.*zero bytes"):
        read(content, keys=["k"])
    assert read(None, keys=["k"], skip_bad=True).k == ["hall"]


def test_utf8_that_is_joined_to_utf16(read):
    part = "k,x\n" + "hall,1\n" * 20
    with pytest.raises(ReadError, match=r"(?i)line 22 is not utf-16.* two encodings"):
        read(part.encode("utf-16") + part.encode(), skip_bad=True)


@pytest.mark.parametrize("closing", ['a,7,b"', 'a",7,b'])
@pytest.mark.parametrize("between", [4, 3000])
def test_two_stray_quotes_swallow_nothing(read, small_blocks, closing, between):
    rows = "a,1,b\n" * between
    content = f'k,x,note\n{rows}a,5,"b\n{rows}{closing}\n{rows}'
    with pytest.raises(ReadError, match=f"line {between + 2}: a quote"):
        read(content)
    assert read(content, skip_bad=True).x == [1] * 2 * between + [7] + [1] * between


def test_a_note_of_several_lines_is_one_cell(read):
    assert read('k,x,note\na,5,"b\nc, d, e\nf, g, h"\na,7,"1\n2\n3\n4, 5"\n').x == [5, 7]


def test_the_end_of_a_dos_file(read):
    assert read("k,x\r\na,1\r\n\x1a").x == [1]
