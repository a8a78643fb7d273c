"""Every built-in algorithm, unchanged, on a backend that the package has never heard of."""

from pathlib import Path

import array_api_strict as xp
import numpy as np
import pytest

import multimode as mm
from multimode.backends import choose
from multimode.testing.decomposition_checks import CHECKS
from multimode.testing.samples import planted

SOURCE = Path(__file__).with_name("array_api_backend.py").read_text()

rng = np.random.default_rng(0)
X, CUBE, MATRIX = planted((12, 10, 9)), rng.random((4, 4, 4)), rng.random((4, 4))
HOLED = np.where(rng.random(X.shape) < 0.1, np.nan, X)
FACTORS = [rng.random((size, 2)) for size in X.shape]
POINTS = rng.random((60, 4))
TARGETS = POINTS @ rng.random((4, 3)) + 0.01 * rng.random((60, 3))
MODEL = mm.cp(X, 2)

pytestmark = pytest.mark.filterwarnings("ignore::multimode.ConvergenceWarning")

FITS = {
    "plain ALS": lambda b: mm.cp(X, 2, solver="als", max_iter=5, tol=0, backend=b),
    "complex CP": lambda b: mm.cp(X * (1 + 2j), 2, backend=b),
    "non-negative CP": lambda b: mm.cp(X, 2, nonnegative=True, max_iter=20, backend=b),
    "missing CP": lambda b: mm.cp(HOLED, 2, max_iter=20, backend=b),
    "weighted complex CP": lambda b: mm.cp(X * 1j, 2, weights=X[0], max_iter=20, backend=b),
    "preprocessed CP": lambda b: mm.cp(HOLED, 1, center=0, scale=1, max_iter=20, backend=b),
    "tiny values": lambda b: mm.tt(X * 1e-200, 2, backend=b).to_dense() * 1e200,
    "a long mode": lambda b: mm.cp(planted((1500, 4, 3)), 2, backend=b),
    "sketched Tucker": lambda b: mm.tucker(planted((120, 110, 6)), 2, backend=b),
    "Tucker by error": lambda b: mm.tucker(X, error=0.05, backend=b),
    "masked Tucker": lambda b: mm.tucker(X, 2, mask=HOLED > 0, max_iter=5, backend=b),
    "HOSVD": lambda b: mm.hosvd(X, backend=b),
    "TT by error": lambda b: mm.tt(X, error=0.05, backend=b),
    "missing TT": lambda b: mm.tt(HOLED, 2, backend=b),
    "impute": lambda b: MODEL.impute(HOLED, backend=b),
    "errors": lambda b: np.array(MODEL.errors(HOLED, backend=b)),
    "transform": lambda b: MODEL.transform(HOLED, backend=b),
    "select_rank": lambda b: mm.select_rank(X, "cp", ranks=[1, 2], backend=b).model,
    "regression": lambda b: mm.ReducedRankRegression(backend=b).fit(POINTS, TARGETS).coef_,
    "weighted regression": lambda b: (
        mm.ReducedRankRegression(2, backend=b).fit(POINTS, TARGETS, POINTS[:, 0]).predict(POINTS)
    ),
    "wide regression": lambda b: mm.ReducedRankRegression(2, backend=b).fit(X, X[:, 0]).coef_,
    "TT regression": lambda b: (
        mm.TTRegressor(2, backend=b).fit(POINTS, TARGETS[:, 0]).predict(POINTS)
    ),
    "TT classifier": lambda b: (
        mm.TTClassifier(2, backend=b).fit(POINTS, POINTS[:, 0] > 0.5).predict(POINTS) * 1
    ),
}

CALLS = [
    (mm.core_consistency, MODEL, X),
    (mm.norm, X),
    (mm.inner, X, X),
    (mm.outer, [MATRIX, MATRIX[0]]),
    (mm.kronecker, [MATRIX, MATRIX]),
    (mm.khatri_rao, FACTORS),
    (mm.mode_dot, CUBE, MATRIX, 1),
    (mm.multi_mode_dot, CUBE, [MATRIX] * 3),
    (mm.mttkrp, X, FACTORS, 1),
    (mm.contract, "ijk,jr,kk->ri", CUBE, MATRIX, MATRIX),
    (mm.trace, CUBE, 0, 2),
    (mm.change_basis, CUBE, MATRIX, "udd"),
    (mm.unfold, X, 1),
    (mm.fold, X.reshape(12, -1), 0, X.shape),
    (mm.symmetrize, CUBE),
    (mm.antisymmetrize, CUBE),
    (mm.is_symmetric, CUBE),
    (mm.is_alternating, CUBE),
]
FITS |= {f.__name__: lambda b, f=f, given=given: f(*given, backend=b) for f, *given in CALLS}


@pytest.fixture(autouse=True)
def _installed(install):
    install("array-api-backend", SOURCE, {"array-api": "ArrayApiBackend"}, group="backends")


def test_it_is_short_and_conforms():
    assert len(SOURCE.splitlines()) < 100
    mm.testing.check_backend("array-api")


@pytest.mark.parametrize("method", ["cp", "hosvd", "tucker", "tt"])
def test_each_method_agrees_on_it_chunk_by_chunk(method):
    elsewhere = {check.__name__ for check in CHECKS} - {"agreement"}
    mm.testing.check_decomposition(method, rank=2, backends=["array-api"], skip=elsewhere)


def test_it_takes_its_own_arrays():
    model = mm.tt(xp.asarray(X, device=xp.Device("device1")), 2, backend="array-api")
    assert model.report.backend == "array-api"
    assert np.allclose(model.to_dense(), mm.tt(X, 2).to_dense())


@pytest.mark.parametrize("name", FITS)
def test_each_algorithm_gives_numpys_result(name):
    found, wanted = FITS[name]("array-api"), np.asarray(FITS[name]("numpy"))
    if hasattr(found, "__dlpack__"):
        found = choose("array-api", []).backend.to_numpy(found)
    np.testing.assert_allclose(found, wanted, atol=1e-4 * abs(1 * wanted).max())
