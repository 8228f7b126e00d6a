"""The columns that describe persons: their group, weights and covariates."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cdmirt.arrays import Floats
from cdmirt.data.cells import ABSENT, ERRORS, fold, is_number, meaning, number
from cdmirt.data.errors import InputError, listing
from cdmirt.data.limits import check_size
from cdmirt.data.reading.scoring import Scoring
from cdmirt.data.reading.table import Column, Table
from cdmirt.data.responses import Responses

# What multiplies the sum of squared changes, given the number of replicates and Fay's factor.
_SCALES: dict[str, Callable[[int, float], float]] = {
    "jackknife": lambda count, _: (count - 1) / count,
    "jk2": lambda *_: 1.0,
    "jk2-full": lambda *_: 0.5,
    "fay": lambda count, factor: 1 / (count * (1 - factor) ** 2),
}


@dataclass
class PersonColumns:
    """The options of `read` that name such columns."""

    group: Hashable | None
    weights: Hashable | None
    replicate_weights: str | Sequence[Hashable] | None
    method: str | None
    fay_factor: float | None
    covariates: str | Sequence[Hashable] | None

    def __post_init__(self) -> None:
        self.method = fold(self.method)
        if self.replicate_weights is None:
            if self.method or self.fay_factor is not None:
                raise InputError("`replicate_method` and `fay_factor` need `replicate_weights`.")
        elif self.weights is None or self.method not in _SCALES:
            methods = listing(map(repr, _SCALES))
            raise InputError(f"Replicates need `weights`, and a `replicate_method` of {methods}.")
        elif (self.method == "fay") != (0 <= number(self.fay_factor) < 1):
            raise InputError("'fay', and no other method, needs a `fay_factor` from 0 to below 1.")

    def find(self, table: Table) -> list[Column]:
        """Look the columns up, and return them all."""
        replicates = self.replicate_weights
        if isinstance(replicates, str):
            prefix = fold(replicates)
            names = [c.name for c in table.columns if fold(c.name).startswith(prefix)]
            replicates = [
                name for name in names if fold(name)[len(prefix) :].lstrip("_.").isdigit()
            ]
        if replicates is not None and len(set(replicates)) < max(len(replicates), 2):
            problem = "`replicate_weights` must list two or more different columns,"
            raise table.error(f"{problem} or be what precedes their numbers.")
        options: dict[str, Any] = {"group": self.group, "weights": self.weights}
        options |= {"replicate_weights": replicates, "covariates": self.covariates}
        self.found = {
            option: [table.find(name, option) for name in np.array(names, object).ravel()]
            for option, names in options.items()
            if names is not None
        }
        if any(len(self.found.get(option, "1")) != 1 for option in ("group", "weights")):
            raise InputError("`group` and `weights` take one column each.")
        return [column for columns in self.found.values() for column in columns]

    def add_to(
        self, data: Responses, table: Table, rows: NDArray[np.intp], scoring: Scoring
    ) -> Responses:
        """The data with these columns' values, where `rows` has a row of the table by person."""
        for column in self.found.get("group", ()):
            _refuse_missing(column, table, scoring)
            labels = _categories(column)
            check_size(len(set(labels)), "groups", f"The column {column}", "Merge some.")
            data = data.with_groups(labels[rows])
        covariates: dict[str, Any] = {}
        for column in self.found.get("covariates", ()):
            _refuse_missing(column, table, scoring)
            covariates |= {name: values[rows] for name, values in _numeric(column, table).items()}
        data = replace(data, covariates=covariates)
        if self.weights is None:
            return data
        columns = [*self.found["weights"], *self.found.get("replicate_weights", ())]
        weights, *others = (_weights(column, table)[rows] for column in columns)
        data = replace(data, weights=weights)
        return self._replicated(data, weights, others) if others else data

    def _replicated(self, data: Responses, weights: Any, others: list[Any]) -> Responses:
        """With the replicate weights, if they agree with their method."""
        ones = np.ones((len(others), len(weights)))
        multiples = np.divide(others, weights, out=ones, where=weights > 0).T
        scale = _SCALES[str(self.method)](len(others), number(self.fay_factor))
        # Under every method this is 1, but for later adjustments of the weights.
        spread = scale * np.median(((multiples - 1) ** 2).sum(axis=1)[weights > 0])
        if not 2 / 3 < spread < 3 / 2:
            raise InputError(
                f"The replicate weights vary {spread:.2g} times as much as {self.method!r} implies."
                " Check `replicate_method` and `fay_factor`, and that `weights` is on their scale."
            )
        return replace(data, replicates=multiples, replicate_scale=scale)


def _weights(column: Column, table: Table) -> Floats:
    """A column of weights, by row."""
    values = column.each(number, float)
    for row in np.flatnonzero(~(np.isfinite(values) & (values >= 0)))[:1]:
        problem = f"the weight {column} is {column[row]!r}."
        raise table.error(f"{problem} Write a number of 0 or more, or drop the row.", row)
    if not values.any():
        raise table.error(f"{column} is 0 in every row. Name a column of weights.")
    return values


def _refuse_missing(column: Column, table: Table, scoring: Scoring) -> None:
    """A code for no response counts too, unless it lies among the values, like an age of 9."""
    values = [number(cell) for cell in column.levels if not scoring.is_missing(cell)]
    low, high = min(values, default=0), max(values, default=0)

    def absent(cell: str) -> bool:
        coded = scoring.is_missing(cell) and not low - 1 <= number(cell) <= high + 1
        return coded or fold(cell) in ABSENT or cell in ERRORS

    for row in column.each(absent).nonzero()[0][:1]:
        raise table.error(
            f"{column} is missing ({column[row]!r}). Fill it in, or drop the row.", row
        )


def _categories(column: Column) -> NDArray[Any]:
    """A column's labels by row, each in its first spelling, so that `Girl` is `girl`."""
    spellings: dict[object, str] = {}
    labels = column.labelled()
    return labels.each(lambda cell: spellings.setdefault(meaning(cell), cell), object)


def _numeric(column: Column, table: Table) -> dict[str, Floats]:
    """A covariate's numbers by row. Categories get an indicator each, but for the first."""
    numbers = column.each(is_number)
    if numbers.all() and not column.value_labels.keys() >= set(column.levels):
        return {column.name: column.each(number, float)}
    if numbers.any() and not numbers.all():
        row = numbers.argmin()
        raise table.error(f"{column} has {column[row]!r} among numbers. Correct it.", row)
    labels = _categories(column)
    check_size(len(set(labels)), "groups", f"The column {column}", "Merge some.")
    _, *others = sorted(set(labels), key=fold)
    return {f"{column}: {name}": (labels == name) * 1.0 for name in others}
