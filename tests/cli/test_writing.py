import os
import signal
import subprocess
import sys
import time
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import zarr
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import multimode as mm
from multimode.models.base import Adjustment
from multimode.sources import Labels

suffixes = pytest.mark.parametrize("suffix", [".npy", ".zarr"])


def read(path):
    return zarr.open_array(path, mode="r")[...] if str(path).endswith("zarr") else np.load(path)


def planted(kind, shape, dtype=float):
    """A model, and its tensor by plain NumPy."""
    rng = np.random.default_rng(0)

    def draw(*size):
        values = rng.standard_normal(size)
        return (values + 1j * values[::-1] if np.dtype(dtype).kind == "c" else values).astype(dtype)

    if kind == "tt":
        cores = [draw(1, shape[0], 3), draw(3, shape[1], 2), draw(2, shape[2], 1)]
        return mm.TensorTrain(cores), np.einsum("aib,bjc,ckd->ijk", *cores, optimize=True)
    factors = [draw(size, 3) for size in shape]
    if kind == "cp":
        return mm.CP(None, factors), np.einsum("ir,jr,kr->ijk", *factors, optimize=True)
    core = draw(3, 3, 3)
    return mm.Tucker(core, factors), np.einsum("abc,ia,jb,kc->ijk", core, *factors, optimize=True)


@suffixes
@pytest.mark.parametrize(("kind", "dtype"), [("cp", "f4"), ("tucker", "c16"), ("tt", "f8")])
def test_every_backend_writes_the_tensor(tmp_path, backend, kind, dtype, suffix):
    model, dense = planted(kind, (11, 6, 5), dtype)
    model.reconstruct(path := tmp_path / f"out{suffix}", backend=backend)
    np.testing.assert_allclose(read(path), dense, atol=1e-5, strict=True)
    assert list(tmp_path.iterdir()) == [path]


@given(arrays.basic_indices((7, 5, 6)), st.sampled_from([".npy", ".zarr"]))
def test_any_slice_matches_numpy(tmp_path, index, suffix):
    model, dense = planted("cp", (7, 5, 6))
    path, how = tmp_path / f"out{suffix}", {"backend": mm.DaskBackend(memory=9000)}
    if dense[index].size:
        model.reconstruct(path, index, overwrite=True, **how)
        np.testing.assert_allclose(read(path), dense[index], atol=1e-12, strict=True)
    else:
        with pytest.raises(ValueError, match="takes nothing"):
            model.reconstruct(path, index, overwrite=True, **how)


@suffixes
def test_one_cell(tmp_path, model, suffix):
    model.reconstruct(tmp_path / f"out{suffix}", (1, -1, 3))
    assert read(tmp_path / f"out{suffix}") == pytest.approx(model.to_dense()[1, -1, 3])


@suffixes
@pytest.mark.parametrize("shape", [(100, 110, 120), (2, 800, 900), (60000, 5, 4)])
@pytest.mark.parametrize("kind", ["cp", "tucker", "tt"])
def test_the_budget_holds(tmp_path, kind, shape, suffix):
    model, dense = planted(kind, shape)
    backend, path = mm.DaskBackend(memory="8MB"), tmp_path / f"out{suffix}"
    model.reconstruct(path, (0, 0), backend=backend)  # so that imports are not counted
    tracemalloc.start()
    model.reconstruct(path, backend=backend, overwrite=True)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 8e6 < dense.nbytes
    assert np.abs(read(path) - dense).max() < 1e-10


def test_zarr_keeps_names_zeros_and_preprocessing(tmp_path):
    offset = np.array([0, 0, 1, np.nan]).reshape(4, 1, 1)
    model = mm.CP([0.0], [np.ones((size, 1)) for size in (4, 30, 20)]).replace(
        labels=Labels(("a", "b", "c")), adjustments=(Adjustment(np.ones((1, 1, 1)), offset),)
    )
    model.reconstruct(tmp_path / "out.zarr", np.s_[:, 0], backend=mm.DaskBackend(memory=4000))
    opened = mm.open(tmp_path / "out.zarr")
    assert opened.labels.dims == ("a", "c")
    np.testing.assert_array_equal(opened, np.broadcast_to(offset[:, 0], (4, 20)))


def test_to_dask_decodes_only_what_is_asked():
    model, dense = planted("tucker", (11, 6, 5), "f4")
    lazy = model.to_dask((4, 6, 2))
    assert lazy.chunks == ((4, 4, 3), (6,), (2, 2, 1))
    np.testing.assert_allclose(lazy.compute(), dense, atol=1e-5, strict=True)
    np.testing.assert_allclose(lazy[[3, 1], ::-2, 4], dense[[3, 1], ::-2, 4], atol=1e-5)
    huge = mm.CP([2.0], [np.arange(5000.0)[:, None]] * 3).to_dask()
    assert huge[4000, 10, 3].compute() == 2 * 4000 * 10 * 3


