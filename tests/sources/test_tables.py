import gzip
import pickle
import re
from itertools import product

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from numpy.testing import assert_allclose, assert_array_equal

import multimode as mm
from multimode.sources import is_table, list_variables, read_columns

SITES, DAYS, DOSES = ["Köln", "New York", "Oslo"], ["2024-01-05", "2024-02-20"], [0.5, 10]
X = np.arange(12).reshape(3, 2, 2) * 250.25 - 1000
X[0, 1, 0] = np.nan
FRAME = pd.DataFrame(product(SITES, DAYS, DOSES), columns=["site", "day", "dose"]).assign(
    value=X.ravel()
)
TEXT = FRAME.to_csv(index=False, lineterminator="\n")
HEADER, BODY = TEXT.split("\n", 1)


def dated(style):
    return re.sub(r"(\d{4})-(\d\d)-(\d\d)", style, TEXT)


SPELLINGS = {
    "plain": TEXT,
    "semicolons and decimal commas": TEXT.replace(",", ";").replace(".", ","),
    "thousands": TEXT.replace(",", ";").replace(".", ",").replace("1752", "1.752"),
    "quoted decimal commas": FRAME.to_csv(index=False, decimal=","),
    "tabs": TEXT.replace(",", "\t"),
    "byte-order mark and CRLF": "\ufeff" + TEXT.replace("\n", "\r\n"),
    "CR": TEXT.replace("\n", "\r"),
    "title": "Doses, by site\nExported 2024,,,\n\n" + TEXT,
    "separator hint": "sep=;\n" + TEXT.replace(",", ";"),
    "remarks": "# one, two\n" + TEXT + "# the end\n",
    "a header behind #": "# " + TEXT,
    "blank rows": TEXT.replace("\nOslo", "\n\n,,,\nOslo") + " \n",
    "spaces": TEXT.replace(",", " , "),
    "trailing separators": TEXT.replace("\n", ",\n"),
    "an index": FRAME.to_csv(),
    "rows in reverse": FRAME[::-1].to_csv(index=False),
    "an absent row": FRAME.dropna().to_csv(index=False),
    "a constant column": FRAME.assign(unit="mg").to_csv(index=False),
    "day first": dated(r"\3.\2.\1"),
    "month first": dated(r"\2/\3/\1"),
    "month names": TEXT.replace(DAYS[0], "5 Jan 2024").replace(DAYS[1], "20-Feb-24"),
    "midnight": dated(r"\1-\2-\3 00:00:00"),
    "true minus": TEXT.replace(",-", ",−"),
    **{word: TEXT.replace(",\n", f",{word}\n") for word in ("NA", "n/a", "#N/A", "NULL", "-")},
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("tables")


@pytest.fixture(scope="module")
def read(folder):
    def read(text, **options):
        (folder / "x.csv").write_bytes(text.encode(options.get("encoding", "utf-8")))
        return mm.open(folder / "x.csv", **options)

    return read


def assert_is_sample(source):
    assert_array_equal(source, X)
    assert source.labels.dims == ("site", "day", "dose")
    for labels, expected in zip(source.labels.coords.values(), (SITES, DAYS, DOSES), strict=True):
        assert_array_equal(labels, np.array(expected, "M8[D]" if expected is DAYS else None))


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_table_as_people_save_it(read, spelling):
    assert_is_sample(read(SPELLINGS[spelling]))
    values = np.asarray(read(SPELLINGS[spelling], columns=["Dose", "val*"]))
    assert_array_equal(np.nansum(values * values[:, :1], 0)[1], np.nansum(X * DOSES))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (TEXT + BODY.split("\n")[0], "line 2 and line 14 both give 'value' at site=Köln"),
        (TEXT + "Total,,,5\n", "line 14, column 'site': 'Total'"),
        (TEXT.replace("-749.75", "about 3"), "line 3, column 'value': 'about 3' is not a number"),
        (re.sub(r"-(\d+\.\d+)", r"(\1)", TEXT), r"'\(1000.0\)' is not a number"),
        (re.sub(r"(\d)\n", r"\1 mg\n", TEXT), "'-1000.0 mg' is not a number"),
        (TEXT.replace("Oslo", "OSLO", 1), "'OSLO' is spelt 'Oslo' elsewhere"),
        (TEXT.replace("Oslo", "Olso", 1), "line 10, column 'site': no other row has 'Olso'"),
        (TEXT.replace("0.5", "#REF!", 1), "no other row has '#REF!'"),
        (TEXT.replace("Oslo", "", 1), "line 10, column 'site': the label is missing"),
        (TEXT.replace("Oslo", "Oslo, Norway", 1), "line 10: 5 cells"),
        (TEXT[:-20], "line 13: 2 cells"),
        (TEXT.replace("1752", '"1752'), "never closed"),
        (dated(r"\3/\2/\1").replace("20/", "03/"), "dayfirst="),
        ("a;b;v\nx;y;1.234\nx;z;2.500\n", "decimal="),
        (FRAME.assign(other=np.arange(12) / 7).dropna().to_csv(index=False), "variable="),
        (BODY, "no header"),
        ("0.12,2.3,3.7\n4,6,5\n", "no header"),
        ("0.12,NaN,3.7\n4,6,5\n", "no header"),
        ("s1,0.52,0.31\ns2,0.49,0.33\ns3,0.5,0.3\n", "no header"),
        (pd.DataFrame(np.exp([range(9)] * 3) + 0.1).to_csv(index=False, header=False), "no header"),
        ("id,x\n1,2\n2,4\nMean,3\nSD,1.4\n", "line 4, column 'id': 'Mean'"),
        ('"a"\t"v"\n"1"\tx\t0.5\n"2"\ty\t1.5\n', "write.table"),
        ("day,v\n20-01-13,1\n20-01-14,2\n", "may start with its year"),
        ("a,b,v\nx,1,TRUE\nx,2,TRUE\ny,1,FALSE\ny,2,TRUE\n", "another column"),
        ("a b v\n1 1 2.5\n", "3 columns with spaces"),
        (HEADER, "no rows"),
    ],
)
def test_refusals_name_the_cause(read, text, cause):
    with pytest.raises(ValueError, match=cause):
        read(text)


