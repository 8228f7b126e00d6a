"""Step one: any input as named columns of text, with its header found and its rows numbered."""

from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from cdmirt.arrays import Flags
from cdmirt.data.cells import ABSENT, ERRORS, fold, is_binary, is_number, number, text, word
from cdmirt.data.errors import InputError, listing
from cdmirt.data.limits import check_size
from cdmirt.data.reading.files import Sheet, open_file

Source: TypeAlias = str | PathLike[str] | pd.DataFrame | ArrayLike
INDEX = "(index)"  # the name of a column of row names
AXIS = "(wave)"  # that of an array's times, where they have no names


class Expected(NamedTuple):
    """What is known of a table before it is opened."""

    option: str  # its name in messages, if it is no file
    words: Collection[str]  # names that mark its header
    is_entry: Callable[[str], bool] = is_binary  # cells that mark its data
    items: int = 0
    span: slice | None = None  # the responses' place in a line of fixed width


@dataclass(eq=False)
class Column:
    """One column, as codes into its distinct texts, so that each text is interpreted once."""

    name: str
    codes: NDArray[Any]
    levels: list[str]  # in order of appearance
    dtype: Any = None  # in a DataFrame, where "12" is no number and categories may have an order
    value_labels: dict[str, str] = field(default_factory=dict)  # of SPSS and Stata

    @classmethod
    def of(cls, name: str, values: Any, dtype: Any = None) -> Self:
        try:
            codes, distinct = pd.factorize(values, use_na_sentinel=False)
        except TypeError:  # its cells are lists
            codes, distinct = pd.factorize(values.map(str))
        texts = np.array([text(value) for value in distinct.tolist()], object)
        texts[pd.isna(distinct)] = ""
        merged, levels = pd.factorize(texts)
        return cls(name, merged.astype(np.min_scalar_type(len(levels)))[codes], [*levels], dtype)

    def __getitem__(self, row: int | np.integer) -> str:
        return self.levels[self.codes[row]]

    def __str__(self) -> str:
        return self.name

    @property
    def all_distinct(self) -> bool:
        return len(self.levels) == len(self.codes)

    def each(self, function: Callable[[str], Any], dtype: type = bool) -> NDArray[Any]:
        """The function of every cell."""
        return np.fromiter(map(function, self.levels), dtype)[self.codes]

    def recoded(self, function: Callable[[str], str], name: str = "") -> "Column":
        """With the function of every cell in its place."""
        new = Column.of(name or self.name, np.array(list(map(function, self.levels)), object))
        return Column(new.name, new.codes[self.codes], new.levels)

    def labelled(self) -> "Column":
        """With the value labels in place of the codes."""
        return self.recoded(lambda code: self.value_labels.get(code, code))


@dataclass(eq=False)
class Table:
    """Columns, with what a message needs to point at a cell."""

    source: str
    columns: list[Column]
    rows: NDArray[np.int64]  # as the user counts them
    named: bool  # whether the columns have names of their own
    gaps: Any = ()  # the numbers of blank rows
    notes: list[str] = field(default_factory=list)

    def error(self, problem: str, row: Any = None) -> InputError:
        """A refusal that names the table, and any row."""
        place = "" if row is None else f", row {self.rows[row]}"
        return InputError(f"{self.source}{place}: {problem}")

    def blank_rows(self) -> Flags:
        blank = np.ones(len(self.rows), bool)
        for column in self.columns:
            blank &= "" in column.levels and column.codes == column.levels.index("")
        return blank

    def drop_rows(self, mask: Flags) -> None:
        if mask.all():
            raise self.error("there are no rows of data. Export it again.")
        self.rows = self.rows[~mask]
        for column in self.columns if mask.any() else ():
            codes, kept = pd.factorize(column.codes[~mask])
            column.codes, column.levels = codes.astype(kept.dtype), [column.levels[k] for k in kept]

    def find(self, name: Hashable, option: str) -> Column:
        """The column that the user named, or in a table without names, counted from 0."""
        if not self.named and isinstance(name, int) and 0 <= name < len(self.columns):
            return self.columns[name]
        found = [column for column in self.columns if fold(column.name) == fold(name)]
        if len(found) != 1:
            problem = f"{'several columns' if found else 'no column'} called {name!r}"
            raise self.error(f"for `{option}`, it has {problem} among {listing(self.columns)}.")
        return found[0]


