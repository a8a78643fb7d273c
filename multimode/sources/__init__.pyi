from .adapting import as_source
from .arrays import ArraySource, ForeignSource, library_of, unmasked
from .base import Source, regular_chunks
from .catalog import Variable
from .dask_arrays import DaskSource, TiledSource
from .labels import Labels
from .npy import RawSource, open_npy
from .opening import is_table, list_variables, open, read_columns

__all__ = [
    "ArraySource",
    "DaskSource",
    "ForeignSource",
    "Labels",
    "RawSource",
    "Source",
    "TiledSource",
    "Variable",
    "as_source",
    "is_table",
    "library_of",
    "list_variables",
    "open",
    "open_npy",
    "read_columns",
    "regular_chunks",
    "unmasked",
]
