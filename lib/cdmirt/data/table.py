"""Any input as named columns of text, with its header found and its rows numbered."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Hashable, Iterable
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from cdmirt.data.cells import ABSENT, as_text, is_binary, key, number, text, word
from cdmirt.data.errors import InputError, listing
from cdmirt.data.files import Sheet, open_file
from cdmirt.data.limits import check_size

Source: TypeAlias = str | PathLike[str] | pd.DataFrame | ArrayLike


@dataclass(eq=False)
class Column:
    """One column, as codes into its distinct texts."""

    name: str
    values: pd.Categorical
    typed_as_text: bool = False  # so that the ID "12" does not become the number 12
    value_labels: dict[str, str] = field(default_factory=dict)
    order: list[str] = field(default_factory=list)  # of an ordered categorical

    @property
    def levels(self) -> list[str]:
        return self.values.categories.tolist()

    @property
    def all_distinct(self) -> bool:
        return len(self.values.categories) == len(self.values)

    def each(self, by_level: Iterable[Any], dtype: type) -> NDArray[Any]:
        """A value for each level, spread over the rows."""
        return np.fromiter(by_level, dtype)[self.values.codes]

    def labelled(self) -> Column:
        """With the value labels of SPSS or Stata in place of the codes."""
        texts = self.each((self.value_labels.get(code, code) for code in self.levels), object)
        return Column(self.name, as_text(pd.Series(texts)))


@dataclass(eq=False)
class Table:
    """Columns with what a message needs to point at a cell."""

    source: str
    columns: list[Column]
    rows: NDArray[np.int64]  # as the user counts them
    named: bool  # whether the columns have names of their own
    grid: bool  # typed in a sheet or a text file, where a blank row may be only a gap
    notes: list[str]

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def blank_rows(self) -> NDArray[np.bool_]:
        blank = np.ones(len(self.rows), bool)
        for column in self.columns:
            blank &= np.asarray(column.values == "")
        return blank

    def drop_rows(self, mask: NDArray[np.bool_]) -> None:
        if mask.any():
            self.rows = self.rows[~mask]
            for column in self.columns:
                column.values = _used(column.values[~mask])

    def find(self, name: Hashable, role: str) -> Column:
        """The column that the user named, or in a table without names, counted from 0."""
        if not self.named and isinstance(name, int) and 0 <= name < len(self.columns):
            return self.columns[name]
        found = [column for column in self.columns if key(column.name) == key(name)]
        if len(found) != 1:
            raise InputError(
                f"{self.source} has {'several columns' if found else 'no column'} called "
                f"{name!r}, given as `{role}`. Its columns are {listing(self.names)}."
            )
        return found[0]


def read_table(
    source: Source, what: str, words: Collection[str], encoding: str | None, for_q: bool = False
) -> Table:
    """`what` names a source that is no file, and `words` are names that mark its header row."""
    if isinstance(source, str | PathLike):
        path = Path(source).expanduser()
        sheet, what = open_file(path, for_q, encoding), path.name
    else:
        sheet = Sheet(source)
    cells = sheet.cells if isinstance(sheet.cells, pd.DataFrame) else _frame(sheet.cells, what)
    check_size(cells.shape[1], "columns", what)
    check_size(cells.size, "cells", what)
    try:
        table = _from_grid(sheet, what, words) if sheet.grid else _from_frame(cells, sheet, what)
    except TypeError as error:
        raise InputError(f"{what} has cells that are not single values ({error}).") from error
    if table.blank_rows().all():
        raise InputError(f"{what} has no rows of data. Export it again.")
    return table


def _frame(values: Any, what: str) -> pd.DataFrame:
    """A 3-D array is persons by times by items."""
    try:
        array = np.asanyarray(values)
    except ValueError:
        raise InputError(f"{what} has rows of different lengths; fill them with NaN.") from None
    if array.ndim not in (2, 3) or not array.size:
        raise InputError(
            f"{what} must be a file's path, a DataFrame or an array with rows and columns, "
            f"not a {type(values).__name__} of shape {array.shape}."
        )
    check_size(array.size, "cells", what)
    frame = pd.DataFrame(array.reshape(-1, array.shape[-1]), copy=False)
    if array.ndim == 3:
        counts = [range(1, n + 1) for n in array.shape[:2]]
        frame.index = pd.MultiIndex.from_product(counts, names=["person", "time"])
    return frame


def _from_frame(cells: pd.DataFrame, sheet: Sheet, what: str) -> Table:
    names = [text(name) for name in cells.columns]
    named = names != [str(j) for j in range(len(names))]
    series = [cells.iloc[:, j] for j in range(len(names))]
    names = names if named else _numbered(len(names))
    index = cells.index
    counts_rows = any(index.equals(pd.RangeIndex(n, n + len(index))) for n in (0, 1))
    if any(index.names) or (index.nlevels == 1 and index.is_unique and not counts_rows):
        for level in reversed(range(index.nlevels)):
            if index.names[level] not in cells.columns:
                names.insert(0, text(index.names[level]) or "(index)")
                series.insert(0, index.get_level_values(level).to_series())
    columns = [
        Column(
            name,
            as_text(values),
            pd.api.types.is_string_dtype(values),
            {text(k): text(v) for k, v in sheet.value_labels.get(name, {}).items()},
            list(map(text, values.cat.categories)) if getattr(values.dtype, "ordered", 0) else [],
        )
        for name, values in zip(names, series, strict=True)
    ]
    return Table(what, columns, np.arange(1, len(cells) + 1), named, False, list(sheet.notes))


def _from_grid(sheet: Sheet, what: str, words: Collection[str]) -> Table:
    cells, notes = sheet.cells, list(sheet.notes)
    values = [as_text(cells[column]) for column in cells]
    top = [list(row) for row in zip(*(np.asarray(v[:50]) for v in values), strict=True)]
    width = sum(v.categories.tolist() != [""] for v in values)
    header = _header_row(top, width, words)
    start = 0 if header is None else header + 1
    if above := [row for row in top[: header or 0] if any(row)]:
        notes.append(f"{len(above)} row(s) above the header of {what} were set aside.")
    names = _numbered(len(values)) if header is None else top[header]
    columns = [Column(name, _used(v[start:])) for name, v in zip(names, values, strict=True)]
    table = Table(what, columns, cells.index.to_numpy()[start:], header is not None, True, notes)
    if sheet.widths is not None and len(table.rows):
        _check_widths(table, sheet.widths[start:], sheet.widths[header or 0])
    if header is not None:
        for position, column in enumerate(columns):
            if not column.name and column.levels != [""]:
                column.name = f"(column {position + 1})" if position else "(index)"
        table.columns = [column for column in columns if column.name]
        # pandas numbers columns from 0 and R from V1, when there are no names to write.
        own = [name for name in table.names if name != "(index)"]
        table.named = own != [str(j) for j in range(len(own))]
    return table


def _header_row(top: list[list[str]], width: int, words: Collection[str]) -> int | None:
    """Of the rows that could be a header, the one with most known names, then most names."""
    scores = {}
    for position, row in enumerate(top):
        filled = [cell for cell in row if key(cell) not in ABSENT]
        known = sum(word(cell) in words for cell in set(filled) if math.isnan(number(cell)))
        distinct = len(set(filled))
        numbers = sorted(x for x in map(number, filled) if not math.isnan(x))
        if not any(map(is_binary, filled)):
            codes = len(set(numbers)) < len(numbers) or min(numbers, default=0) < 0  # -9, 99, 99
            if (2 * distinct > width and not codes) or known > 1:
                scores[position] = (known, distinct)
        elif 2 * len(filled) > width:
            # Items or skills may be called 1, 2, 3: unlike scores, such names never repeat.
            counting = len(numbers) > 2 and (len(numbers) > 4 or set(np.diff(numbers)) == {1})
            below = [later[0] for later in top[position + 1 :]]
            corner = not row[0] and len(set(below) - {""}) == len(below) > 2  # above row names
            if distinct == len(filled) and (counting or ((known or corner) and not scores)):
                scores[position] = (known, distinct)
            break
    return max(scores, key=lambda position: scores[position], default=None)


def _check_widths(table: Table, widths: NDArray[np.int64], header_width: int) -> None:
    """Refuse a line with a field too few or too many, since its responses may have shifted."""
    filled = ~table.blank_rows()
    if not filled.any():
        return
    usual = int(np.bincount(widths[filled]).argmax())
    if table.named and usual == header_width + 1 and table.columns[usual - 1].levels != [""]:
        # R's write.table gives its row names no heading.
        if not table.columns[0].all_distinct:
            usual = header_width
        else:
            for column, name in zip(table.columns, ["", *table.names], strict=False):
                column.name = name
            header_width = usual
    expected = header_width if table.named else usual
    if table.named and not any(table.names[usual:]):
        expected = min(expected, usual)
    odd = filled & (widths < expected)
    for column in table.columns[max(expected, header_width if table.named else 0) :]:
        odd |= np.asarray(column.values != "")
    if odd.any():
        row = odd.argmax()
        raise InputError(
            f"{table.source}, row {table.rows[row]}: {widths[row]} field(s) where {expected} are "
            "expected. Give every column a value (NA if it is missing), quote text that contains "
            "the separator, and remove lines that are not data."
        )


def _used(values: pd.Categorical) -> pd.Categorical:
    """Without the levels that no row has, and the rest in order of appearance."""
    codes, kept = pd.factorize(values.codes)
    return pd.Categorical.from_codes(codes, values.categories[kept], validate=False)


def _numbered(count: int) -> list[str]:
    return [f"V{j + 1}" for j in range(count)]


def is_placeholder(names: Iterable[str]) -> bool:
    """Whether names only count from 0 or 1, as those that R and pandas make up do."""
    counts = [re.sub("^[VX]", "", name) for name in names]
    return any(counts == [str(j + first) for j in range(len(counts))] for first in (0, 1))