def load(source: Source, expected: Expected, encoding: str | None) -> Table:
    """The table in a file, a DataFrame or an array."""
    sheet, name = Sheet(source), f"`{expected.option}`"
    if isinstance(source, str | PathLike):
        path, for_q = Path(source).expanduser(), expected.option == "q_matrix"
        sheet, name = open_file(path, encoding, for_q, expected.span), path.name
    if sheet.typed:
        table = _from_typed(sheet, name, expected)
    elif isinstance(sheet.cells, pd.DataFrame):
        table = _from_frame(sheet.cells, name)
    else:
        table = _from_array(sheet.cells, name, expected, in_file=sheet.cells is not source)
    blank, rows = table.blank_rows(), table.rows
    table.drop_rows(blank)
    # Without IDs only its place identifies a person, so a blank row keeps its place.
    table.gaps = rows[blank & (rows < table.rows[-1] if sheet.typed else True)]
    table.notes += filter(None, [sheet.note])
    return table


def called(names: Sequence[str], columns: list[Column]) -> list[Column]:
    """The columns with these names, in the names' order."""
    found = [column for column in columns if word(column.name) in names]
    return sorted(found, key=lambda column: names.index(word(column.name)))


def count_up(first: int, names: Iterable[object]) -> bool:
    """Whether names only count, as those that R and pandas make up do."""
    return all(text(name) == str(j) for j, name in enumerate(names, first))


def _from_array(values: Any, source: str, expected: Expected, in_file: bool) -> Table:
    """Persons by items, with any times on the second or the third axis."""
    try:
        array = np.asanyarray(values)
    except ValueError:
        raise InputError(f"{source} has rows of different lengths; fill them with NaN.") from None
    if array.ndim not in (2, 3) or not array.size:
        raise InputError(f"{source} must be a path, a DataFrame or an array with rows and columns.")
    check_size(array.size, "cells", source)
    indexes = getattr(values, "indexes", {})  # xarray's, in which R's arrays come
    labels: list[Any] = [indexes.get(axis) for axis in getattr(values, "dims", range(array.ndim))]
    if array.ndim == 2:
        return _from_frame(pd.DataFrame(array, *labels, copy=False).rename_axis(None), source)
    fitting = [axis for axis in (2, 1) if array.shape[axis] == expected.items]
    named = [a for a in (2, 1) if labels[a] is not None and word(labels[a][0]) in expected.words]
    axes = named or fitting
    if not axes or (len(axes) > 1 and in_file):
        problem = f"The axes of {source}, {array.shape}, do not tell where the items are."
        raise InputError(f"{problem} Put the {expected.items} items second or last, and name them.")
    items, times = axes[0], 3 - axes[0]
    wave = AXIS if labels[times] is None else "wave"
    keys = [range(1, array.shape[a] + 1) if labels[a] is None else labels[a] for a in (0, times)]
    index = pd.MultiIndex.from_product(keys, names=["person", wave])
    cells = array.transpose(0, times, items).reshape(len(index), -1)
    return _from_frame(pd.DataFrame(cells, index, labels[items], copy=False), source)


def _from_frame(cells: pd.DataFrame, source: str) -> Table:
    """The columns, after any index that does more than count the rows."""
    check_size(cells.shape[1], "columns", source)
    check_size(cells.size, "cells", source)
    labels, nested = cells.attrs.get("value_labels", {}), cells.columns.nlevels > 1
    names = [text(" ".join(map(text, name)) if nested else name) for name in cells.columns]
    named = not count_up(0, names)
    columns = [(names[j] if named else f"V{j + 1}", cells.iloc[:, j]) for j in range(len(names))]
    index = cells.index
    counts_rows = any(index.equals(pd.RangeIndex(n, n + len(index))) for n in (0, 1))
    if any(index.names) or (index.nlevels == 1 and index.is_unique and not counts_rows):
        levels = [(text(name), index.get_level_values(j)) for j, name in enumerate(index.names)]
        columns[:0] = [(name or INDEX, level) for name, level in levels if name not in names]
    coded = [Column.of(name, values, _dtype(values)) for name, values in columns]
    for column in coded:
        column.value_labels = {text(k): text(v) for k, v in labels.get(column.name, {}).items()}
    return Table(source, coded, np.arange(1, len(cells) + 1), named)


def _dtype(values: Any) -> Any:
    """Text stays text, which before pandas 3 `infer_objects` does not say."""
    is_text = pd.api.types.infer_dtype(values) == "string"
    return pd.StringDtype() if is_text else values.infer_objects().dtype


