import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import zarr

import multimode as mm
from multimode.cli import COMMANDS


def lines(result):
    pairs = (line.split("  ", 1) for line in result.stdout.splitlines())
    return {key: value.strip() for key, value in pairs}


def test_amino_reaches_the_published_sum_of_squares(run, data_dir, backend):
    path = data_dir / "dense/amino.npy"
    printed = lines(run(f"decompose --rank 3 --backend {backend} -o m.npz", path))
    squares = np.sum((np.load(path) - mm.load("m.npz").to_dense()) ** 2)
    assert squares <= 1445118
    assert float(printed["sum of squared errors"]) == pytest.approx(squares, abs=0.1)
    assert printed["backend"].startswith(backend)


def test_amino_gives_one_model_from_each_of_its_files(run, data_dir):
    models = []
    for path in [data_dir / "dense/amino.npy", *data_dir.glob("formats/*amino*")]:
        run("decompose --rank 3 -o m.npz --overwrite", path)
        models.append(mm.load("m.npz"))
    assert len(models) == 4
    for other in models[1:]:
        np.testing.assert_allclose(other.weights, models[0].weights, rtol=1e-4)
        np.testing.assert_allclose(
            np.vstack(other.factors), np.vstack(models[0].factors), atol=1e-4
        )


@pytest.mark.parametrize(
    ("line", "settings"),
    [
        ("cp --rank 2 --solver als --tol 0.1", {"rank": 2, "solver": "als", "tol": 0.1}),
        ("tucker --rank 2 --random-state 3", {"rank": 2, "random_state": 3}),
        ("cp --rank 2 --center 0 --scale 1,2", {"rank": 2, "center": 0, "scale": [1, 2]}),
        ("cp --nonnegative --rank 1", {"rank": 1, "nonnegative": True}),
        ("cp --rank 1 --constraints 1:unimodal", {"rank": 1, "constraints": {1: "unimodal"}}),
        ("tucker --rank 3,2 --modes 2,0", {"rank": (3, 2), "modes": (2, 0)}),
        ("hosvd", {}),
        ("tt --error 0.1", {"error": 0.1}),
    ],
)  # fmt: skip
def test_a_command_is_the_python_call(run, X, line, settings):
    facts = run.json(f"decompose x.npy -o m.npz --method {line}")
    saved, wanted = mm.load("m.npz"), mm.decompose(X, line.split()[0], **settings)
    np.testing.assert_allclose(saved.to_dense(), wanted.to_dense(), atol=1e-9)
    assert np.array_equal(facts["rank"], wanted.rank)
    assert facts["relative_error"] == pytest.approx(wanted.report.relative_error, abs=1e-12)
    assert facts["compression"] == X.nbytes / saved.nbytes


@pytest.mark.parametrize("scale", [1, 1e-40, 1e40])
def test_the_squares_are_those_of_the_observed_cells(run, X, scale):
    mask = np.random.default_rng(0).random(X.shape) < 0.8
    np.savez("both.npz", values=scale * np.where(mask, X, 1e6), seen=mask)
    facts = run.json("decompose both.npz --variable values --mask both.npz:seen --rank 2 -o m.npz")
    residual = (scale * X - mm.load("m.npz").to_dense())[mask]
    assert facts["squared_error"] == pytest.approx(np.sum(residual**2), rel=1e-6, abs=0)
    assert facts["relative_error"] < 0.01


def test_it_says_when_the_model_is_the_larger(run, X):
    assert "larger than the data" in lines(run("decompose x.npy --method hosvd"))["compression"]
    assert "larger" not in run("decompose x.npy --rank 2").stdout


def test_zarr_within_a_budget_and_from_a_checkpoint(run, X):
    zarr.create_array("x.zarr", data=X, chunks=(4, 4, 4))
    line = "decompose x.zarr --rank 2 --memory 64MB --scratch . --checkpoint run.npz"
    first, again = run.json(line), run.json(line)
    assert first["backend"] == "dask"
    assert again["relative_error"] == pytest.approx(first["relative_error"])
    assert "run.npz" in run.refusal(line.replace("rank 2", "rank 3"))


def test_warnings_and_progress_stay_off_standard_output(run, X, model):
    model.save("start.npz")
    line = "decompose x.npy --rank 2 --solver als --init start.npz --max-iter 1 --tol 1e-15"
    result = run(f"{line} --json --progress")
    assert result.stdout.startswith("{")
    assert "Warning: cp stopped" in result.stderr
    assert lines(run(line))["converged"].startswith("no")
    assert not run("decompose x.npy --rank 2").stderr


def test_plan(run, X):
    line = "plan x.npy --method tucker --rank 2 --memory 100MB"
    wanted = mm.plan("x.npy", "tucker", 2, backend=mm.DaskBackend(memory="100MB"))
    assert run(line).stdout.strip() == str(wanted)
    assert run.json(line)["backend"] == "dask"


