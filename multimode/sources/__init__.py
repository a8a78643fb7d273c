"""Files and foreign arrays as lazy, picklable, labelled tensors."""

from multimode.sources.adapting import as_source
from multimode.sources.arrays import ArraySource, DaskSource, ForeignSource
from multimode.sources.base import Source
from multimode.sources.catalog import Variable
from multimode.sources.labels import Labels
from multimode.sources.opening import is_table, list_variables, open, read_columns

__all__ = [
    "ArraySource",
    "DaskSource",
    "ForeignSource",
    "Labels",
    "Source",
    "Variable",
    "as_source",
    "is_table",
    "list_variables",
    "open",
    "read_columns",
]
