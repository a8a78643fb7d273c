"""Tables and files that could pass for something other than they are."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_array_equal

import multimode as mm

TEXT = "a,b,v\nx,1,0.5\nx,2,1.5\ny,1,2.5\ny,2,3.5\n"
X = [[0.5, 1.5], [2.5, 3.5]]


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "x.csv").write_text(text)
        return mm.open(tmp_path / "x.csv", **options)

    return read


@pytest.mark.parametrize(
    "labels",
    [
        ["1E1", "1E2", "10", "10E1"],
        ["0x10", "16"],
        ["5e3", "1e4"],
        [1e-05, 0.5],
        ["#1", "#2", "blank"],
        ["#00FF00", "#FF0000"],
    ],
)
def test_labels_stay_as_they_are(read, labels):
    source = read("a,v\n" + "".join(f"{one},{at}.5\n" for at, one in enumerate(labels)))
    assert list(source.labels.coords["a"]) == labels
    assert_array_equal(source, np.arange(len(labels)) + 0.5)


@pytest.mark.parametrize("remark", ["# by ann, bob, and eve", "#checked,,"])
@pytest.mark.parametrize("line", [0, 1, 3, 5])
def test_a_remark_as_wide_as_the_table(read, remark, line):
    lines = TEXT.splitlines()
    text = "\n".join([*lines[:line], remark, *lines[line:]])
    assert_array_equal(read(text), X)
    assert read(text, columns="v").shape == (4, 1)
    with pytest.raises(ValueError, match=f"line {5 + (line < 5)}, column 'v'"):
        read(text.replace("3.5", "oops"))


@pytest.mark.parametrize("row", ["#y,3,9", "# y,3,9"])
def test_a_row_that_may_be_commented_out(read, row):
    with pytest.raises(ValueError, match=r"line 6.*commented out"):
        read(TEXT + row, columns="v")


@pytest.mark.parametrize(
    "rows",
    ["x,1,TRUE x,2,FALSE y,3,TRUE", "x,0.5,low x,2,high y,0.5,high y,2,low"],
)
def test_numeric_labels_are_not_taken_for_values(read, rows):
    with pytest.raises(ValueError, match=r"'b' may hold labels.*variable="):
        read("\n".join(["a,b,v", *rows.split()]))


def test_counts_may_come_first(read):
    assert_array_equal(read("n,a,b\n1,x,p\n2,x,q\n3,y,p\n4,y,q\n"), [[1, 2], [3, 4]])


def test_a_workbooks_true_numbers_show_no_decimal_mark(tmp_path):
    frame = pd.DataFrame({"dose": [0.5, 1.5, "blank"], "v": ["1,234", "2,500", "3,125"]})
    frame.to_excel(path := tmp_path / "x.xlsx", index=False)
    with pytest.raises(ValueError, match="decimal="):
        mm.open(path, "v")
    frame.replace("2,500", "2,5").to_excel(path, index=False)
    assert_array_equal(mm.open(path, "v"), [1.234, 2.5, 3.125])


@pytest.mark.parametrize("suffix", ["npz", "csv"])
def test_files_of_different_quantities(tmp_path, suffix):
    for name in "uv":
        np.savez(tmp_path / f"{name}.npz", **{name: X})
        (tmp_path / f"{name}.csv").write_text(TEXT.replace("v", name))
    with pytest.raises(ValueError, match=r"holds 'u', but .* holds 'v'"):
        mm.open(tmp_path / f"*.{suffix}", join=0)
    with pytest.warns(UserWarning, match="holds 'u'"):
        assert mm.open(sorted(tmp_path.glob(f"*.{suffix}")), join=0).shape == (4, 2)


def test_a_time_axis_in_nanoseconds(tmp_path):
    times = np.datetime64("2024-01-01", "ns") + np.array([1, 8], "m8[ns]")
    xr.DataArray(X, {"time": times}, ("time", "x"), "v").to_netcdf(tmp_path / "x.nc")
    assert_array_equal(mm.open(tmp_path / "x.nc").labels.coords["time"], times)


def test_a_wide_remark_above_a_header_of_wavelengths(read):
    with pytest.raises(ValueError, match="the header may be '# by ann'"):
        read("# by ann, bob, and eve\n400,410,420\n3,1,2\n6,4,5\n", columns="*")
