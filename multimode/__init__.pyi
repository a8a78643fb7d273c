from . import kernels, solvers, testing
from .algebra import (
    antisymmetrize,
    change_basis,
    contract,
    fold,
    inner,
    is_alternating,
    is_symmetric,
    khatri_rao,
    kronecker,
    mode_dot,
    mttkrp,
    multi_mode_dot,
    norm,
    outer,
    symmetrize,
    trace,
    unfold,
)
from .api import cp, decompose, hosvd, list_decompositions, load, register, tt, tucker
from .backends import (
    Backend,
    Kernel,
    NumPyBackend,
    Part,
    Tensor,
    TensorLyBackend,
    Together,
    Transform,
)
from .backends.dask_backend import DaskBackend
from .decompositions.planning import plan
from .decompositions.traits import traits
from .models import CP, Model, Report, TensorTrain, Tucker
from .registry import PluginError
from .regression.embedding import embed
from .regression.reduced_rank import ReducedRankRegression
from .regression.trains import TTClassifier, TTRegressor
from .report import write_report
from .selection import core_consistency, factor_match, outliers, select_rank
from .solvers.driver import iterate
from .sources import open
from .support.warnings import ConvergenceWarning, DegeneracyWarning

__all__ = [
    "CP",
    "Backend",
    "ConvergenceWarning",
    "DaskBackend",
    "DegeneracyWarning",
    "Kernel",
    "Model",
    "NumPyBackend",
    "Part",
    "PluginError",
    "ReducedRankRegression",
    "Report",
    "TTClassifier",
    "TTRegressor",
    "Tensor",
    "TensorLyBackend",
    "TensorTrain",
    "Together",
    "Transform",
    "Tucker",
    "antisymmetrize",
    "change_basis",
    "contract",
    "core_consistency",
    "cp",
    "decompose",
    "embed",
    "factor_match",
    "fold",
    "hosvd",
    "inner",
    "is_alternating",
    "is_symmetric",
    "iterate",
    "kernels",
    "khatri_rao",
    "kronecker",
    "list_decompositions",
    "load",
    "mode_dot",
    "mttkrp",
    "multi_mode_dot",
    "norm",
    "open",
    "outer",
    "outliers",
    "plan",
    "register",
    "select_rank",
    "solvers",
    "symmetrize",
    "testing",
    "trace",
    "traits",
    "tt",
    "tucker",
    "unfold",
    "write_report",
]
