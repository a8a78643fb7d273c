import pickle

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import xarray as xr
from numpy.testing import assert_array_equal

import multimode as mm
from multimode.sources import DaskSource, ForeignSource, Labels, as_source, library_of, unmasked

X = np.arange(24).reshape(2, 3, 4)
HIDDEN = np.ma.masked_greater(X, 20)
WITH_NAN = np.where(X > 20, np.nan, X)


def test_an_array_is_not_copied():
    source = as_source(X.T)
    assert np.shares_memory(source.read((slice(0, 2),) * 3), X)
    assert (source.layout, source.read_bytes(X.shape)) == ((2, 1, 0), 0)
    assert as_source(source) is source


@pytest.mark.parametrize(
    "data",
    [HIDDEN, list(HIDDEN), HIDDEN.tolist(), da.from_array(HIDDEN, 2, asarray=False)],
    ids=["masked", "list of masked", "None", "dask"],
)
def test_hidden_cells_become_nan(data):
    assert as_source(data).dtype == float
    assert_array_equal(as_source(data), WITH_NAN)


def test_unmasked():
    assert_array_equal(unmasked(HIDDEN), WITH_NAN)
    assert unmasked(X) is X


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ([np.ones((5, 3)), np.ones((5, 3)), np.ones((4, 3))], "item 0 is 5×3, item 2 is 4×3"),
        ([np.ones((5, 3)), np.ones((5, 2))], "item 0 is 5×3, item 1 is 5×2"),
        ([HIDDEN[1], HIDDEN[0, :2]], "item 0 is 3×4, item 1 is 2×4"),
        (np.fromiter([np.ones((5, 3)), np.ones((4, 3))], object), "item 0 is 5×3, item 1 is 4×3"),
        ([[[1, 2], [3]], [[1, 2], [3, 4]]], "unequal length"),
    ],
)
def test_matrices_of_unequal_length(data, cause):
    with pytest.raises(ValueError, match=cause):
        as_source(data)


@pytest.mark.parametrize("data", [None, {"X": X}, np.array(["a"]), pd.DataFrame({"a": ["x"]})])
def test_what_is_no_array_of_numbers(data):
    with pytest.raises(TypeError, match=r"numbers|numeric"):
        as_source(data)


@pytest.mark.parametrize("form", ["memory", "dask", "file", "dataset"])
def test_a_dataarray_brings_its_labels(tmp_path, form):
    coords = {"who": np.array(["a", "b"], object), "day": pd.date_range("2020", periods=3)}
    array = xr.DataArray(X, coords, ("who", "day", "nm"), "X")
    array.to_netcdf(tmp_path / "x.nc")
    with xr.open_dataarray(tmp_path / "x.nc") as file:
        forms = {"memory": array, "dask": array.chunk(2), "file": file}
        source = as_source(forms.get(form, array.to_dataset()))
        assert_array_equal(pickle.loads(pickle.dumps(source)), X)
    assert isinstance(source, DaskSource) == (form == "dask")
    assert source.labels.dims == ("who", "day", "nm")
    assert_array_equal(source.labels.coords["who"], np.array(["a", "b"]), strict=True)
    assert_array_equal(source.labels.coords["day"], coords["day"].values)
    assert "nm" not in source.labels.coords


def test_a_frame_is_a_labelled_matrix():
    source = as_source(pd.DataFrame({"a": pd.array([1, None]), "b": [2.5, 3]}, index=["x", "y"]))
    assert_array_equal(source, [[1, 2.5], [np.nan, 3]])
    assert list(source.labels.coords["column"]) == ["a", "b"]


def test_dask_chunks_of_unknown_size():
    array = da.from_array(X, 1)
    rows = array[array[:, 0, 0] > 0]
    assert_array_equal(as_source(rows), X[1:])
    assert np.isnan(rows.shape[0])


def test_a_sparse_array_adds_its_repeats():
    matrix = scipy.sparse.coo_array(([1, 2, 3], ([0, 0, 1], [1, 1, 0])))
    assert_array_equal(as_source(matrix), matrix.toarray())


def test_an_engine_tensor_stays_one():
    tensor = pytest.importorskip("torch").ones(2, 3, requires_grad=True)
    source = as_source(tensor)
    assert isinstance(source, ForeignSource)
    assert (library_of(source.read((slice(0, 1),) * 2)), source.dtype) == ("torch", "f4")


def test_a_memory_map_travels_as_its_path_unless_it_is_cut_or_changed(tmp_path):
    np.save(path := tmp_path / "x.npy", tensor := np.arange(6000.0).reshape(10, 20, 30))
    sent = pickle.dumps(as_source(mapped := np.load(path, mmap_mode="r")))
    assert len(sent) < 1000
    assert_array_equal(pickle.loads(sent), tensor)
    assert_array_equal(as_source(mapped[2:].T), tensor[2:].T)
    private = np.load(path, mmap_mode="c")
    private[0, 0, 1] = -1
    assert_array_equal(as_source(private), private)


def test_modes_by_name_or_number():
    labels = Labels(("time", "site"))
    assert [labels.mode(mode, 2) for mode in ("site", -2, 1)] == [1, 0, 1]
    with pytest.raises(ValueError, match="Did you mean 'time'"):
        labels.mode("tim", 2)
    with pytest.raises(ValueError, match="out of range"):
        labels.mode(2, 2)


def test_tensorlys_models_are_pointed_to_their_conversion():
    cp = mm.CP(None, [np.ones((size, 2)) for size in (2, 3, 4)])
    for model in (cp, cp.to_tucker(), cp.to_tt()):
        with pytest.raises(TypeError, match=rf"mm\.{type(model).__name__}\.from_tensorly"):
            mm.norm(model.to_tensorly())
