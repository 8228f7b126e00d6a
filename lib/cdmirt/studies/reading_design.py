"""The generating design of Liu and Bian's simulation, from our items or a reader's."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from cdmirt.data.errors import InputError, listing
from cdmirt.models.irt.items import M3PL
from cdmirt.models.model import Simulation


@dataclass(frozen=True, eq=False)
class ReadingTest:
    """M3PL items: a Q-matrix, and a table with columns ``a_<skill>``..., ``d`` and ``g``."""

    q_matrix: pd.DataFrame
    items: pd.DataFrame

    @classmethod
    def read(cls, items_file: str | Path | None, q_file: str | Path | None = None) -> ReadingTest:
        """From CSV files with a header row, laid out as the paper's Tables 2 and 1.

        The first has the item, a slope for each skill, the intercept and the guessing probability.
        The second has the item and a 0 or 1 for each skill; without it, a slope that is blank or 0
        marks a skill that the item does not need.
        """
        if items_file is None:
            raise InputError("A `q_file` needs the `items_file` that goes with it.")
        table = _numbers(items_file)
        if table.shape[1] < 4 or len(table) < table.shape[1]:
            raise InputError(
                f"{items_file} needs a row for each item of the test, with its name, a slope for "
                "each of two or more skills, its intercept and its guessing probability."
            )
        slopes, d, g = table.iloc[:, :-2].fillna(0), table.iloc[:, -2], table.iloc[:, -1]
        _refuse(d.isna(), f"{items_file} has no intercept for")
        _refuse(~g.between(0, 1, "left"), f"{items_file} has no guessing probability in [0, 1) for")
        _refuse((slopes == 0).all(axis=1), f"{items_file} has no slope for")
        _refuse((slopes == 0).all(), f"{items_file} has no slope in the column")
        q = (slopes != 0).rename(columns=lambda name: name.removeprefix("a_"))
        if q_file is not None:
            q = _numbers(q_file).fillna(0)
            if set(q.index) != set(table.index) or q.shape != slopes.shape:
                raise InputError(f"{q_file} must have the items and skills of {items_file}.")
            q = q.loc[table.index]
            _refuse(~q.isin([0, 1]).all(axis=1), f"{q_file} has more than 0 and 1 for")
            stray = (q == 0) & (slopes != 0).to_numpy()
            _refuse(stray.any(axis=1), f"{items_file} has a slope where {q_file} has 0, for")
        return cls(q.astype(int), slopes.set_axis("a_" + q.columns, axis=1).assign(d=d, g=g))

    def simulate(
        self,
        persons: int,
        correlation: float,
        rng: np.random.Generator,
        easier: float = 0.0,
        steeper: float = 1.0,
    ) -> Simulation:
        """Standard normal skills with one correlation. Intercepts gain `easier`; slopes scale."""
        skills = self.q_matrix.columns
        truth = M3PL().with_parameters(
            self.q_matrix,
            a=steeper * self.items["a_" + skills].to_numpy(),
            d=self.items["d"] + easier,
            g=self.items["g"],
            cov=correlation + (1 - correlation) * np.eye(len(skills)),
        )
        return truth.simulate(persons, seed=rng)


def _numbers(file: str | Path) -> pd.DataFrame:
    """A CSV file of numbers and blanks, whose first column names the items."""
    try:
        text = pd.read_csv(Path(file), index_col=0, dtype=str, skipinitialspace=True)
    except (OSError, ValueError) as error:
        raise InputError(f"{file} cannot be read as a CSV file: {error}") from None
    text = text.set_axis(text.index.astype(str).rename("item"))
    # Tables copied from an article have a typographic minus.
    table = text.replace("−", "-", regex=True).apply(pd.to_numeric, errors="coerce").astype(float)
    _refuse((text.notna() & ~np.isfinite(table)).any(axis=1), f"{file} has no number in a cell of")
    _refuse(table.index.to_series().duplicated(), f"{file} repeats")
    return table


def _refuse(wrong: pd.Series, message: str) -> None:
    if wrong.any():
        raise InputError(f"{message} {listing(wrong.index[wrong])}.")
