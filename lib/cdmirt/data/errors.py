"""The one error that bad input raises."""

from collections.abc import Iterable


class InputError(ValueError):
    """Input that cannot be analysed. The message names the file, item, person or cell."""


def listing(names: Iterable[object], most: int = 8) -> str:
    """Names for a message, cut short when there are many."""
    labels = [str(name) for name in names]
    rest = f" and {len(labels) - most} more" if len(labels) > most else ""
    return ", ".join(labels[:most]) + rest
