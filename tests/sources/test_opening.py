import pickle
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import multimode as mm
from multimode.sources import is_table, list_variables, open_npy

X = np.arange(24.0).reshape(2, 3, 4)


def test_the_one_tensor_needs_no_name(tmp_path):
    np.savez(path := tmp_path / "x.npz", X=X, Y=X[0], names=np.array(["a", "b"]))
    assert_array_equal(mm.open(path), X)
    assert_array_equal(mm.open(path, "Y"), X[0])
    assert list(mm.open(path, coords={0: "names"}).labels.coords["names"]) == ["a", "b"]
    listing = ["X: 2×3×4 float64", "Y: 3×4 float64", "names: 2 text"]
    assert list(map(str, list_variables(path))) == listing
    assert not is_table(path)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, r"(?s)variable='a'.*a: 2×3×4 float64.*b: 4×3×2 float64"),
        ({"variable": "c"}, r"(?s)no variable named 'c'.*a: 2×3×4"),
        ({"variable": "a", "dims": ["i", "j"]}, "needs 3 different names"),
        ({"variable": "a", "coords": ["b"]}, "has 3 modes"),
        ({"columns": ["a"]}, "is no table"),
        ({"combine": "median"}, "combine='median': choose from"),
        ({"encoding": "latin-99"}, "is unknown"),
    ],
)
def test_wrong_options_say_what_is_right(tmp_path, options, cause):
    np.savez(path := tmp_path / "x.npz", a=X, b=X.T)
    with pytest.raises(ValueError, match=cause):
        mm.open(path, **options)


def test_contents_count_for_more_than_the_suffix(tmp_path):
    np.save(tmp_path / "x.npy", X)
    assert_array_equal(mm.open((tmp_path / "x.npy").rename(tmp_path / "x[1].mat")), X)


@pytest.mark.parametrize(
    "suffix", ["npy", "npz", "h5", "nc", "mat", "tns", "csv", "xlsx", "pq", "x"]
)
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (pickle.dumps(X), "could run code"),
        (b"<!DOCTYPE html><p>Not found", "a web page"),
        (np.random.default_rng(0).bytes(999), "another format|not utf-8|no known format"),
    ],
    ids=["empty", "pickle", "page", "noise"],
)
def test_a_file_of_the_wrong_kind(tmp_path, suffix, content, cause):
    (path := tmp_path / f"wrong.{suffix}").write_bytes(content)
    with pytest.raises(ValueError, match=rf"wrong\.{suffix}.*({cause})"):
        mm.open(path)


def test_objects_are_never_unpickled(tmp_path, monkeypatch):
    objects = np.array([{}, {}])
    np.save(tmp_path / "x.npy", objects)
    np.savez(tmp_path / "x.npz", X=X, names=objects)
    monkeypatch.delattr(pickle, "load")
    with pytest.raises(TypeError, match="holds object values"):
        mm.open(tmp_path / "x.npy")
    with pytest.raises(ValueError, match="allow_pickle=False"):
        mm.open(tmp_path / "x.npz", coords={0: "names"})
    assert_array_equal(mm.open(tmp_path / "x.npz"), X)


@pytest.mark.parametrize(
    ("shape", "cause"),
    [((1,) * 33, "limit is 32"), ((10**6,) * 3, "limit is 1 PB"), ((10**3,) * 3, "truncated")],
)
def test_a_header_cannot_declare_what_it_likes(tmp_path, shape, cause):
    with (path := tmp_path / "x.npy").open("wb") as file:
        header = {"descr": "<f8", "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, header)
    with pytest.raises(ValueError, match=cause):
        mm.open(path)


def test_runs_are_the_contiguous_stretches_of_a_block(tmp_path):
    np.save(tmp_path / "x.npy", X)
    source = open_npy(tmp_path / "x.npy")
    assert source.runs((slice(0, 2), slice(1, 3), slice(0, 4))) == [128 + 8 * 4, 128 + 8 * 16]


def test_a_missing_library_gives_the_install_command(tmp_path, monkeypatch):
    (path := tmp_path / "x.h5").write_bytes(b"\x89HDF\r\n\x1a\n")
    monkeypatch.setitem(sys.modules, "h5py", None)
    with pytest.raises(ModuleNotFoundError, match="pip install h5py"):
        mm.open(path)


def test_an_array_loads_no_reader():
    code = (
        "import sys, numpy; from multimode.sources import as_source; as_source(numpy.ones(2));"
        "print(*sys.modules)"
    )
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not loaded & {"multimode.sources.formats", "scipy", "zarr", "dask", "numpy.ma"}
