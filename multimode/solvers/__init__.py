"""The iteration driver, row updates and constraints, and the one truncation routine.

The names in ``__init__.pyi`` are public, for the authors of plugins.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
