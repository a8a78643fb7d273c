"""``multimode regress``."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose
from sklearn.model_selection import GroupKFold

import multimode as mm
from multimode.cli import main

RRR = mm.ReducedRankRegression


def regress(line):
    return CliRunner().invoke(main, ["regress", *line.split()], catch_exceptions=False)


@pytest.fixture
def data(planted, tmp_path, monkeypatch):
    """X, Y and a frame of them, saved in the current folder."""
    monkeypatch.chdir(tmp_path)
    X, Y = planted(60, 3, 4)
    frame = pd.DataFrame(np.c_[X, Y], columns=["a", "b", "c", "y1", "y2", "y3", "=y4"])
    frame["farm"], frame["w"] = [f"farm {i % 6}" for i in range(60)], 1 + np.arange(60) % 2
    frame.to_csv("data.csv", index=False, sep=";", decimal=",")
    frame.to_parquet("data.parquet")
    np.save("X.npy", X)
    np.save("Y.npy", Y.reshape(60, 2, 2))
    np.savez("both.npz", X=X, Y=Y)
    return X, Y, frame


@pytest.mark.parametrize("how", ["", "--memory 20MB", "--backend tensorly:pytorch"])
def test_fit_save_and_predict(data, how):
    X, Y, _ = data
    result = regress(f"X.npy Y.npy -o model.npz --predictions fitted.npy {how}")
    expected = RRR().fit(X, Y.reshape(60, 2, 2))
    assert expected.path_.table(2) in result.stdout
    assert_allclose(np.load("fitted.npy"), expected.predict(X))
    regress(f"X.npy --model model.npz --rank 1 --predictions new.csv {how}")
    written = pd.read_csv("new.csv")
    assert list(written) == ["y_0_0", "y_0_1", "y_1_0", "y_1_1"]
    assert_allclose(written, expected.predict(X, rank=1).reshape(60, 4))


@pytest.mark.parametrize("file", ["data.csv", "data.parquet"])
def test_tables_by_column_names(data, file):
    X, Y, frame = data
    line = f"{file} --y-columns *y* --weights w --groups farm --cv 3 --alpha 0,1 -o m.npz --json"
    facts = json.loads(regress(line).stdout)
    expected = RRR(alpha=[0, 1], cv=GroupKFold(3)).fit(X, Y, frame.w, frame.farm)
    assert (facts["inputs"], facts["rank"]) == (["a", "b", "c"], expected.rank_)
    assert_allclose(facts["path"]["cv_error"], expected.path_.cv_error)
    frame[["w", "c", "a", "b"]].to_csv("new.csv", index=False)
    regress("new.csv --model m.npz --predictions out.csv")
    written = pd.read_csv("out.csv")
    assert list(written) == ["y1", "y2", "y3", "'=y4"]
    assert_allclose(written, expected.predict(X))


def test_text_columns_are_left_out_with_a_warning(data):
    result = regress("data.csv --y-columns *y* --rank full")
    assert "'farm'" in result.stderr
    assert "a, b, c, w" in result.stdout


def test_variables_of_one_file(data):
    line = "both.npz --x-variable X --y-variable Y --rank 3 --no-intercept -o m.npz --json"
    assert json.loads(regress(line).stdout)["path"]["cv_error"] == [None] * 3
    assert_allclose(mm.load("m.npz").coef_, RRR(3, fit_intercept=False).fit(*data[:2]).coef_)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("X.npy", "Y_FILE"),
        ("X.npy absent.npy", "absent.npy"),
        ("both.npz --y-variable Y", "--x-variable"),
        ("X.npy both.npz", "--y-variable"),
        ("X.npy --y-columns a", "--y-columns"),
        ("data.csv --y-columns y5", "no column 'y5'"),
        ("data.csv --y-columns y1 --x-columns farm", "not a number"),
        ("data.csv --y-columns y1 --x-columns *1,a", "both an input and an output"),
        ("X.npy Y.npy --rank clif", "cliff"),
        ("X.npy Y.npy --alpha much", "--alpha"),
        ("X.npy Y.npy --cv 61", "--cv 61"),
        ("X.npy Y.npy -o both.npz", "--overwrite"),
        ("X.npy --model both.npz", "--predictions"),
        ("X.npy --model both.npz --predictions p.npy", "not saved by multimode"),
        ("X.npy --model both.npz --predictions p.npy --alpha 1", "--alpha"),
    ],
)
def test_mistakes_get_a_message(data, line, words):
    result = regress(line)
    assert result.exit_code
    assert words in result.stderr
    assert not result.stdout
    assert not Path("p.npy").exists()


def test_few_groups_across_several_files(data):
    frame = data[2].assign(farm=np.repeat(["c", "a", "b"], 20))
    frame[:30].to_csv("part1.csv", index=False)
    frame[30:].to_csv("part2.csv", index=False)
    line = "part*.csv --y-columns *y* --x-columns a,b,c --groups farm --json"
    expected = RRR(cv=GroupKFold(3)).fit(*data[:2], groups=frame.farm)
    errors = json.loads(regress(line).stdout)["path"]["cv_error"]
    assert_allclose(errors, expected.path_["cv_error"])
    assert "--cv 4 is more folds than the 3 groups" in regress(f"{line} --cv 4").stderr
