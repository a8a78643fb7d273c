import json
import pickle
import shutil
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import numcodecs
import numpy as np
import pandas as pd
import pytest
import xarray as xr
import zarr
from numpy.testing import assert_allclose, assert_array_equal

import multimode as mm
from multimode.sources import as_source
from multimode.support.files import ReadError

X = np.random.default_rng(0).normal(size=(6, 8, 4))


def store(path, **layout):
    return zarr.create_array(path, data=X, chunks=(2, 4, 4), **layout)


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
@pytest.mark.parametrize("version", [2, 3])
def test_xarray_stores_keep_labels_packing_and_missing_cells(tmp_path, version):
    values = np.where(X > 1, np.nan, X)
    coords = {"time": pd.date_range("2020-01-01", periods=6), "depth": np.arange(8) / 2}
    dims = ("time", "depth", "site")
    packed = {"dtype": "i2", "scale_factor": 0.001, "add_offset": 1, "_FillValue": -9999}
    encoding = {"packed": packed, "marked": {"_FillValue": -1e9}}
    dataset = xr.Dataset(dict.fromkeys(encoding, (dims, values)), coords)
    dataset.to_zarr(path := tmp_path / "x.zarr", zarr_format=version, encoding=encoding)
    for name in encoding:
        assert_allclose(source := mm.open(path, name), values, atol=0.001)
        assert source.labels.dims == dims
        assert_array_equal(source.labels.coords["time"], coords["time"].values)


def test_zeros_stay_zeros_where_the_fill_value_is_zero(tmp_path):
    counts = np.arange(24).reshape(2, 3, 4) % 3
    array = zarr.create_array(tmp_path, data=counts, zarr_format=2, fill_value=0)
    array.attrs["_ARRAY_DIMENSIONS"] = ["a", "b", "c"]
    assert_array_equal(mm.open(tmp_path), counts)


@pytest.mark.parametrize("layout", [{}, {"shards": (6, 8, 4)}, {"zarr_format": 2}])
def test_absent_chunks_need_a_meaning(tmp_path, layout):
    array = zarr.create_array(tmp_path, shape=X.shape, dtype=float, chunks=(2, 8, 4), **layout)
    array[:4] = X[:4]
    with pytest.raises(ReadError, match=r"lacks chunk \(2, 0, 0\).*absent='fill'"):
        np.asarray(mm.open(tmp_path))
    assert_array_equal(mm.open(tmp_path, absent="fill"), array[...])
    assert_array_equal(as_source(array), array[...])
    assert_array_equal(mm.open(tmp_path, absent="missing"), np.where(array[...], X, np.nan))


def test_a_vanished_store_is_not_taken_for_an_empty_one(tmp_path):
    source = as_source(store(tmp_path / "x.zarr"))
    shutil.rmtree(tmp_path / "x.zarr")
    with pytest.raises(ReadError, match=r"x\.zarr.* is not there"):
        np.asarray(source)


def test_a_corrupt_chunk_is_named(tmp_path):
    store(tmp_path / "x.zarr")
    (tmp_path / "x.zarr/c/1/0/0").write_bytes(b"not a chunk")
    with pytest.raises(ReadError, match=r"x\.zarr \(chunk c/1/0/0\)"):
        np.asarray(mm.open(tmp_path / "x.zarr"))


@pytest.mark.parametrize("layout", [{}, {"shards": (6, 4, 4)}])
def test_a_pass_decodes_each_chunk_once(tmp_path, monkeypatch, backend, layout):
    store(tmp_path, **layout)
    calls, decode = [], numcodecs.Zstd.decode
    monkeypatch.setattr(numcodecs.Zstd, "decode", lambda *args: calls.append(1) or decode(*args))
    assert mm.norm(tmp_path, backend=backend) == pytest.approx(np.linalg.norm(X))
    assert len(calls) == 6


def test_a_block_of_large_chunks_is_shared_among_threads(tmp_path):
    tensor = np.random.default_rng(0).normal(size=(9, 100, 100))
    zarr.create_array(tmp_path, data=tensor, chunks=(1, 100, 100), shards=(4, 100, 100))
    assert_array_equal(mm.open(tmp_path), tensor)


@pytest.mark.parametrize("layout", [{}, {"shards": (6, 4, 4)}])
def test_stores_that_are_no_folders(layout):
    assert_array_equal(as_source(store(zarr.storage.MemoryStore(), **layout)), X)


def test_a_url(tmp_path):
    store(tmp_path / "x.zarr")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        try:
            source = mm.open(f"{url}/x.zarr")
            assert_array_equal(pickle.loads(pickle.dumps(source)), X)
            with pytest.raises(ValueError, match="is no Zarr store"):
                mm.open(f"{url}/y.zarr")
            with pytest.raises(ValueError, match="Download the file"):
                mm.open(f"{url}/x.npy")
            (tmp_path / "x.zarr/c/0/0/0").unlink()
            with pytest.raises(ReadError, match="lacks chunk"):
                np.asarray(source)
        finally:
            server.shutdown()


def test_labels_behind_a_pickle_codec_are_refused(tmp_path):
    group = zarr.create_group(tmp_path, zarr_format=2)
    group.create_array("X", data=X)
    group.create_array("names", shape=6, dtype=str)[:] = list("abcdef")
    metadata = json.loads((file := tmp_path / "names/.zarray").read_text())
    file.write_text(json.dumps(metadata | {"compressor": {"id": "pickle"}}))
    with pytest.raises(ValueError, match="could run code"):
        mm.open(tmp_path, coords={0: "names"})


def test_a_mistyped_path_creates_nothing(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"x\.zarr"):
        mm.open(tmp_path / "x.zarr")
    with pytest.raises(ValueError, match="is no Zarr store"):
        mm.open(tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("shape", "chunks", "cause"),
    [((10**6,) * 3, (10**5,) * 3, "limit is 1 PB"), ((10**4,) * 3, (1,) * 3, "larger chunks")],
)
def test_limits(tmp_path, shape, chunks, cause):
    zarr.create_array(tmp_path, shape=shape, chunks=chunks, dtype=float)
    with pytest.raises(ValueError, match=cause):
        mm.open(tmp_path)
