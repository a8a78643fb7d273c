import h5py
import netCDF4
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import multimode as mm
from multimode.sources import as_source
from multimode.support.files import ReadError

X = np.random.default_rng(0).normal(size=(6, 3, 4))
DIMS = ("time", "site", "depth")
ARRAY = xr.DataArray(
    X, {"time": pd.date_range("2020-01-30", periods=6), "site": ["a", "bb", "é"]}, DIMS, "X"
)


@pytest.mark.parametrize("version", ["NETCDF3_CLASSIC", "NETCDF3_64BIT", "NETCDF4"])
def test_packing_missing_cells_and_coordinates(tmp_path, version):
    packed = {"dtype": "i2", "scale_factor": -0.001, "add_offset": 2.0, "_FillValue": 0}
    array = ARRAY.where(ARRAY < 1)
    path = tmp_path / "x.nc"
    array.to_netcdf(path, format=version, encoding={"X": packed}, unlimited_dims=["time"])
    assert_allclose(source := mm.open(path), array.values, atol=0.001)
    assert source.labels.dims == DIMS
    assert list(source.labels.coords["site"]) == ["a", "bb", "é"]
    assert_array_equal(source.labels.coords["time"], ARRAY.time.values)


@pytest.mark.parametrize(
    ("dtype", "attributes"),
    [
        ("f4", {}),
        ("i2", {}),
        ("f4", {"missing_value": np.float32([3, 5])}),
        ("i2", {"valid_range": np.int16([2, 9]), "scale_factor": 0.5}),
        ("i1", {"_Unsigned": "true", "_FillValue": np.int8(-1)}),
    ],
)
def test_cells_never_written_or_marked_are_missing_as_in_netcdf4(tmp_path, dtype, attributes):
    with netCDF4.Dataset(path := tmp_path / "x.nc", "w") as file:
        dims = file.createDimension("a", 3), file.createDimension("b", 4)
        own = {key: value for key, value in attributes.items() if key != "_FillValue"}
        variable = file.createVariable("X", dtype, dims, fill_value=attributes.get("_FillValue"))
        variable[:2] = [[-3, 1, 2, 3], [5, 9, 10, 100]]
        variable.setncatts(own)
    with netCDF4.Dataset(path) as file:
        expected = file["X"][...].astype(float).filled(np.nan)
    assert np.isnan(expected[2]).all()
    assert_array_equal(mm.open(path), expected)


@pytest.mark.parametrize("opening", [{}, {"chunks": {}}, "load"])
def test_the_default_fill_that_xarray_leaves_is_missing(tmp_path, opening):
    with netCDF4.Dataset(path := tmp_path / "x.nc", "w") as file:
        dims = file.createDimension("a", 2), file.createDimension("b", 2)
        file.createVariable("X", "f4", dims)[0] = [1, 2]
    with xr.open_dataarray(path, **({} if opening == "load" else opening)) as array:
        source = as_source(array.load() if opening == "load" else array)
        assert_array_equal(source, [[1, 2], [np.nan, np.nan]])


def test_files_join_in_the_order_of_their_coordinates(tmp_path):
    for name, span in {"jan": slice(0, 2), "feb": slice(2, 6)}.items():
        ARRAY[span].to_netcdf(tmp_path / f"{name}.nc", encoding={"X": {"zlib": True}})
    source = mm.open(tmp_path / "*.nc")
    assert_array_equal(source, X)
    assert_array_equal(source.read((slice(1, 4), slice(0, 2), slice(2, 3))), X[1:4, :2, 2:3])
    assert_array_equal(source.labels.coords["time"], ARRAY.time.values)
    assert source.chunks[0] == (2, 4)
    with pytest.warns(UserWarning, match="not in the order of 'time'"):
        assert_array_equal(as_source([tmp_path / "feb.nc", tmp_path / "jan.nc"]), np.roll(X, 4, 0))


def test_files_that_do_not_join(tmp_path):
    ARRAY[:3].to_netcdf(tmp_path / "a.nc")
    ARRAY[2:].to_netcdf(tmp_path / "b.nc")
    with pytest.raises(ValueError, match="both hold time=2020-02-01"):
        mm.open(tmp_path / "*.nc")
    ARRAY[3:, ::-1].to_netcdf(tmp_path / "b.nc")
    with pytest.raises(ValueError, match="differ along mode 'site'"):
        mm.open(tmp_path / "*.nc", join="time")


def test_unlabelled_files_join_where_told(tmp_path):
    for index in (2, 10):
        np.save(tmp_path / f"run{index}.npy", np.asfortranarray(X * index))
    with pytest.raises(ValueError, match="join="):
        mm.open(tmp_path / "*.npy")
    assert_array_equal(mm.open(tmp_path / "*.npy", join=1), np.hstack([2 * X, 10 * X]))


