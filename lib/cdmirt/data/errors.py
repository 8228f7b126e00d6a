"""The errors that bad or absent input raises."""

from collections.abc import Iterable


class InputError(ValueError):
    """Input that cannot be analysed. The message names the file, item, person or cell."""


class DataUnavailable(RuntimeError):
    """A data set that cannot be had. The message says what to download and where to put it."""


def listing(names: Iterable[object], most: int = 8) -> str:
    """Names for a message, cut short when there are many."""
    labels = [str(name) for name in names]
    rest = f" and {len(labels) - most} more" if len(labels) > most else ""
    return ", ".join(labels[:most]) + rest
