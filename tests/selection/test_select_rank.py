import json
import threading

import numpy as np
import pytest
from backends import put
from click.testing import CliRunner

import multimode as mm
from multimode.backends import as_tensors
from multimode.cli import main
from multimode.kernels.validation import RandomCells
from multimode.selection.sharing import side_by_side
from multimode.selection.verdict import Table, recommend


def test_the_planted_rank_is_found_in_19_of_20_noisy_problems(planted):
    ranks = [2 + seed % 5 for seed in range(20)]
    found = [
        mm.select_rank(planted(rank, (16, 15, 14), 0.3, seed), ranks=range(1, rank + 3)).rank
        for seed, rank in enumerate(ranks)
    ]
    assert np.count_nonzero(np.equal(found, ranks)) >= 19


@pytest.mark.parametrize("missing", [0, 0.2])
def test_every_backend_finds_the_rank_and_the_noise(planted, backend, missing):
    X = planted(2)
    X[np.random.default_rng(0).random(X.shape) < missing] = np.nan
    found = mm.select_rank(put(X, backend), "cp", [1, 2, 3], restarts=1, backend=backend)
    assert found.rank == found.model.rank == 2
    error = np.sqrt(np.nansum((X - found.model.to_dense()) ** 2) / np.nansum(X**2))
    assert found.table["error"][1] == pytest.approx(error, rel=1e-3)
    assert found.table["held_out"][1] == pytest.approx(0.1, rel=0.3)
    assert found.table["core_consistency"][1] > 99
    assert min(found.table["stability"][1], found.table["split_half"][1]) > 0.99


def test_hidden_cells_are_not_learned():
    noise = np.random.default_rng(0).standard_normal((12, 12, 12))
    found = mm.select_rank(noise, "tucker", [2, 8])
    assert found.table["error"][1] < 0.8
    assert min(found.table["held_out"]) > 0.99
    assert "no such structure" in found.reason


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex128])
@pytest.mark.parametrize("method", ["cp", "tucker"])
def test_exact_data_gets_its_own_rank(planted, method, dtype):
    X = planted(2, noise=0).astype(dtype) * (1 + 1j if dtype is np.complex128 else 1)
    found = mm.select_rank(X, method, range(1, 5))
    assert found.rank == 2
    assert found.model.dtype == dtype


def test_tucker_and_trains_take_a_rank_for_each_mode():
    rng = np.random.default_rng(0)
    factors = [rng.standard_normal((14, rank)) for rank in (4, 3, 2)]
    X = mm.Tucker(rng.standard_normal((4, 3, 2)), factors).to_dense()
    X += 0.05 * X.std() * rng.standard_normal(X.shape)
    assert mm.select_rank(X, "tucker", [5, (4, 3, 2), 2, (4, 4, 2), 3]).rank == (4, 3, 2)
    assert mm.select_rank(X, "tt", [(3, 2), (4, 2), (4, 4), 6]).rank == (4, 2)


def test_a_gross_error_on_few_hidden_cells_is_not_put_down_to_chance(planted):
    assert mm.select_rank(planted(2, (10, 3, 2), 0.01), "tucker", [1, 2]).rank == 2


def test_a_matrix_is_judged_by_prediction_alone(planted):
    found = mm.select_rank(planted(3, (40, 30)), ranks=range(1, 6))
    assert found.rank == 3
    assert "core_consistency" not in found.table


def test_options_and_labels_reach_the_model(labelled):
    found = mm.select_rank(abs(labelled), ranks=[1, 2], samples="time", nonnegative=True)
    assert found.model.dims == labelled.dims
    assert min(factor.min() for factor in found.model.factors) >= 0


