"""Items that are held at known values, so that a new form lands on an earlier form's scale."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cdmirt.arrays import Flags
from cdmirt.data.blueprint import Blueprint
from cdmirt.data.cells import fold
from cdmirt.data.errors import InputError, listing
from cdmirt.data.responses import Responses
from cdmirt.models.design import Design
from cdmirt.models.records import Stored
from cdmirt.models.result import Fit


@dataclass(frozen=True, repr=False)
class Anchors(
    Stored, kind="anchors", keys={"items": "items", "columns": "columns", "rows": "rows"}
):
    """The numbers in some rows of `fit.items`, with None for a blank."""

    items: tuple[str, ...]
    columns: tuple[str, ...]
    rows: tuple[tuple[float | None, ...], ...]

    @classmethod
    def of(cls, source: Any) -> "Anchors":
        """From a fit, or from a table of items, named in its index or in a column `item`."""
        if isinstance(source, Anchors):
            return source
        if isinstance(source, Fit):  # the estimates of an item that nobody answered mean nothing
            answered = np.compress(source.data.observed.any(axis=(0, 1)), source.data.items)
            source = source.items[source.items.index.get_level_values(0).isin(answered)]
        if not isinstance(source, pd.DataFrame):
            raise InputError(
                f"`anchors` must be a fit, or rows of its `items`, not a {type(source).__name__}."
            )
        table = source.set_index("item") if "item" in source else source
        if (again := table.index.map(fold).duplicated()).any():
            raise InputError(f"The anchors have several rows for {listing(table.index[again])}.")
        numbers = table.apply(pd.to_numeric, errors="coerce").to_numpy(float).tolist()
        rows = tuple(
            tuple(value if np.isfinite(value) else None for value in row) for row in numbers
        )
        return cls(tuple(map(str, table.index)), tuple(map(str, table.columns)), rows)

    def on(self, blueprint: Blueprint) -> pd.DataFrame:
        """The rows of this test's items, indexed by their positions in it."""
        positions = pd.Index(map(fold, blueprint.items)).get_indexer(
            pd.Index(map(fold, self.items))
        )
        if not (positions >= 0).any():
            raise InputError(
                f"None of the anchors ({listing(self.items)}) is among the data's items "
                f"({listing(blueprint.items)}). They are matched by name."
            )
        return pd.DataFrame(self.rows, positions, list(self.columns), float)[positions >= 0]

    def __repr__(self) -> str:
        return f"<{len(self.items)} anchors>"


class AnchoredDesign(Design):
    """The audit, where a skill's anchors count as one common item, since their gaps are known."""

    def __init__(self, data: Responses, anchored: Flags) -> None:
        super().__init__(data)
        self._anchors = anchored & (data.blueprint.q.T > 0)  # (skills, items)

    @cached_property
    def _cells(self) -> NDArray[np.int64]:
        cells = Design(self.data)._cells
        for of_skill, anchors in zip(cells, self._anchors, strict=True):
            total = of_skill[:, anchors].sum(axis=1)
            of_skill[:, anchors] = 0
            of_skill[:, anchors.argmax()] += total
        return cells

    @cached_property
    def _common(self) -> Flags:
        common = (self._cells > 0).sum(axis=1) > 1
        return np.where(self._anchors, (common & self._anchors).any(axis=1)[:, None], common)

    @cached_property
    def placed(self) -> Flags:
        """Where anchors set the skill's scale, directly or by way of common items."""
        if not self._anchors.any():
            return np.zeros(self.shape, bool)
        answered = (self._cells * self._anchors[:, None]).max(axis=2) > 0  # (skills, occasions)
        reached = (np.isfinite(self._resistance) & answered[:, None]).max(axis=2)
        return reached.T.reshape(self.shape)
