"""What every format of arrays promises: values, blocks, travel, memory and damage."""

import multiprocessing
import pickle
import shutil
import tracemalloc
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from math import prod
from pathlib import Path
from tempfile import TemporaryDirectory

import h5py
import netCDF4
import numcodecs
import numpy as np
import pytest
import scipy.io
import zarr
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from numpy.testing import assert_array_equal

import multimode as mm
from multimode.support.files import ReadError


def halves(X):
    return tuple(-(-size // 2) for size in X.shape)


def write_zarr(path, X, sharded=False, **layout):
    shards = tuple(2 * side for side in halves(X)) if sharded else None
    config = {"write_empty_chunks": True}
    zarr.create_array(path, data=X, chunks=halves(X), shards=shards, config=config, **layout)


def write_transposed_zarr(path, X, **layout):
    write_zarr(path, X, filters=zarr.codecs.TransposeCodec(order=range(X.ndim)[::-1]), **layout)


def write_hdf5(path, X, chunked=False):
    with h5py.File(path, "w") as file:
        layout = {"chunks": halves(X), "compression": "gzip"} if chunked else {}
        file.create_dataset("group/X", data=X, **layout)


def write_netcdf(path, X, version="NETCDF4", **layout):
    with netCDF4.Dataset(path, "w", format=version) as file:
        dims = [file.createDimension(f"d{mode}", size) for mode, size in enumerate(X.shape)]
        file.createVariable("X", X.dtype, dims, **layout)[...] = X


def write_v73(path, X):
    with h5py.File(path, "w", userblock_size=512) as file:
        parts = [("real", X.real.dtype), ("imag", X.real.dtype)]
        stored = X.T.copy().view(parts) if X.dtype.kind == "c" else X.T
        file.create_dataset("X", data=stored).attrs["MATLAB_class"] = np.bytes_("double")
    with path.open("rb+") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


def write_toolbox(path, X):
    header = f"tensor\n{X.ndim}\n{' '.join(map(str, X.shape))}"
    np.savetxt(path, X.ravel("F"), header=header, comments="")


def write_frostt(path, X):
    rows = np.column_stack([np.indices(X.shape).reshape(X.ndim, -1).T + 1, X.ravel()])
    np.savetxt(path, rows[::-1], ["%d"] * X.ndim + ["%.17g"])


REAL, ANY = ("f8", "f4", "i2"), ("f8", "f4", "i2", "u1", "c16")
LAZY = {
    "c.npy": (np.save, (*ANY, "?", ">f8")),
    "fortran.npy": (lambda path, X: np.save(path, np.asfortranarray(X)), ANY),
    "stored.npz": (lambda path, X: np.savez(path, X=X), ANY),
    "zstd.zarr": (write_zarr, (*ANY, "?")),
    "blosc.zarr": (partial(write_zarr, compressors=zarr.codecs.BloscCodec()), ANY),
    "gzip.zarr": (partial(write_zarr, compressors=zarr.codecs.GzipCodec(level=1)), ANY),
    "big.zarr": (partial(write_zarr, serializer=zarr.codecs.BytesCodec(endian="big")), ANY),
    "sharded.zarr": (partial(write_zarr, sharded=True), ANY),
    "transposed.zarr": (write_transposed_zarr, ANY),
    "transposed-sharded.zarr": (partial(write_transposed_zarr, sharded=True), ANY),
    "2.zarr": (partial(write_zarr, zarr_format=2, order="F"), (*ANY, ">f8")),
    "2-filter.zarr": (partial(write_zarr, zarr_format=2, filters=numcodecs.Shuffle(1)), ANY),
    "plain.h5": (write_hdf5, (*ANY, "?", ">f8")),
    "gzip.h5": (partial(write_hdf5, chunked=True), ANY),
    "3.nc": (partial(write_netcdf, version="NETCDF3_CLASSIC"), REAL),
    "4.nc": (partial(write_netcdf, zlib=True), REAL),
    "73.mat": (write_v73, ANY),
}
FORMATS = LAZY | {
    "compressed.npz": (lambda path, X: np.savez_compressed(path, X=X), ANY),
    "5.mat": (lambda path, X: scipy.io.savemat(path, {"X": X}), ANY),
    "7.mat": (lambda path, X: scipy.io.savemat(path, {"X": X}, do_compression=True), ANY),
    "toolbox.txt": (write_toolbox, REAL),
    "frostt.tns": (write_frostt, REAL),
    "frostt.tns.gz": (write_frostt, REAL),
}
X = np.random.default_rng(0).normal(size=(48, 50, 52))
BLOCKS = [
    (slice(0, 48), slice(0, 50), slice(0, 52)),
    (slice(0, 24), slice(25, 50), slice(0, 26)),
    (slice(20, 30), slice(3, 47), slice(25, 27)),
    (slice(23, 25), slice(24, 26), slice(25, 27)),
]


def written(name, folder, tensor=X):
    FORMATS[name][0](path := Path(folder) / name, tensor)
    return path


@pytest.fixture(scope="module")
def lazy(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lazy")
    return {name: mm.open(written(name, folder)) for name in LAZY}


@pytest.mark.parametrize("name", FORMATS)
@settings(max_examples=12)
@given(data=st.data())
def test_round_trip(name, data):
    dtype = np.dtype(data.draw(st.sampled_from(FORMATS[name][1])))
    shapes = hnp.array_shapes(min_dims=2, max_dims=4, max_side=4)
    tensor = data.draw(hnp.arrays(dtype, shapes))
    if name.endswith(".nc"):  # this value marks a missing cell
        tensor[tensor == netCDF4.default_fillvals[dtype.str[1:]]] = 0
    ends = [st.lists(st.integers(0, size), min_size=2, max_size=2) for size in tensor.shape]
    ranges = tuple(slice(*sorted(data.draw(pair))) for pair in ends)
    with TemporaryDirectory() as folder:
        source = mm.open(written(name, folder, tensor))
        assert_array_equal(np.asarray(source), tensor)
        assert_array_equal(block := source.read(ranges), tensor[ranges])
        assert (source.shape, source.dtype) == (tensor.shape, block.dtype)


@pytest.mark.parametrize("name", LAZY)
def test_threads_share_a_source(lazy, name):
    with ThreadPoolExecutor(6) as pool:
        for ranges, block in zip(BLOCKS * 4, pool.map(lazy[name].read, BLOCKS * 4), strict=True):
            assert_array_equal(block, X[ranges])


def test_sources_pickle_small_and_read_in_another_process(lazy):
    assert max(len(pickle.dumps(source)) for source in lazy.values()) < 4000
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        for tensor in pool.map(np.asarray, lazy.values()):
            assert_array_equal(tensor, X)


@pytest.mark.parametrize("name", ["c.npy", "zstd.zarr", "gzip.h5", "4.nc"])
def test_a_relative_path_survives_a_change_of_folder(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = mm.open(written(name, "."))
    monkeypatch.chdir(tmp_path.parent)
    assert_array_equal(np.asarray(source), X)


@pytest.mark.parametrize("name", LAZY)
def test_read_bytes_bounds_what_a_read_allocates(lazy, name):
    source = lazy[name]
    for ranges in BLOCKS:
        source.read(ranges)
        tracemalloc.start()
        shape = source.read(ranges).shape
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert prod(shape) * 8 <= source.read_bytes(shape)
        assert peak <= source.read_bytes(shape) + 2**16  # open files and other small objects


@pytest.mark.parametrize("name", [name for name in FORMATS if name != "frostt.tns"])
def test_a_truncated_file_is_refused_by_name(name, tmp_path):
    path = written(name, tmp_path, X[:8, :10, :12])
    chunks = [file for file in path.rglob("[0-9]*") if file.is_file()]
    victim = min(chunks) if path.is_dir() else path
    victim.write_bytes(victim.read_bytes()[: -victim.stat().st_size // 10])
    with pytest.raises(ReadError, match=name):
        np.asarray(mm.open(path)) if path.is_dir() else mm.open(path)


@pytest.mark.parametrize("name", LAZY)
def test_a_file_that_shrinks_or_vanishes_after_opening_is_named(name, tmp_path):
    source = mm.open(path := written(name, tmp_path, X[:8, :10, :12]))
    if path.is_file():
        path.write_bytes(path.read_bytes()[:-2000])
        with pytest.raises(ReadError, match=name):
            np.asarray(source)
    (shutil.rmtree if path.is_dir() else Path.unlink)(path)
    with pytest.raises(ReadError, match=name):
        np.asarray(source)


@pytest.mark.parametrize("name", ["gzip.h5", "4.nc", "7.mat", "compressed.npz"])
def test_corrupt_compressed_values_are_named(name, tmp_path):
    content = bytearray((path := written(name, tmp_path)).read_bytes())
    content[500_000:500_100] = bytes(100)
    path.write_bytes(content)
    with pytest.raises(ReadError, match=name):
        np.asarray(mm.open(path))


@pytest.mark.parametrize("name", ["fortran.npy", "sharded.zarr", "gzip.h5", "3.nc", "73.mat"])
def test_every_backend_reads_a_path(lazy, name, backend):
    assert mm.norm(lazy[name].name, backend=backend) == pytest.approx(np.linalg.norm(X))