def _from_typed(sheet: Sheet, source: str, expected: Expected) -> Table:
    """The columns under the header, without titles above it or further headings below."""
    top = [list(map(text, row)) for row in np.asarray(sheet.cells[:50], object)]
    header = _header_row(top, expected)
    start = 0 if header is None else _first_data_row(top, header, expected)
    names = [f"V{j + 1}" for j in sheet.cells] if header is None else top[header]
    columns = [Column.of(name, sheet.cells[j].array[start:]) for j, name in enumerate(names)]
    table = Table(source, columns, sheet.cells.index.to_numpy()[start:], header is not None)
    if titles := [sheet.cells.index[i] for i in range(start) if i != header and any(top[i])]:
        table.notes.append(f"Rows of {source} left out, as titles or headings: {listing(titles)}.")
    if sheet.widths is not None and len(table.rows):
        _check_widths(table, sheet.widths[start:], sheet.widths[header or 0])
    if header is not None:
        table.columns = [column for column in columns if column.name or any(column.levels)]
        for j, column in enumerate(table.columns):
            column.name = column.name or (f"(column {j + 1})" if j else INDEX)
        table.named = not count_up(0, (c for c in table.columns if c.name != INDEX))
    return table


def _header_row(top: list[list[str]], expected: Expected) -> int | None:
    """Of the rows down to the first with data, the one with most known names, then most names."""
    width = sum(map(any, zip(*top, strict=True)))
    scores = {}
    for position, row in enumerate(top):
        filled = [cell for cell in row if fold(cell) not in ABSENT]
        distinct = set(filled)
        known = sum(word(cell) in expected.words for cell in distinct if not is_number(cell))
        numbers = [number(cell) for cell in filled if is_number(cell)]
        below = [later[0] for later in top[position + 1 :]]
        corner = not row[0] and len(set(below) - {""}) == len(below) > 2  # above row names
        if not any(map(expected.is_entry, filled)):
            codes = len(set(numbers)) < len(numbers) or min(numbers, default=0) < 0  # -9, 99, 99
            if (2 * len(distinct) > width and not codes) or known > 1:
                scores[position] = (known, len(distinct) + corner)
        elif 2 * len(filled) > width:
            # Items or skills may be called 1, 2, 3: unlike scores, such names never repeat.
            counting = len(numbers) > 2 and set(np.diff(numbers)) == {1}
            varied = sum(not expected.is_entry(text(x)) for x in numbers) > 2
            marked = (known or corner) and not scores
            if len(distinct) == len(filled) and (counting or varied or marked):
                scores[position] = (known, len(distinct) + corner)
            break
    return max(scores, key=scores.__getitem__, default=None)


def _first_data_row(top: list[list[str]], header: int, expected: Expected) -> int:
    """Past the rows in which a survey's export describes its columns again."""
    data = next((i for i in range(header + 1, len(top)) if any(map(expected.is_entry, top[i]))), 0)
    entries = [j for j, cell in enumerate(top[data]) if expected.is_entry(cell)]
    for position, row in enumerate(top[header + 1 : data], header + 1):
        cells = {row[j] for j in entries}
        prose = not any(fold(c) in ABSENT or is_number(c) or c in ERRORS for c in cells)
        recurs = any(row[j] == later[j] for later in top[data:] for j in entries)
        if recurs or not prose or (row[0] and len(cells) == 1):  # Ann, absent, absent
            return position
    return max(data, header + 1)


def _check_widths(table: Table, widths: NDArray[np.int64], header_width: int) -> None:
    """Refuse a line with a field too few or too many, since its responses may have shifted."""
    filled = ~table.blank_rows()
    usual = int(np.bincount(widths[filled], minlength=1).argmax())
    most = header_width if table.named else usual
    first, last = table.columns[0], table.columns[usual - 1]
    names = [column.name for column in table.columns]
    if usual == most + 1 and any(last.levels) and first.all_distinct:
        # R's write.table gives its row names no heading.
        for column, name in zip(table.columns, ["", *names], strict=False):
            column.name = name
        most = usual
    least = most if any(names[usual:]) else min(most, usual)
    odd = filled & (widths < least)
    for column in table.columns[most:]:
        odd |= column.each(bool)
    for row in odd.nonzero()[0][:1]:
        problem = f"{widths[row]} field(s) where {least} are expected."
        remedy = "Give every column a value, quote text that holds the separator, remove lines"
        raise table.error(f"{problem} {remedy} that are not data, or give `start`.", row)
