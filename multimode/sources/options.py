"""The choices that a file may leave to its reader."""

from dataclasses import dataclass
from typing import Any

COMBINE = ("mean", "sum", "min", "max", "first", "last")
ABSENT = ("fill", "missing")
DECIMAL = (".", ",")


@dataclass(frozen=True)
class Options:
    """The arguments of `open` that formats act on; it describes each."""

    combine: str | None = None
    absent: str | None = None
    sheet: str | None = None
    decimal: str | None = None
    dayfirst: bool | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        allowed: dict[str, tuple[Any, ...]] = {
            "combine": COMBINE,
            "absent": ABSENT,
            "decimal": DECIMAL,
            "dayfirst": (True, False),
        }
        for name, choices in allowed.items():
            if (value := getattr(self, name)) not in (None, *choices):
                raise ValueError(f"{name}={value!r}: choose from {', '.join(map(repr, choices))}.")
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError:
            raise ValueError(
                f"encoding={self.encoding!r} is unknown; common ones are cp1252 and utf-16."
            ) from None
