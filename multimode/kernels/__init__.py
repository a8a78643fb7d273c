"""The mathematics of one block.

The names in ``__init__.pyi`` are public, for the authors of plugins.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
