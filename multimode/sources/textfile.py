"""Opening text."""

import gzip
from pathlib import Path
from typing import TextIO


def open_text(path: Path, encoding: str | None = None) -> TextIO:
    """Open a text file, through gzip if it is named so, with its line ends left as they are."""
    encoding = encoding or "utf-8-sig"
    if path.suffix.lower() == ".gz":
        return gzip.open(path, "rt", encoding=encoding, newline="")
    return path.open(encoding=encoding, newline="")
