"""Whose each row of a table is and when, so that a message can name a bad cell."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cdmirt.data.cells import ABSENT, is_binary, is_missing, key, labels, number
from cdmirt.data.errors import InputError, listing
from cdmirt.data.responses import MISSING
from cdmirt.data.table import Column, Table
from cdmirt.data.times import Times, order_times

_INVALID = -2


@dataclass(frozen=True, eq=False)
class Rows:
    """A table with the person and the time of each row."""

    table: Table
    persons: NDArray[Any]
    who: NDArray[np.int64]
    times: Times

    @property
    def slots(self) -> NDArray[np.int64]:
        return self.who * len(self.times.labels) + self.times.positions

    def describe(self, row: int) -> str:
        time = self.times.labels[self.times.positions[row]]
        when = f" at time {time}" if len(self.times.labels) > 1 else ""
        return f"person {self.persons[self.who[row]]}{when}"

    def refuse_repeats(
        self, item: Column | None = None, which: NDArray[np.int64] | int = 0, items: int = 1
    ) -> None:
        cells = self.slots * items + which
        seen = np.zeros(cells.max() + 1, bool)
        seen[cells] = True
        if seen.sum() == len(cells):
            return
        again = int(pd.Index(cells).duplicated().argmax())
        numbers = self.table.rows[cells == cells[again]]
        what = "" if item is None else f" for item {item.values[again]}"
        remedy = ", or name the column of occasions as `time` (--time)"
        raise InputError(
            f"{self.table.source}, rows {listing(numbers)}: {self.describe(again)} is repeated"
            f"{what}. Keep one row{remedy if len(self.times.labels) == 1 else ''}."
        )

    def refuse_respellings(self) -> None:
        """007 before and 7 after may be one person, who would otherwise count as two dropouts."""
        present = np.zeros((len(self.persons), len(self.times.labels)), bool)
        present[self.who, self.times.positions] = True
        seen: dict[str, int] = {}
        for i in np.flatnonzero(~present.all(axis=1)).tolist():
            twin = seen.setdefault(key(self.persons[i]).lstrip("0").removesuffix(".0"), i)
            if not (present[twin] & present[i]).any():
                raise InputError(
                    f"{self.table.source} has the persons {self.persons[twin]!r} and "
                    f"{self.persons[i]!r}, at different times. If they are one person, spell the "
                    "ID one way; if two, make their IDs differ by more than case or leading zeros."
                )

    def scores(
        self, column: Column, codes: set[object], item: Column | None = None
    ) -> NDArray[np.int8]:
        """A column's cells as 1, 0 or MISSING."""

        def score(cell: str) -> int:
            if is_missing(cell, codes):
                return MISSING
            return int(number(cell)) if is_binary(cell) else _INVALID

        scores = column.each(map(score, column.levels), np.int8)
        if scores.min() > _INVALID:
            return scores
        row = int(scores.argmin())
        cell, name = column.values[row], column.name if item is None else item.values[row]
        values = {number(level) for level in column.levels if score(level) != MISSING}
        if values == {1, 2} or values == {2}:
            remedy = "If the scoring is 1/2, recode wrong as 0 and right as 1."
        elif 0 < number(cell) < 7:
            remedy = "Partial credit and ratings are not modelled: recode each item as 0 or 1."
        else:
            remedy = "Otherwise score it as 0 or 1."
        raise InputError(
            f"{self.table.source}, row {self.table.rows[row]}: {self.describe(row)} has {cell!r} "
            f"for item {name}, where 0 or 1 is expected. If that is a code for no response, "
            f"declare it in `missing` (--missing). {remedy} Remove rows that are not data, "
            "such as totals."
        )

    def forms(self, column: Column) -> NDArray[Any]:
        codes = np.full(len(self.persons) * len(self.times.labels), -1)
        codes[self.slots] = column.values.codes
        for row in np.flatnonzero(codes[self.slots] != column.values.codes)[:1]:
            raise InputError(
                f"{self.table.source}, row {self.table.rows[row]}: {self.describe(row)} has two "
                "forms. Give each person one form at each time."
            )
        return np.array([*column.levels, ""])[codes].reshape(len(self.persons), -1)


def place_rows(table: Table, roles: dict[str, Column], order: Sequence[Hashable] | None) -> Rows:
    for role in roles.keys() & {"person", "time", "item"}:
        column = roles[role]
        absent = ABSENT if role == "time" else {""}  # NA may be someone's initials
        empty = column.each((cell.lower() in absent for cell in column.levels), bool)
        if empty.any():
            raise InputError(
                f"{table.source}, row {table.rows[empty.argmax()]}: the {role} is missing in the "
                f"column {column.name}. Fill it in, or remove the row."
            )
    count = len(table.rows)
    if isinstance(order, str):
        raise InputError(f"`time_order` must be a list of times, not the text {order!r}.")
    if "time" in roles:
        times = order_times(roles["time"], order, table.source)
    elif order is None:
        times = Times(np.zeros(count, np.int64), (1,), (1.0,))
    else:
        raise InputError(
            f"`time_order` needs a time column. Name one of {listing(table.names)} as `time`."
        )
    if "person" not in roles:
        if len(times.labels) > 1:
            raise unnamed_person(table)
        return Rows(table, np.arange(1, count + 1), np.arange(count), times)
    person = roles["person"]
    persons = np.array(person.levels, object) if person.typed_as_text else labels(person.levels)
    rows = Rows(table, persons, person.values.codes.astype(np.int64), times)
    if len(times.labels) > 1 and persons.dtype == object:
        rows.refuse_respellings()
    return rows


def unnamed_person(table: Table) -> InputError:
    return InputError(
        f"{table.source} seems to have several rows for each person. Say which of its columns "
        f"({listing(table.names)}) is `person` (--person), and which `time` (--time), if any."
    )
