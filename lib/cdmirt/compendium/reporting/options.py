"""The options that `cdmirt report` and `cdmirt score` share."""

from collections.abc import Mapping
from typing import Any

from cdmirt.data.errors import InputError

STANDARD = 0.7  # the share of a skill's points that counts as mastery of a continuous skill


def check_standard(standard: float) -> None:
    if not 0 < standard < 1:
        raise InputError(f"`standard` is a share of the points, such as 0.7, not {standard!r}.")


def for_reading(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options of `read`, fit to be a notebook's parameters."""
    return {name: _plain(name, value) for name, value in options.items()}


def _plain(name: str, value: Any) -> Any:
    """The command line gives lists of texts."""
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, Mapping):
        return dict(value)
    words = list(value)
    if name == "waves" and len(words) == 1 and str(words[0]).isdecimal():
        return int(words[0])
    return words[0] if name in ("key", "replicate_weights") and len(words) == 1 else words
