from .adapting import as_source
from .arrays import ArraySource, DaskSource, ForeignSource, library_of, unmasked
from .base import Source, regular_chunks
from .catalog import Variable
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