def test_hdf5_dimension_scales_and_packing(tmp_path):
    with h5py.File(path := tmp_path / "x.h5", "w") as file:
        file["run/X"], file["run/nm"] = np.int16([[1, 2, -1], [4, 5, 6]]), [400, 500, 600]
        file["run/X"].attrs.update(scale_factor=0.5, _FillValue=-1)
        file["run/nm"].make_scale()
        file["run/X"].dims[1].attach_scale(file["run/nm"])
    with h5py.File(path) as file:
        sources = [mm.open(path), mm.open(path, "X"), as_source(file), as_source(file["run/X"])]
    for source in sources:
        assert_array_equal(source, [[0.5, 1, np.nan], [2, 2.5, 3]])
        assert list(source.labels.coords["nm"]) == [400, 500, 600]


@pytest.mark.parametrize("opening", [{}, {"driver": "core", "backing_store": False}])
@pytest.mark.parametrize("chunks", [None, (2, 3, 4)])
def test_a_dataset_that_is_still_being_written(tmp_path, opening, chunks):
    with h5py.File(tmp_path / "x.h5", "w", **opening) as file:
        assert_array_equal(as_source(file.create_dataset("X", data=X, chunks=chunks)), X)
    with pytest.raises(ValueError, match="closed"):
        as_source(file)


def test_unwritten_hdf5_chunks_need_a_meaning(tmp_path):
    with h5py.File(path := tmp_path / "x.h5", "w") as file:
        file.create_dataset("X", X.shape, float, chunks=(2, 3, 4))[:4] = X[:4]
    with pytest.raises(ReadError, match="lacks 1 of its 3 chunks"):
        mm.open(path)
    for absent, value in {"fill": 0, "missing": np.nan}.items():
        assert_array_equal(mm.open(path, absent=absent), [*X[:4], *np.full((2, 3, 4), value)])


def test_a_virtual_dataset_needs_its_files(tmp_path):
    with h5py.File(tmp_path / "part.h5", "w") as file:
        file["X"] = X
    layout = h5py.VirtualLayout(X.shape, float)
    layout[:] = h5py.VirtualSource("part.h5", "X", X.shape)
    with h5py.File(path := tmp_path / "x.h5", "w") as file:
        file.create_virtual_dataset("X", layout)
    assert_array_equal(mm.open(path), X)
    (tmp_path / "part.h5").unlink()
    with pytest.raises(ReadError, match=r"part\.h5"):
        mm.open(path)


@pytest.mark.parametrize("calendar", ["standard", "noleap", "360_day"])
def test_a_pattern_follows_the_dates_of_any_calendar(tmp_path, calendar):
    days = xr.date_range("2000-12-28", periods=6, calendar=calendar, use_cftime=True)
    array = ARRAY.assign_coords(time=days)
    array[:2].to_netcdf(tmp_path / "b.nc")
    array[2:].to_netcdf(tmp_path / "a.nc")
    assert_array_equal(mm.open(tmp_path / "*.nc"), X)
    assert_array_equal(mm.open([tmp_path / "*.nc"]), X)


@pytest.mark.parametrize("marker", ["-99.9", np.float32(-99.9)])
def test_attributes_of_another_type_than_the_values(tmp_path, marker):
    with netCDF4.Dataset(path := tmp_path / "x.nc", "w") as file:
        for dim, size in zip(DIMS, X.shape, strict=True):
            file.createDimension(dim, size)
        variable = file.createVariable("X", "f8", DIMS)
        variable[:] = np.where(X > 1, -99.9, X)
        variable.setncatts({"missing_value": marker, "scale_factor": "0.5"})
    assert_array_equal(mm.open(path), np.where(X > 1, np.nan, X / 2))


def test_zero_marks_missing_cells_among_packed_values_in_zarr_2(tmp_path):
    packed = {"dtype": "u2", "scale_factor": 0.001, "add_offset": -9.0, "_FillValue": 0}
    array = ARRAY.where(ARRAY < 1)
    array.to_zarr(path := tmp_path / "x.zarr", zarr_format=2, encoding={"X": packed})
    assert_allclose(mm.open(path), array.values, atol=0.001)


def test_netcdf_under_another_name_gains_no_coordinates(tmp_path):
    ARRAY.to_netcdf(path := tmp_path / "x.h5", engine="netcdf4")
    assert_array_equal(source := mm.open(path), X)
    assert list(source.labels.coords) == ["time", "site"]


@pytest.mark.parametrize("chunks", [None, (2, 3, 4)])
def test_hdf5_links_lead_to_their_data(tmp_path, chunks):
    with h5py.File(tmp_path / "frames.h5", "w") as file:
        file.create_dataset("raw/counts", data=X, chunks=chunks)
    with h5py.File(path := tmp_path / "master.h5", "w") as file:
        file["entry/detector/data"] = h5py.ExternalLink("frames.h5", "/raw/counts")
        file["entry/plot"] = h5py.SoftLink("/entry/detector/data")
        file["entry/gone"] = h5py.SoftLink("/nowhere")
        file["entry/loop"] = file["entry"]
    for variable in (None, "entry/detector/data", "plot"):
        assert_array_equal(mm.open(path, variable), X)
