"""Conformance kits for the authors of decompositions and backends. The built-ins pass them too."""

from multimode.testing.backend_checks import check_backend
from multimode.testing.decomposition_checks import check_decomposition
from multimode.testing.running import ConformanceError

__all__ = ["ConformanceError", "check_backend", "check_decomposition"]
