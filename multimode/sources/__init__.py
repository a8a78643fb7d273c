"""Files and foreign arrays as lazy, picklable, labelled tensors.

The names are listed in ``__init__.pyi``; each one's module loads when it is first used.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