def test_options_settle_what_a_table_leaves_open(read):
    assert_array_equal(read(TEXT + BODY, combine="sum"), 2 * X)
    assert_array_equal(read(TEXT, dims=["dose", "site", "day"]), X.transpose(2, 0, 1))
    assert_allclose(
        read(TEXT, variable="value", dims="site", combine="mean"), np.nanmean(X, (1, 2))
    )
    assert_array_equal(read("a;v\nx;1.234\ny;2.500\n", decimal=","), [1234, 2500])
    days = read("day,v\n01/02/2024,1\n01/03/2024,2\n", dayfirst=True).labels.coords["day"]
    assert list(map(str, days)) == ["2024-02-01", "2024-03-01"]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings_are_asked_for(read, folder, encoding):
    assert_is_sample(read(TEXT, encoding=encoding))
    with pytest.raises(ValueError, match="encoding="):
        mm.open(folder / "x.csv")


def test_gzip(folder):
    (path := folder / "x.csv.gz").write_bytes(gzip.compress(TEXT.encode()))
    assert_is_sample(mm.open(path))


def test_labels_stay_text_and_sort_as_people_count(read):
    labels = read("a,v\ns10,1\n=1+1,2\ns2,3\nNA,4\n<b>,5\n").labels.coords["a"]
    assert list(labels) == ["<b>", "=1+1", "NA", "s2", "s10"]
    assert list(read("a,v\n010,1\n007,2\n").labels.coords["a"]) == ["007", "010"]


