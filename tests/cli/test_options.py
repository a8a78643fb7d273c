from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import multimode as mm


@pytest.mark.parametrize(
    "line",
    [
        "decompose 'd*.npz' --rank 2 -o data.npz",
        "decompose '~/data.npz' --rank 2 -o data.npz",
        "decompose x.npy --rank 2 --mask data.npz -o data.npz",
        "decompose x.npy --rank 2 --mask data.npz:seen -o data.npz",
        "regress data.npz x.npy -o data.npz",
        "regress x.npy data.npz -o data.npz",
        "regress x.npy data.npz --predictions x.npy",
    ],
)
def test_no_output_replaces_the_data(run, X, line, monkeypatch):
    monkeypatch.setenv("HOME", str(Path.cwd()))
    np.savez("data.npz", seen=X > 0)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert "it is the data" in run.refusal(line, "--overwrite", code=2)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_model_may_replace_its_start(run, X, model):
    model.save("m.npz")
    run("decompose x.npy --rank 2 --init m.npz -o m.npz --overwrite")


def test_a_quoted_name_may_hold_a_comma(run):
    pd.DataFrame(np.eye(3), columns=["a", "mass, g", "b"]).to_csv("x.csv", index=False)
    coords = run.json("info x.csv --columns", 'b, "mass, g"')["coords"]
    assert coords["column"] == {"first": "b", "last": "mass, g"}


def test_messages_spell_lists_as_the_command_line_does(run, X):
    assert "--dims a,b,: " in run.refusal("info x.npy --dims a,b,")


def test_constraints_as_text(run, X):
    run(
        "decompose x.npy --rank 2 --dims a,b,c -o m.npz --constraints",
        "0: nonnegative; c: orthogonal",
    )
    first, _, last = mm.load("m.npz").factors
    assert first.min() >= 0
    assert np.allclose(last.T @ last, np.eye(2))


def test_report_takes_a_mask_as_decompose_does(run, X, model):
    model.save("m.npz")
    np.savez("data.npz", X=X, seen=X < 2)
    run("report m.npz x.npy --mask data.npz:seen -o m.html")
