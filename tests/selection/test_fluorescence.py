import re
import runpy
from pathlib import Path

import numpy as np
import pytest

import multimode as mm

EXAMPLE = Path(__file__).parents[2] / "examples" / "fluorescence.py"


def test_amino_has_three_components(data_dir):
    found = mm.select_rank(data_dir / "dense/amino.npy", "cp", range(1, 6))
    assert found.rank == 3
    assert found.model.report.squared_error <= 1445118
    # Neither prediction nor split halves would have found that alone.
    assert found.table["held_out"][3] < found.table["held_out"][2]
    assert found.table["core_consistency"][2] > 99
    assert found.table["core_consistency"][3] < 0
    assert "core consistency" in found.reason


def test_dorrits_saturated_samples_are_flagged(data_dir):
    X = np.load(data_dir / "dense/dorrit_raw.npy")
    saturated = np.argsort(-np.isnan(X).sum(axis=(1, 2)))[:4]
    X = X[:, 50:301, 6:]
    found = mm.outliers(mm.cp(X, 4, nonnegative=True), X)
    assert len(found.flagged) >= 3
    assert set(found.flagged[:3]) <= set(saturated)


@pytest.mark.parametrize("drop", [4, 0])
def test_dorrits_concentrations_need_four_samples_dropped(data_dir, monkeypatch, capsys, drop):
    files = [data_dir / f"dense/dorrit_{name}.npy" for name in ("raw", "concentrations")]
    options = f"--emission 200 750 --excitation 200 315 --drop {drop} --standards".split()
    monkeypatch.setattr("sys.argv", ["fluorescence.py", str(files[0]), *options, str(files[1])])
    result = runpy.run_path(str(EXAMPLE))
    known = np.delete(np.load(files[1]), result["dropped"], axis=0)
    correlations = np.corrcoef(known.T, result["found"].T)[:4, 4:].diagonal()
    printed = re.findall(r"correlation (\S+)", capsys.readouterr().out)
    np.testing.assert_allclose(np.array(printed, float), correlations, atol=1e-4)
    assert correlations.min() >= 0.97 if drop else correlations.min() < 0.6
