"""CSV, TSV, xlsx and Parquet tables: as named columns, or in long form as a tensor.

Every module here needs pyarrow, so the package is imported only once a table is opened.
"""

from multimode.support.optional import require

require("pyarrow", "Reading a table")