@pytest.mark.parametrize(("method", "options"), [("cp", {}), ("tucker", {"max_iter": 1})])
def test_ranks_and_restarts_share_reads_of_a_file(planted, tmp_path, method, options):
    np.save(path := tmp_path / "x.npy", X := planted(2, (30, 30, 30)))
    few, many = (
        mm.select_rank(path, method, ranks, restarts=restarts, backend="dask", **options)
        for ranks, restarts in (([2, 3], 0), ([1, 2, 3, 4, 5], 2))
    )
    assert few.rank == many.rank == 2
    assert many.model.report.passes <= few.model.report.passes + 5
    in_memory = mm.select_rank(X, method, [2, 3], restarts=0, **options)
    np.testing.assert_allclose(few.table["held_out"], in_memory.table["held_out"], rtol=0.02)


def test_a_failing_fit_releases_the_others():
    (tensor,) = as_tensors(put(np.ones((4, 4)), "dask"))
    before = threading.active_count()

    class Broken(mm.Kernel):
        def __call__(self, ops, ranges, block):
            raise OSError("unreadable")

    for failing in (lambda t: t.reduce(Broken()), lambda t: Broken()(None, None, None)):
        with pytest.raises(OSError, match="unreadable"):
            side_by_side([(lambda t: t.to_numpy().sum(), tensor), (failing, tensor)])
    assert threading.active_count() <= before


def test_hidden_cells_do_not_depend_on_the_blocks():
    cells = RandomCells((40, 50, 60), 0.1, np.random.default_rng(0))
    whole, part = cells(np.s_[:40, :50, :60]), np.s_[3:9, 10:50, 7:8]
    assert np.array_equal(cells(part), whole[part])
    assert whole.mean() == pytest.approx(0.1, abs=0.005)
    values = np.linalg.svd(whole.reshape(40, -1) - 0.1, compute_uv=False)
    assert values[0] < 1.4 * values[-1]


@pytest.mark.parametrize(
    ("consistency", "stability", "halves", "degenerate", "expected"),
    [
        (99, 1.0, 0.5, False, 1),
        (10, 0.5, 0.95, False, 1),
        (10, 1.0, 0.5, False, 0),
        (99, 0.5, 0.5, False, 0),
        (10, 1.0, np.nan, False, 1),
        (99, 1.0, 1.0, True, 0),
    ],
)
def test_no_one_check_rejects_a_rank(consistency, stability, halves, degenerate, expected):
    table = Table(
        rank=[1, 2],
        held_out=[0.5, 0.1],
        core_consistency=[100, consistency],
        stability=[1.0, stability],
        split_half=[1.0, halves],
        degenerate=[False, degenerate],
    )
    assert recommend(table, [False, True])[0] == expected


@pytest.mark.parametrize(
    ("arguments", "kind", "message"),
    [
        ({"ranks": 3}, TypeError, "ranks=3"),
        ({"ranks": []}, ValueError, "empty"),
        ({"ranks": range(3)}, ValueError, "rank=0"),
        ({"ranks": [(2, 2, 2)]}, TypeError, "whole number"),
        ({"error": 0.1}, TypeError, "takes no error="),
        ({"samples": 3}, ValueError, "out of range"),
        ({"nonegative": True}, TypeError, "nonnegative"),
        ({"method": "cq"}, ValueError, "cp"),
        ({}, ValueError, "only zeros"),
    ],
)
def test_wrong_arguments_are_named(arguments, kind, message):
    with pytest.raises(kind, match=message):
        mm.select_rank(np.zeros((4, 4, 4)), **arguments)


def test_the_rank_command(planted, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", planted(2))

    def run(line):
        return CliRunner().invoke(main, ["rank", "x.npy", *line.split()])

    facts = json.loads(run("--ranks 1-3 -o m.npz --report r.html --json").stdout)
    assert facts["table"]["rank"] == [1, 2, 3]
    assert facts["rank"] == mm.load("m.npz").rank == 2
    assert "Rank 2 is recommended" in (tmp_path / "r.html").read_text("utf-8")
    assert "Rank (2, 2, 2) is recommended" in run("--method tucker --ranks 1,2x2x2,4").stdout
    for wrong in "3-1", "a", "1-2-3", "2x":
        assert "write such as" in run(f"--ranks {wrong}").stderr