@suffixes
def test_nothing_is_overwritten_unasked(tmp_path, model, suffix):
    model.reconstruct(path := tmp_path / f"out{suffix}", 0)
    with pytest.raises(FileExistsError, match="out"):
        model.reconstruct(path)
    assert read(path).shape == model.shape[1:]
    model.reconstruct(path, overwrite=True)
    assert read(path).shape == model.shape


@suffixes
def test_a_full_disk_names_the_file_and_keeps_the_old_one(tmp_path, full_disk, suffix):
    model, dense = planted("cp", (40, 40, 40))
    model.reconstruct(path := tmp_path / f"out{suffix}", 0)
    with full_disk(20000), pytest.raises(OSError, match=f"out{suffix}"):
        model.reconstruct(path, overwrite=True, backend="dask")
    assert list(tmp_path.iterdir()) == [path]
    np.testing.assert_allclose(read(path), dense[0])


@suffixes
def test_a_worker_that_cannot_see_the_draft(tmp_path, model, monkeypatch, suffix):
    def decode(self, ranges, plain=mm.CP.decode):
        (tmp_path / "shared").rename(tmp_path / "unmounted")
        return plain(self, ranges)

    (tmp_path / "shared").mkdir()
    monkeypatch.setattr(mm.CP, "decode", decode)
    with pytest.raises(FileNotFoundError, match=f"out{suffix}: a worker cannot see"):
        model.reconstruct(tmp_path / "shared" / f"out{suffix}", backend=mm.NumPyBackend(1))
    assert not (tmp_path / "shared").exists()


def test_what_cannot_fit_the_disk_is_refused_at_once(tmp_path):
    with pytest.raises(OSError, match=r"out\.npy: it would take 8 PB"):
        mm.CP(None, [np.ones((10**5, 1))] * 3).reconstruct(tmp_path / "out.npy")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "index", "message"),
    [("out.h5", ..., ".npy or .zarr"), ("out.npy", [1, 2], "slices only"), ("a.npy", 9, "range")],
)
def test_refusals(tmp_path, model, name, index, message):
    with pytest.raises((ValueError, TypeError, IndexError), match=message):
        model.reconstruct(tmp_path / name, index)


STALLING = """
import pathlib, sys, time
from multimode import CP
from multimode.cli import main

def decode(self, ranges, plain=CP.decode):
    if ranges[0].start > 4:
        pathlib.Path("midway").touch()
        time.sleep(0.5)
    return plain(self, ranges)

CP.decode = decode
main(["reconstruct", "m.npz", "--memory", "20kB", "-o", sys.argv[1]])
"""


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@suffixes
@pytest.mark.parametrize("ending", ["SIGTERM", "SIGKILL"])
def test_an_interrupted_write_never_looks_complete(run, model, suffix, ending):
    model.save("m.npz")
    with subprocess.Popen([sys.executable, "-c", STALLING, f"out{suffix}"]) as process:
        while process.poll() is None and not Path("midway").exists():
            time.sleep(0.01)
        process.send_signal(getattr(signal, ending))
    assert process.returncode
    drafts = [path for path in Path().iterdir() if path.name not in ("m.npz", "midway")]
    assert [path.name[0] for path in drafts] == ["."] * (ending == "SIGKILL")
    for draft in drafts:
        with pytest.raises((ValueError, OSError)):
            read(draft)


@pytest.mark.parametrize(
    ("part", "index"),
    [("...", ...), ("3,:,2:5", np.s_[3, :, 2:5]), ("c=::-2,0=-1", np.s_[-1, :, ::-2])],
)
def test_the_command(run, model, part, index):
    model.replace(labels=Labels(("a", "b", "c"))).save("m.npz")
    wanted = model.to_dense()[index]
    assert run.json("reconstruct m.npz -o out.npy --slice", part)["shape"] == list(wanted.shape)
    np.testing.assert_allclose(np.load("out.npy"), wanted)


@pytest.mark.parametrize("part", ["x", "1,2,3,4", "99", "1:2:3:4", "::0", "0=1,2", "z=1", "5:5"])
def test_the_command_refuses_a_bad_slice(run, model, part):
    model.save("m.npz")
    assert run.refusal("reconstruct m.npz -o out.npy --slice", part).startswith("Error: ")
    assert os.listdir() == ["m.npz"]
