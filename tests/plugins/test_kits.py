from dataclasses import field

import numpy as np
import pytest
from backends import BACKENDS

import multimode as mm
from multimode.decompositions.hosvd import hosvd
from multimode.testing import ConformanceError, check_backend, check_decomposition
from multimode.testing.decomposition_checks import CHECKS


@pytest.mark.parametrize("method", ["cp", "hosvd", "tucker", "tt"])
def test_every_built_in_method_conforms_on_every_backend(method):
    check_decomposition(method, rank=2, backends=BACKENDS)


def test_every_built_in_backend_conforms(backend):
    check_backend(backend)


def spoiled(change):
    """HOSVD, with its model passed through `change`."""

    def method(tensor, rank):
        """A faulty decomposition."""
        return change(tensor, hosvd(tensor, rank).replace(report=None))

    return method


def running(kernel):
    """HOSVD, after a pass of the function `kernel`."""
    instance = type("Faulty", (mm.Kernel,), {"__call__": staticmethod(kernel)})()
    return spoiled(lambda tensor, model: [tensor.reduce(instance), model][1])


def scribble(ops, ranges, block):
    block[...] = 0
    return 0


def held_whole(tensor, model):
    return model if tensor.to_numpy().size else None


def scaled_by(factor):
    return spoiled(lambda tensor, model: model.replace(core=model.core * factor(tensor)))


class Misplaced(mm.Tucker):
    def decode(self, ranges):
        return super().decode(tuple(slice(0, len(range(s.start, s.stop))) for s in ranges))


class Forgetful(mm.Tucker):
    def content(self):
        return super().content() | {"core": 0 * self.core}


class Widening(mm.Tucker):
    gain: float = field(default=1.0, kw_only=True)

    def decode(self, ranges):
        return super().decode(ranges) * np.float64(self.gain)


def recast(kind):
    return spoiled(lambda tensor, model: kind(model.core, model.factors))


def with_center(tensor, rank, center=False):
    """Its option would never reach it."""
    return hosvd(tensor, rank)


FAULTS = [
    ("description", lambda tensor, rank: hosvd(tensor, rank)),
    ("description", with_center),
    ("decoding", recast(Misplaced)),
    ("true_error", spoiled(lambda tensor, model: model.replace(report=mm.Report(0.001)))),
    ("dtypes", recast(Widening)),
    ("dtypes", spoiled(lambda tensor, model: model.replace(core=model.core.real))),
    ("inputs", running(scribble)),
    ("scales", scaled_by(lambda tensor: float(tensor.squared_norm > 1))),
    ("reproducibility", scaled_by(lambda tensor: 1 + 1e-9 * np.random.default_rng().random())),
    ("reproducibility", scaled_by(lambda tensor: 1 + 0 * np.random.rand())),  # noqa: NPY002
    ("blocks", running(lambda ops, ranges, block: np.sum(block**2))),
    ("blocks", running(lambda ops, ranges, block: ops.reshape(block, (12, 90)))),
    ("agreement", scaled_by(lambda tensor: 1 + 0.01 * (tensor.backend.name == "dask"))),
    ("missing_cells", mm.traits(missing=True)(spoiled(lambda tensor, model: model))),
    ("memory", spoiled(held_whole)),
    ("saving", recast(Forgetful)),
]


@pytest.mark.parametrize(("check", "method"), FAULTS)
def test_the_kit_catches_a_faulty_decomposition(check, method):
    others = {one.__name__ for one in CHECKS} - {check}
    check_decomposition(spoiled(lambda tensor, model: model), rank=2, skip=others)
    with pytest.raises(ConformanceError, match=f"  {check}: ") as caught:
        check_decomposition(method, rank=2, skip=others)
    assert list(caught.value.failures) == [check]


def test_an_unknown_check_cannot_be_skipped():
    with pytest.raises(ValueError, match="'memory'"):
        check_decomposition("cp", rank=2, skip=["memroy"])


def all_but_the_last(self, job, blocking, done):
    return map(job.run, blocking.tasks()[:-1] or blocking.tasks())


def in_one_block(self, job, blocking, done):
    yield job.run([tuple(slice(0, size) for size in job.call.shape)])


def swallowing(self, kernel, *tensors):
    try:
        return mm.NumPyBackend.reduce(self, kernel, *tensors)
    except ArithmeticError:
        return 0


@pytest.mark.parametrize(
    ("check", "members"),
    [
        ("conversions", {"like": lambda self, array, block: np.asarray(array)}),
        ("operations", {"conj": lambda self, block: block}),
        ("operations", {"conj": lambda self, block: np.conj(block, out=block)}),
        ("operations", {"reshape": lambda self, block, shape: block.reshape(shape, order="A")}),
        ("reduction", {"visit": all_but_the_last, "_is_one_block": lambda self, call: False}),
        ("mapping", {"persist": lambda self, tensor: tensor.local(0 * tensor.to_numpy())}),
        ("errors", {"reduce": swallowing}),
        ("memory", {"visit": in_one_block}),
        ("decompositions", {"matmul": lambda self, left, right: 1.1 * left @ right}),
    ],
)
def test_the_kit_catches_a_faulty_backend(check, members):
    with pytest.raises(ConformanceError) as caught:
        check_backend(type("Faulty", (mm.NumPyBackend,), members)(), dtypes=["complex128"])
    assert check in caught.value.failures
