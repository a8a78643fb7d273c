"""Wording shared by messages and summaries."""

from collections.abc import Iterable


def format_bytes(count: float) -> str:
    """A size in decimal units, such as ``2.15 GB``."""
    from decimal import Decimal

    size = Decimal(int(count))  # a long train's dense size is beyond any float
    for unit in ("B", "kB", "MB", "GB", "TB", "PB"):
        if size < 999.5:
            return f"{float(size):.3g} {unit}"
        size /= 1000
    return f"{Decimal(int(count)):.2e} B"


def format_shape(shape: Iterable[int]) -> str:
    """A shape such as ``5×201×61``."""
    return "×".join(map(str, shape))


def suggestion(name: str, choices: Iterable[str]) -> str:
    """A sentence that offers the choice nearest to a mistyped `name`, and lists them all."""
    from difflib import get_close_matches

    known = sorted(choices)
    nearest = get_close_matches(name.lower(), known, n=1)
    listing = f"Choose from: {', '.join(known)}."
    return f"Did you mean {nearest[0]!r}? {listing}" if nearest else listing
