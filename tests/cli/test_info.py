import os

import numpy as np
import pytest
import xarray as xr
import zarr

import multimode as mm


def test_data(run, X):
    X[0, :, 0], X[1, 1, 1] = np.nan, np.inf
    zarr.create_array("x.zarr", data=X.astype("f4"), chunks=(4, 8, 7), dimension_names=list("abc"))
    facts = run.json("info x.zarr")
    wanted = {"shape": [9, 8, 7], "dtype": "float32", "dims": list("abc"), "chunks": [4, 8, 7]}
    wanted |= {"missing": 8, "missing_share": 1 / 63, "infinite": 1}
    assert {key: facts[key] for key in wanted} == wanted
    assert "1.59 % (8 cells)" in run("info x.zarr").stdout
    assert run.json("info x.zarr --no-scan")["missing_share"] is None


def test_several_arrays_are_listed(run, X):
    np.savez("two.npz", first=X, second=X[1:], nm=np.arange(8) + 250)
    listed = run.json("info two.npz")["variables"]
    assert {one["name"]: one["shape"] for one in listed}["second"] == [8, 8, 7]
    assert "--variable" in run("info two.npz").stdout
    assert "nm: 8 from 250 to 257" in run("info two.npz --variable first --coords 1=nm").stdout
    assert "second" in run.refusal("info two.npz --variable third")


def test_joined_files_with_dates_and_awkward_labels(run):
    for day in (1, 2):
        coords = {"time": [np.datetime64(f"2024-01-0{day}", "ns")], "who": ["\x1b[2J", "b"]}
        xr.DataArray(np.ones((1, 2)), coords, name="v").to_netcdf(f"{day}.nc")
    assert run.json("info 1.nc 2.nc")["coords"]["time"]["last"].startswith("2024-01-02")
    assert r"\x1b[2J" in run("info *.nc").stdout


def test_models(run, X, model):
    model.save("built.npz")
    assert run.json("info built.npz")["rank"] == 2
    fitted = run.json("decompose x.npy --method tt --rank 2 -o m.npz")
    described = run.json("info m.npz")
    assert all(described[key] == fitted[key] for key in ("kind", "rank", "relative_error"))
    mm.TensorTrain([np.ones((1, 10, 1))] * 400).save("long.npz")
    assert run.json("info long.npz")["n_parameters"] == 4000
    assert "TensorTrain" in run("info long.npz").stdout


def test_a_regression(run, X):
    mm.ReducedRankRegression(rank=1).fit(X[:, :3, 0], X[:, :2, 1]).save("r.npz")
    assert run.json("info r.npz").items() >= {"rank": 1, "features": 3, "targets": 2}.items()
    assert "ReducedRankRegression" in run.refusal("reconstruct r.npz -o out.npy")


@pytest.mark.parametrize("name", ["x.npy", "m.npz"])
def test_a_truncated_file_is_refused(run, X, model, name):
    model.save("m.npz")
    os.truncate(name, 700)
    assert name in run.refusal("info", name)


def test_every_public_file(run, data_dir):
    shares = {p.name: run.json("info", p).get("missing_share") for p in data_dir.glob("*/*")}
    assert shares["amino.npy"] == 0
    assert shares["sugar.mat"] == pytest.approx(0.043, abs=5e-4)
    assert shares["dorrit_raw.npy"] == pytest.approx(0.008, abs=5e-4)


def test_single_precision_coordinates_gain_no_digits(run):
    np.savez("f.npz", X=np.ones((2, 2)), nm=np.float32([0.1, 250.3]))
    assert run.json("info f.npz --coords 1=nm")["coords"]["nm"] == {"first": 0.1, "last": 250.3}
