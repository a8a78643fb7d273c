"""Reading each format with `mm.open`, against the format's own library."""

from functools import partial

import dask.array as da
import h5py
import netCDF4
import numpy as np
import pandas as pd
import pyttb
import scipy.io
import zarr

import multimode as mm
from multimode.backends.dask_backend import DaskBackend
from multimode.sources import as_source

TARGET = 1 / 1.2
DIMS = ["a", "b", "c"]


def run(bench):
    for name, (side, write, read) in FORMATS.items():
        for scale in (1, 10):
            shape = bench.shape(side * scale, side, side)
            case = f"{name}, {'×'.join(map(str, shape))}"
            if not bench.wants("read", case):
                continue
            tensor = bench.rng().normal(size=shape).round(4)
            with bench.scratch() as folder:
                path = folder / f"x.{name.split()[0]}"
                write(path, tensor)
                options = {"columns": ["x*"]} if "columns" in name else {}
                ours = partial(load, path, **options)
                assert np.array_equal(ours().ravel(), tensor.ravel())
                bench.compare(
                    "read", case, ours, {"own library": partial(read, path)}, target=TARGET
                )
    zarr_pass(bench)
    array = np.ones((3, 4, 5))
    bench.compare("adapt", "ndarray", lambda: as_source(array), {"array.sum": array.sum})


def zarr_pass(bench):
    """One visit to every chunk of a store, which is what an out-of-core fit repeats."""
    layouts = {
        "zstd": {},
        "blosc": {"compressors": zarr.codecs.BloscCodec(cname="lz4")},
        "sharded": {"shards": (200, 200, 200)},
    }
    for name, layout in layouts.items():
        if not bench.wants("Zarr pass", name):
            continue
        tensor = bench.rng().standard_normal(bench.shape(400, 400, 400), np.float32)
        with bench.scratch() as folder:
            path = folder / "x.zarr"
            zarr.create_array(path, data=tensor, chunks=(100, 100, 100), **layout)
            ours = partial(mm.norm, path, backend=DaskBackend())
            peers = {"Dask sum": lambda path=path: da.from_zarr(path).sum().compute()}
            bench.compare("Zarr pass", name, ours, peers, target=TARGET)


def load(path, **options):
    return np.asarray(mm.open(path, **options))


def write_zarr(path, tensor, **layout):
    zarr.create_array(path, data=tensor, chunks=(50, 50, 50), **layout)


def read_zarr(path):
    return zarr.open(path, mode="r")[...]


def write_hdf5(path, tensor, **layout):
    with h5py.File(path, "w") as file:
        file.create_dataset("X", data=tensor, **layout)


def read_hdf5(path):
    with h5py.File(path) as file:
        return file["X"][...]


def write_netcdf(path, tensor, version="NETCDF4", **layout):
    with netCDF4.Dataset(path, "w", format=version) as file:
        for dim, size in zip(DIMS, tensor.shape, strict=True):
            file.createDimension(dim, size)
        file.createVariable("X", tensor.dtype, DIMS, **layout)[...] = tensor


def read_netcdf(path):
    with netCDF4.Dataset(path) as file:
        return file["X"][...]


def write_toolbox(path, tensor):
    np.savetxt(
        path,
        tensor.ravel("F"),
        header=f"tensor\n3\n{' '.join(map(str, tensor.shape))}",
        comments="",
    )


def write_frostt(path, tensor):
    frame = long_form(tensor)
    frame[DIMS] += 1
    frame.to_csv(path, sep=" ", header=False, index=False)


def read_frostt(path):
    rows = np.loadtxt(path)
    subscripts = rows[:, :-1].T.astype(int) - 1
    tensor = np.zeros(subscripts.max(axis=1) + 1)
    tensor[tuple(subscripts)] = rows[:, -1]
    return tensor


def long_form(tensor):
    labels = np.indices(tensor.shape).reshape(tensor.ndim, -1)
    return pd.DataFrame({**dict(zip(DIMS, labels, strict=True)), "value": tensor.ravel()})


def wide_form(tensor):
    return pd.DataFrame(tensor.reshape(-1, tensor.shape[-1])).add_prefix("x")


def tables(suffix, side, write, read):
    """A table format's two cases, each against pandas."""
    return {
        f"{suffix} long": (
            side,
            lambda path, tensor: write(long_form(tensor), path, index=False),
            lambda path: read(path).pivot(index=DIMS[:2], columns=DIMS[2]).to_numpy(),
        ),
        f"{suffix} columns": (
            side,
            lambda path, tensor: write(wide_form(tensor), path, index=False),
            lambda path: read(path).to_numpy(),
        ),
    }


def read_npz(path):
    with np.load(path) as archive:
        return archive["X"]


FORMATS = {
    "npy": (100, np.save, np.load),
    "npz": (100, lambda path, X: np.savez(path, X=X), read_npz),
    "npz compressed": (60, lambda path, X: np.savez_compressed(path, X=X), read_npz),
    "zarr 3": (100, write_zarr, read_zarr),
    "zarr 2": (100, partial(write_zarr, zarr_format=2), read_zarr),
    "zarr sharded": (100, partial(write_zarr, shards=(100, 100, 100)), read_zarr),
    "h5": (100, write_hdf5, read_hdf5),
    "h5 gzip": (60, partial(write_hdf5, compression="gzip"), read_hdf5),
    "nc 3": (100, partial(write_netcdf, version="NETCDF3_64BIT_OFFSET"), read_netcdf),
    "nc 4": (100, write_netcdf, read_netcdf),
    "nc 4 zlib": (60, partial(write_netcdf, zlib=True), read_netcdf),
    "mat": (100, lambda path, X: scipy.io.savemat(path, {"X": X}), scipy.io.loadmat),
    "mat compressed": (
        60,
        lambda path, X: scipy.io.savemat(path, {"X": X}, do_compression=True),
        scipy.io.loadmat,
    ),
    "tns Tensor Toolbox": (35, write_toolbox, lambda path: pyttb.import_data(str(path))),
    "tns FROSTT": (35, write_frostt, read_frostt),
    **tables("csv", 35, pd.DataFrame.to_csv, pd.read_csv),
    **tables("parquet", 50, pd.DataFrame.to_parquet, pd.read_parquet),
    **tables("xlsx", 10, pd.DataFrame.to_excel, pd.read_excel),
}
"""For each case: the side of the usual cube, how to write it, and how its own library reads it."""
