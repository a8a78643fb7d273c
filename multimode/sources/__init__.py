"""Files and foreign arrays as lazy, picklable, labelled tensors."""

from multimode.sources.arrays import ArraySource, DaskSource, ForeignSource
from multimode.sources.base import Source
from multimode.sources.labels import Labels
from multimode.sources.opening import as_source, open

__all__ = ["ArraySource", "DaskSource", "ForeignSource", "Labels", "Source", "as_source", "open"]
