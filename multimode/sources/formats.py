"""Which format a file has, and which reader that needs."""

import re
from contextlib import AbstractContextManager
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from multimode.sources.catalog import Entry
from multimode.sources.limits import DamagedFileError, reading
from multimode.sources.options import Options
from multimode.support.files import StrPath

if TYPE_CHECKING:
    from multimode.sources.tables.table import Table

TABLES = ("csv", "xlsx", "parquet")

_SUFFIXES = {
    "npy": ".npy",
    "npz": ".npz",
    "hdf5": ".h5 .hdf5 .hdf .he5",
    "netcdf": ".nc .nc3 .nc4 .cdf .netcdf",
    "matlab": ".mat",
    "tns": ".tns",
    "csv": ".csv .tsv .tab .txt .dat",
    "xlsx": ".xlsx .xlsm",
    "parquet": ".parquet .pq",
}
_BY_SUFFIX = {suffix: kind for kind, listed in _SUFFIXES.items() for suffix in listed.split()}
_SIGNATURES = {
    b"\x93NUMPY": "npy",
    b"\x89HDF\r\n": "hdf5",
    b"CDF\1": "netcdf",
    b"CDF\2": "netcdf",
    b"CDF\5": "netcdf",
    b"MATLAB 5.0 MAT": "matlab",
    b"MATLAB 7.3 MAT": "matlab",
    b"PAR1\x15": "parquet",
}
_REFUSED = {
    (b"\x80\2", b"\x80\3", b"\x80\4", b"\x80\5"): "a pickle, which could run code. Save it as .npy",
    (b"\xd0\xcf\x11\xe0",): "an old or password-protected Excel workbook. Save it as plain .xlsx",
    (b"\x0e\x03\x13\x01",): "an HDF4 file. Convert it to HDF5 or netCDF",
    (b"# Created by Octave",): "in Octave's text format. Save it with save -v7",
    (b"version https://git-lfs",): "a Git LFS pointer. Fetch the data with git lfs pull",
    (b"<!DOCTYPE html", b"<!doctype html", b"<html"): "a web page. Download the file itself",
}
_TOOLBOX = re.compile(rb"(\xef\xbb\xbf)?\s*(matrix|(sp|k)?tensor)\s*[\r\n]\s*\d+\s*[\r\n]")


def is_url(path: StrPath) -> bool:
    return bool(re.match(r"\w[\w+.:-]+://", str(path)))


def format_of(path: StrPath) -> str:
    """The name of a file's format, from its first bytes or else its suffix."""
    path, remote = Path(path), is_url(path) and str(path)
    packed = path.suffix.lower() == ".gz"
    named = _BY_SUFFIX.get((path.with_suffix("") if packed else path).suffix.lower())
    if remote and named:
        raise ValueError(f"{remote}: only Zarr is read from a URL. Download the file first.")
    if remote or path.is_dir():
        return "zarr"
    if not path.is_file():
        raise FileNotFoundError(f"There is no file {path}.")
    with reading(path), path.open("rb") as file:
        start = file.read(128)
    if not start:
        raise DamagedFileError(f"{path} is empty.")
    for signatures, what in _REFUSED.items():
        if start.startswith(signatures):
            raise ValueError(f"{path} is {what}.")
    found = next((kind for sign, kind in _SIGNATURES.items() if start.startswith(sign)), None)
    if start.startswith(b"PK\3\4") and named not in ("npz", "xlsx"):
        found = "npz" if b".npy" in start else "xlsx" if b".xml" in start else None
    if _TOOLBOX.match(start):
        return "tns"
    if (found, named) == ("hdf5", "netcdf"):  # netCDF 4 is HDF5 within
        return "netcdf"
    if packed and not found and named not in ("csv", "tns"):
        raise ValueError(f"{path}: only text is read through gzip. Unpack the file first.")
    if kind := found or named:
        return kind
    raise ValueError(
        f"{path} is of no known format. These are read: Zarr folders, {', '.join(_BY_SUFFIX)}."
    )


def read_entries(path: StrPath, kind: str, options: Options) -> AbstractContextManager[list[Entry]]:
    """Open a file of arrays, by the function ``<kind>_entries`` of the format's module."""
    module = import_module(f"multimode.sources.{'npy' if kind == 'npz' else kind}")
    entries: AbstractContextManager[list[Entry]] = getattr(module, f"{kind}_entries")(path, options)
    return entries


def read_table(path: Path, kind: str, options: Options) -> "Table":
    """Load a file whose format is one of `TABLES`."""
    from multimode.sources.tables import delimited, workbook

    if kind == "parquet":
        from multimode.sources.tables.parquet import read_parquet

        return read_parquet(path, options)
    return (delimited.read_delimited if kind == "csv" else workbook.read_workbook)(path, options)