@pytest.mark.parametrize(
    "labels",
    [
        ["-10 mM", "-0.5 mM", "0.25 mM", "0.5 mM", "2 mM"],
        [f"1.{number}" for number in range(1, 12)],
    ],
)
def test_labels_with_a_point_keep_their_order(read, labels):
    rows = sorted(f"{label},{place}.5\n" for place, label in enumerate(labels))
    source = read("a,v\n" + "".join(rows))
    assert list(source.labels.coords["a"]) == labels
    assert_array_equal(source, np.arange(len(labels)) + 0.5)


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (["13/01/65", "14/01/05"], ["1965-01-13", "2005-01-14"]),
        (["12/2019", "01/2020"], ["2019-12-01", "2020-01-01"]),
        (["2020-01-01 12:00 GMT+2", "2020-01-01 12:00 UTC-1"], ["2020-01-01T10", "2020-01-01T13"]),
    ],
)
def test_dates_mean_what_people_mean(read, written, meant):
    source = read("day,v\n{},0.5\n{},1.5\n".format(*written))
    assert_array_equal(source.labels.coords["day"], np.array(meant, "M8[s]"))


def test_a_single_column_with_decimal_commas(read):
    assert_array_equal(read("y\n1,5\nNA\n2\n-3,25\n", columns="y"), [[1.5], [np.nan], [2], [-3.25]])


def test_columns_may_be_named_by_wavelength(read):
    source = read("id,400,410,420\na,3,1,2\nb,6,4,5\n", columns=["420", "400"])
    assert_array_equal(source, [[2, 3], [5, 6]])
    with pytest.raises(ValueError, match="Did you mean 'dose'"):
        read(TEXT, columns=["dos"])


def test_long_rows_below_an_instruments_settings(read):
    spectra = np.random.default_rng(0).random((30, 700))
    preamble = "".join(f"setting{index},{index}\n" for index in range(25))
    text = pd.DataFrame(spectra).add_prefix("nm").to_csv(index=False)
    assert_array_equal(read(preamble + text, columns="nm*"), spectra)


WRITERS = {
    "x.csv": lambda frame, path: frame.to_csv(path, index=False),
    "x.tsv": lambda frame, path: frame.to_csv(path, sep="\t", index=False),
    "x.parquet": lambda frame, path: frame.to_parquet(path, row_group_size=3),
    "x.xlsx": lambda frame, path: frame.to_excel(path, index=False),
}


@pytest.mark.parametrize("name", WRITERS)
@settings(max_examples=15)
@given(
    tensor=hnp.arrays(
        float,
        hnp.array_shapes(min_dims=2, max_dims=3, min_side=2, max_side=4),
        elements=st.floats(-1e100, 1e100, allow_subnormal=False),
    ),
    seed=st.integers(0, 9),
)
def test_round_trip(folder, name, tensor, seed):
    rtol = 1e-15 if name == "x.xlsx" else 0
    frame = pd.DataFrame(np.indices(tensor.shape).reshape(tensor.ndim, -1).T).add_prefix("mode")
    frame = frame.assign(value=tensor.ravel()).sample(frac=1, random_state=seed)
    WRITERS[name](frame, path := folder / name)
    assert is_table(path)
    assert [variable.name for variable in list_variables(path)] == list(frame)
    assert_allclose(mm.open(path), tensor, rtol=rtol)
    assert_allclose(read_columns(path, list(frame)), frame.to_numpy(), rtol=rtol)


