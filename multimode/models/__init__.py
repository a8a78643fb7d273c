"""Models and their reports: values that can be saved."""

from multimode.models.base import Adjustment, Model
from multimode.models.cp import CP
from multimode.models.report import Report
from multimode.models.train import TensorTrain
from multimode.models.tucker import Tucker

__all__ = ["CP", "Adjustment", "Model", "Report", "TensorTrain", "Tucker"]