@pytest.mark.parametrize(
    ("line", "code", "message"),
    [
        ("nothing.npy --rank 2", 1, "no file nothing.npy"),
        ("x.npy", 2, "Missing option '--rank'"),
        ("x.npy --rank 0", 1, "--rank 0: give a whole number"),
        ("x.npy --rank 2.5", 2, "'2.5' is not"),
        ("x.npy --rank 2 --solver ALS", 2, "auto|als"),
        ("x.npy --rank 2 --max-itr 5", 2, "--max-iter"),
        ("x.npy --error 0.1", 2, "The method cp takes --rank"),
        ("x.npy --method tuker", 1, "Did you mean 'tucker'"),
        ("x.npy --method tucker", 1, "--error"),
        ("x.npy --rank 2 --backend numpi", 1, "Did you mean 'numpy'"),
        ("x.npy --rank 2 --memory lots", 1, "--memory 'lots'"),
        ("x.npy --rank 2 --memory 100", 1, "smallest budget"),
        ("x.npy --rank 2 --memory 1GB --backend numpy", 2, "--backend dask"),
        ("x.npy --rank 2 --mask nothing.npy", 1, "nothing.npy"),
        ("x.npy --rank 2 --variable X", 1, "--variable 'X'"),
    ],
)
def test_a_mistake_gets_a_message(run, X, line, code, message):
    assert message in run.refusal(f"decompose {line}", code=code)


@pytest.mark.parametrize(
    ("line", "code", "message"),
    [
        ("-o old.npz", 1, "--overwrite"),
        ("-o nowhere/m.npz", 1, "no folder nowhere"),
        ("-o m.pkl", 2, ".npz"),
        ("-o m.npz --export nowhere/m.csv", 1, "no folder nowhere"),
        ("-o data.npz --overwrite", 2, "it is the data"),
    ],
)
def test_outputs_are_checked_before_the_data_is_opened(run, line, code, message):
    for name in ("old.npz", "data.npz"):
        Path(name).write_text("not an array")
    assert message in run.refusal(f"decompose data.npz --rank 2 {line}", code=code)
    assert {path.read_text() for path in Path().iterdir()} == {"not an array"}


def test_a_truncated_file_and_a_full_disk_leave_the_earlier_model(run, X, full_disk):
    run("decompose x.npy --rank 2 -o m.npz")
    line, before = "decompose x.npy --rank 1 -o m.npz --overwrite", Path("m.npz").read_bytes()
    with full_disk(500):
        assert "m.npz" in run.refusal(line)
    os.truncate("x.npy", 1000)
    assert "x.npy" in run.refusal(line)
    assert Path("m.npz").read_bytes() == before
    assert sorted(os.listdir()) == ["m.npz", "x.npy"]


def test_a_model_is_not_taken_for_data(run, X):
    run("decompose x.npy --method tucker --rank 3 -o m.npz")
    assert "saved model" in run.refusal("decompose m.npz --rank 2")
    assert run.json("decompose m.npz --variable core --rank 2")["shape"] == [3, 3, 3]


def test_a_traceback_on_request(run):
    with pytest.raises(FileNotFoundError):
        run("--traceback info nothing.npy")


def test_on_a_cluster(run, X):
    from distributed import LocalCluster

    local = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": None}
    local["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, processes=False, **local) as cluster:
        there = f"--scheduler {cluster.scheduler_address}"
        facts = run.json(f"decompose x.npy --method tt --rank 2 -o m.npz {there}")
        for name in ("out.npy", "out.zarr"):
            run(f"reconstruct m.npz -o {name} {there}")
            np.testing.assert_allclose(mm.open(name), mm.load("m.npz").to_dense(), atol=1e-12)
    assert facts["relative_error"] == pytest.approx(mm.tt(X, 2).report.relative_error)


def test_a_scheduler_that_does_not_answer(run, X, monkeypatch):
    monkeypatch.setattr("multimode.cli.options.CONNECT_SECONDS", 0.1)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        assert f"answers at {address}" in run.refusal(
            "decompose x.npy --rank 2 --scheduler", address
        )


def test_help_is_complete_and_loads_nothing_heavy(run):
    script = """
import sys
from multimode.cli import COMMANDS, main
main(["--help"], standalone_mode=False)
assert "numpy" not in sys.modules
for name in COMMANDS:
    main([name, "--help"], standalone_mode=False)
heavy = {"dask", "matplotlib", "pandas", "scipy", "sklearn", "tensorly", "zarr"} & set(sys.modules)
assert not heavy, heavy
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, encoding="utf-8")
    assert done.stderr == ""
    assert done.stdout.count("Examples:") == 1 + len(COMMANDS)
    assert "Did you mean 'decompose'" in run.refusal("decompos", code=2)