@settings(max_examples=300)
@given(
    spelling=st.sampled_from(list(SPELLINGS)),
    at=st.integers(0, len(TEXT)),
    cut=st.sampled_from([0, 1, 2, 9, 30, 1000]),
    noise=st.sampled_from([*',;"\n\r\t\0#-.²', "", "9" * 30, "e999", "inf"]) | st.text(max_size=3),
    options=st.sampled_from([{}, {"columns": ["dose", "value"]}, {"combine": "mean"}]),
)
@example(spelling="midnight", at=186, cut=0, noise="9" * 30, options={})
def test_damaged_text_is_read_or_refused_by_name(read, spelling, at, cut, noise, options):
    text = SPELLINGS[spelling]
    try:
        source = read(text[:at] + noise + text[at + cut :], **options)
    except ValueError as error:
        assert "x.csv" in str(error)  # noqa: PT017
    else:
        assert np.asarray(source).shape == source.shape


def test_a_workbook_with_a_title_dates_and_a_sheet_of_notes(tmp_path):
    frame = FRAME.assign(day=pd.to_datetime(FRAME["day"]))
    with pd.ExcelWriter(path := tmp_path / "x.xlsx") as book:
        pd.DataFrame(["Read me first"]).to_excel(
            book, sheet_name="notes", index=False, header=False
        )
        frame.to_excel(book, sheet_name="data", index=False, startrow=3, startcol=1, na_rep="n/a")
        book.sheets["data"]["A1"] = "Doses by site"
    assert_is_sample(mm.open(path))
    with pd.ExcelWriter(path, mode="a") as book:
        frame[:4].to_excel(book, sheet_name="more")
    with pytest.raises(ValueError, match=r"sheet=.*data, more"):
        mm.open(path)
    assert_is_sample(mm.open(path, sheet="data"))


def test_formulas_without_values_are_not_taken_for_missing(tmp_path):
    book = openpyxl.Workbook()
    for row in (["a", "v"], ["x", 1], ["y", "=B2*2"]):
        book.active.append(row)
    book.save(path := tmp_path / "x.xlsx")
    with pytest.raises(ValueError, match="row 3: the formulas have never been calculated"):
        mm.open(path)


def test_a_workbook_with_true_numbers_among_text(tmp_path):
    rows = [[1.125, 0.1 + 0.7], ["blank", "1,234"], [2, -1.25]]
    frame = pd.DataFrame(rows, columns=["dose", 400.125])
    frame.to_excel(path := tmp_path / "x.xlsx", index=False)
    with pytest.raises(ValueError, match="decimal="):
        mm.open(path, columns="400.125")
    source = mm.open(path, "400.125", decimal=",")
    assert list(source.labels.coords["dose"]) == ["1.125", "2", "blank"]
    assert_allclose(source, [0.8, -1.25, 1.234], rtol=1e-15)


def test_parquet_with_a_type_of_pandas(tmp_path):
    FRAME.assign(day=pd.PeriodIndex(FRAME["day"], freq="D")).to_parquet(tmp_path / "x.pq")
    assert_array_equal(mm.open(tmp_path / "x.pq"), X)


def test_parquet_keeps_its_types(tmp_path):
    frame = FRAME.assign(day=pd.to_datetime(FRAME["day"]).dt.date).astype({"site": "category"})
    frame.to_parquet(path := tmp_path / "x.parquet")
    assert_is_sample(mm.open(path))


def test_parquet_columns_are_read_lazily(tmp_path):
    matrix = np.random.default_rng(0).normal(size=(1000, 3))
    pd.DataFrame(matrix, columns=list("abc")).to_parquet(tmp_path / "x.pq", row_group_size=400)
    sent = pickle.dumps(read_columns(tmp_path / "x.pq", ["c", "a"]))
    source = pickle.loads(sent)
    assert len(sent) < 2000
    assert source.chunks == ((400, 400, 200), (2,))
    assert_array_equal(source.read((slice(390, 810), slice(0, 2))), matrix[390:810, [2, 0]])


@pytest.mark.parametrize("name", ["x.parquet", "x.xlsx"])
def test_a_truncated_file_is_refused_by_name(tmp_path, name):
    WRITERS[name](FRAME, path := tmp_path / name)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(OSError, match=rf"{name}.*truncated"):
        mm.open(path)
