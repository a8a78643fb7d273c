"""Other people's files, against the values that each format's own library gives."""

import h5py
import netCDF4
import numpy as np
import pandas as pd
import pytest
import scipy.io
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import multimode as mm
from multimode.sources import as_source, list_variables, read_columns

AMINO = [
    "dense/amino.npy",
    "formats/amino_claus.mat",
    "formats/amino_ttb_object_v5.mat",
    "formats/genten_amino_tensor.txt",
]


def load(*arguments, **options):
    return np.asarray(mm.open(*arguments, **options))


def test_amino_gives_one_model_from_each_of_its_files(data_dir):
    first, *others = (mm.cp(data_dir / name, 3) for name in AMINO)
    assert 1 - first.report.relative_error == pytest.approx(0.974951, abs=2e-6)
    for model in others:
        assert_allclose(model.weights, first.weights, rtol=1e-6)
        for factor, expected in zip(model.factors, first.factors, strict=True):
            assert_allclose(factor, expected, atol=1e-6)


@pytest.mark.parametrize("name", AMINO)
def test_amino_has_the_same_values_in_each_file(data_dir, name):
    assert_allclose(load(data_dir / name), np.load(data_dir / AMINO[0]), atol=1e-12, rtol=0)


def test_numpy_files(data_dir):
    for name in ("dorrit_raw", "dorrit_concentrations"):
        assert_array_equal(load(path := data_dir / f"dense/{name}.npy"), np.load(path))
    for name in ("corn", "yeast"):
        with np.load(path := data_dir / f"regression/{name}.npz") as archive:
            for variable in archive:
                assert_array_equal(load(path, variable), archive[variable])


@pytest.mark.parametrize(
    ("name", "variable"),
    [
        ("dense/sugar.mat", "X"),
        ("dense/mri_128x128x50.mat", "X"),
        ("formats/amino_claus.mat", "X"),
        ("formats/test3dmatrix_6.1_SOL2.mat", "test3dmatrix"),
    ],
)
def test_matlab_files_need_no_options(data_dir, name, variable):
    expected = scipy.io.loadmat(data_dir / name, mat_dtype=True)[variable].astype(float)
    assert_array_equal(load(data_dir / name), expected, strict=True)


def test_wavelengths_beside_the_tensor_label_it(data_dir):
    labels = mm.open(data_dir / "formats/amino_claus.mat", coords=[None, "EmAx", "ExAx"]).labels
    assert labels.dims == ("mode0", "EmAx", "ExAx")
    assert_array_equal(labels.coords["EmAx"], np.arange(250, 451))


def test_hdf5_files(data_dir):
    with h5py.File(path := data_dir / "dense/eeg_trials.h5") as file:
        assert_array_equal(load(path), file["voltage"][...], strict=True)
        assert_array_equal(
            mm.open(path).labels.coords["channel"], file["channel"].asstr()[...].astype(str)
        )
    with h5py.File(path := data_dir / "formats/v73_4d.mat") as file:
        assert_array_equal(load(path), file["data"][...].T, strict=True)
        assert mm.open(path).shape == (3, 1, 4, 2)


@pytest.mark.filterwarnings("ignore:WARNING. _FillValue", "ignore:invalid value")
@pytest.mark.parametrize(
    "name", ["dense/sst_ndjfm_anom.nc", "dense/eraint_uvz.nc", "formats/example_3_maskedvals.nc"]
)
def test_netcdf_files(data_dir, name):
    with netCDF4.Dataset(path := data_dir / name) as file:
        for variable in list_variables(path):
            if variable.dtype != "text":
                expected = file[variable.name][...].astype(float).filled(np.nan)
                assert_allclose(load(path, variable.name), expected, rtol=1e-14)


def test_netcdf_coordinates(data_dir):
    labels = mm.open(path := data_dir / "dense/sst_ndjfm_anom.nc").labels
    with xr.open_dataset(path) as file:
        assert labels.dims == file["sst"].dims
        for dim in labels.dims:
            assert_array_equal(labels.coords[dim], file[dim].values)


def test_tables(data_dir):
    frame = pd.read_csv(path := data_dir / "formats/fmri_long.csv")
    labels = mm.open(path).labels
    expected = frame.set_index(list(labels.dims))["signal"].to_xarray().sel(labels.coords)
    assert_allclose(load(path), expected.values, rtol=1e-11)
    assert expected.shape == (14, 19, 2, 2)
    frame = pd.read_csv(path := data_dir / "regression/tobacco.csv")
    assert_array_equal(read_columns(path, ["Y*", "X*"]), frame.to_numpy())


@pytest.mark.parametrize("kind", ["tensor", "sptensor", "ktensor"])
def test_tensor_toolbox_text(data_dir, kind):
    pyttb = pytest.importorskip("pyttb")
    path = data_dir / f"formats/pyttb_{kind}.tns"
    tensor = pyttb.import_data(str(path))
    assert_allclose(load(path), tensor.double())
    assert_allclose(as_source(tensor), tensor.double())


def test_frostt(data_dir):
    rows = np.loadtxt(path := data_dir / "formats/splatt_small.tns")
    expected = np.zeros((2, 3, 2))
    expected[tuple(rows[:, :3].T.astype(int) - 1)] = rows[:, 3]
    assert_array_equal(load(path), expected)
