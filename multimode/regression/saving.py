"""A fitted regression as an archive of plain arrays."""

from math import prod
from typing import Any, Self

import numpy as np

from multimode.models import archive
from multimode.regression.fitted import FittedMixin
from multimode.regression.fitting import Fit
from multimode.regression.path import RankPath
from multimode.regression.predictor import Predictor
from multimode.regression.settings import is_count
from multimode.support.files import StrPath

_NAMES = ("feature_names_in_", "target_names_")


class SavingMixin(FittedMixin):
    """Saving and loading for `ReducedRankRegression`."""

    get_params: Any

    def save(self, path: StrPath) -> None:
        """Write the model to a .npz file without pickle, which `multimode.load` reads.

        Every rank is kept. The backend, a splitter (but for its name) and what `partial_fit`
        would continue from are not.
        """
        fit, given = self._result, self.get_params(deep=False)
        parameters = {name: given[name] for name in ("rank", "fit_intercept", "weighting")}
        parameters["alpha"] = np.asarray(given["alpha"]).tolist()
        parameters["cv"] = given["cv"] if is_count(given["cv"]) else type(given["cv"]).__name__
        names = {name: getattr(self, name, None) for name in _NAMES}
        content = {
            "parameters": parameters,
            "fit": {**vars(fit), "predictor": vars(fit.predictor), "path": dict(fit.path)},
            "names": {key: value.astype(str) for key, value in names.items() if value is not None},
            "shapes": (self._x_shape, self._y_shape),
            "x_dims": self._x_dims,
            "single": self._dtype == np.float32,
            "n_samples": self.n_samples_seen_,
        }
        archive.write(path, archive.describe(self, content))

    @classmethod
    def from_content(cls, content: dict[str, Any]) -> Self:
        """The model whose archive has this content."""
        model, fit = cls(**content["parameters"]), content["fit"]
        parts = {"predictor": Predictor(**fit["predictor"]), "path": RankPath(**fit["path"])}
        model._fit, model._moments, model.target_names_ = Fit(**{**fit, **parts}), None, None
        model._x_shape, model._y_shape = content["shapes"]
        model._x_dims = content.get("x_dims")  # older files lack it
        model._dtype = np.dtype(np.float32 if content["single"] else np.float64)
        model.n_features_in_, model.n_samples_seen_ = prod(model._x_shape), content["n_samples"]
        for name in content["names"].keys() & _NAMES:
            setattr(model, name, content["names"][name].astype(object))
        return model
