"""What the figures of one fit share: a grid of panels, a colour, and a choice of what to draw."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from cdmirt.data.errors import InputError, listing
from cdmirt.models.result import Fit
from cdmirt.plots.theme import palette

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_PANELS = 60


def new_panels(
    count: int,
    most_columns: int,
    size: tuple[float, float],
    least: tuple[float, float] = (4.5, 2.6),
    **options: Any,
) -> tuple[Figure, list[Axes]]:
    import matplotlib.pyplot as plt

    columns = min(count, most_columns)
    rows = -(-count // columns)
    inches = (max(size[0] * columns, least[0]), max(size[1] * rows, least[1]))
    figure, grid = plt.subplots(rows, columns, figsize=inches, squeeze=False, **options)
    for spare in grid.ravel()[count:]:
        spare.remove()
    for above in grid.ravel()[max(count - columns, 0) : count]:
        above.tick_params(labelbottom=True)
    return figure, list(grid.ravel()[:count])


def colour_of(fit: Fit[Any]) -> str:
    return palette([fit.model.name])[fit.model.name]


def chosen(wanted: Iterable[Any] | None, known: Iterable[Any], kind: str) -> list[Any]:
    if wanted is None:
        return []
    names = [wanted] if isinstance(wanted, str | int) else list(wanted)
    labels = set(known)
    if unknown := [name for name in names if name not in labels]:
        raise InputError(f"This fit has no {kind} {listing(map(repr, unknown))}.")
    if len(names) > MOST_PANELS:
        raise InputError(f"One figure holds at most {MOST_PANELS} {kind}s. Draw them in parts.")
    return names
