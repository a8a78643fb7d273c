"""Fitting every rank, from several starts, in shared reads."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from multimode.backends import Tensor
from multimode.decompositions.accuracy import relative
from multimode.decompositions.arguments import bind
from multimode.decompositions.cp import cp
from multimode.decompositions.cp.degeneracy import diverging
from multimode.decompositions.cp.search import compress_for, fit_core, polish
from multimode.decompositions.cp.starts import random_start
from multimode.decompositions.fitting import Decomposition, fit_tensor
from multimode.models import CP, Model, Report
from multimode.selection.sharing import side_by_side
from multimode.solvers.compression import Compression
from multimode.solvers.linalg import double
from multimode.support.types import Array

BRIEF: dict[str, Any] = {"max_iter": 100, "tol": 1e-5}
"""A CP fit with too many components creeps on for long, and its last digits decide nothing."""


@dataclass(frozen=True)
class Candidates:
    """The decomposition `function` with the user's `options`, at each of `ranks`."""

    name: str
    function: Decomposition
    options: dict[str, Any]
    seed: int
    ranks: Sequence[Any]

    @property
    def is_cp(self) -> bool:
        return self.function is cp

    def settings(self, rank: Any, start: int = 0, **defaults: Any) -> dict[str, Any]:
        """The arguments for one fit; any `start` but the first is random."""
        own = defaults | self.options | {"rank": rank} | ({"init": "random"} if start else {})
        return bind(self.name, self.function, (), own, self.seed + start)

    def fit(self, tensors: Sequence[Tensor], restarts: int = 0) -> list[list[list[Model]]]:
        """For each of `tensors` and each rank, the usual fit and then those from random starts."""
        asked = {k for k, value in self.options.items() if value is not None and value is not False}
        if self.is_cp and asked <= BRIEF.keys() and tensors[0].weights is None:
            fit_all = partial(self._fit_compressed, restarts=restarts)
            return side_by_side([(fit_all, tensor) for tensor in tensors])
        tasks = [
            (partial(self._fit_one, rank=rank, start=start), tensor)
            for tensor in tensors
            for rank in self.ranks
            for start in range(1 + restarts)
        ]
        models = iter(side_by_side(tasks))
        return [[[next(models) for _ in range(1 + restarts)] for _ in self.ranks] for _ in tensors]

    def _fit_one(self, tensor: Tensor, rank: Any, start: int) -> Model:
        settings = self.settings(rank, start, **(BRIEF if self.is_cp else {}))
        return fit_tensor(self.function, tensor, settings)

    def _fit_compressed(self, tensor: Tensor, restarts: int) -> list[list[Model]]:
        """Unconstrained CP of complete data: one compression serves all ranks and starts."""
        rng = np.random.default_rng(self.seed)
        small = compress_for(tensor, max(self.ranks), rng)
        core = tensor.local(double(small.core.to_numpy()))
        outside = max(tensor.squared_norm - core.squared_norm, 0)
        limits = {key: self.options.get(key, brief) for key, brief in BRIEF.items()}

        def restart(rank: int) -> list[Array]:
            start = random_start(core, rank, rng)
            factors, _ = polish(core, start, **limits)
            return [small.bases[mode] @ factor for mode, factor in enumerate(factors)]

        def reported(factors: list[Array]) -> Model:
            model = CP(np.ones(factors[0].shape[1]), factors).canonical()
            lost = tensor.local(core_residual(small, model)).squared_norm
            error = relative(outside + lost, tensor)
            return model.replace(
                report=Report(error, diverging=diverging(model, error, tensor.eps))
            )

        return [
            [
                reported(fit_core(tensor, small, rank, 1, rng, **limits)),
                *(reported(restart(rank)) for _ in range(restarts)),
            ]
            for rank in self.ranks
        ]


def core_residual(small: Compression, model: CP) -> Array:
    """What `model`, whose factors lie within the bases of `small`, leaves of its core."""
    inside = [small.bases[mode].conj().T @ factor for mode, factor in enumerate(model.factors)]
    return np.asarray(small.core.to_numpy() - CP(model.weights, inside).to_dense())
