"""Reading a Q-matrix: a row for each item, and a column of 0 and 1 for each skill."""

import math
from collections import Counter
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cdmirt.data.cells import ABSENT, is_binary, key, number, word
from cdmirt.data.errors import InputError, listing
from cdmirt.data.limits import check_size
from cdmirt.data.table import Column, Source, Table, is_placeholder, read_table

ITEM_WORDS = ("item", "items", "itemname", "itemid", "question", "variable", "name", "id")
_ORIENTATION = "A Q-matrix has a row for each item and a column for each skill."


@dataclass(frozen=True, eq=False)
class QMatrix:
    source: str
    q: NDArray[np.int8]
    items: tuple[str, ...] | None  # None where the source names none
    skills: tuple[str, ...]
    notes: tuple[str, ...]


def read_q(source: Source, encoding: str | None) -> QMatrix:
    """Read and check a Q-matrix, with or without names."""
    table = read_table(source, "`q_matrix`", ITEM_WORDS, encoding, for_q=True)
    if table.grid:
        table.drop_rows(table.blank_rows())
        if not table.named:
            table.columns = [column for column in table.columns if column.levels != [""]]
    check_size(len(table.rows), "items", table.source, _ORIENTATION)
    columns = [column for column in table.columns if _is_skill(column)]
    columns = [column for column in columns if not _is_total(column, columns)]
    others = [column for column in table.columns if column not in columns]
    if not columns:
        raise InputError(f"{table.source} has no column of 0 and 1. {_ORIENTATION}")
    check_size(len(columns), "skills", table.source, _ORIENTATION)
    names = min(others, key=_rank_as_names, default=None)
    items = None if names is None else _item_names(table, names.labelled())
    if aside := [column.name for column in others if column is not names]:
        table.notes.append(f"Columns of {table.source} set aside, as not skills: {listing(aside)}.")
    skills = tuple(c.name if table.named else f"skill{k + 1}" for k, c in enumerate(columns))
    _refuse_repeats(skills, "skill", table.source)
    shown = items or tuple(f"number {j + 1}" for j in range(len(table.rows)))
    q = _entries(table, columns, shown)
    if empty := [item for item, row in zip(shown, q, strict=True) if not row.any()]:
        raise InputError(
            f"{table.source} gives no skill for item {listing(empty)}. "
            "Put a 1 in each empty row, or remove the item from both files."
        )
    if empty := [skill for skill, column in zip(skills, q.T, strict=True) if not column.any()]:
        raise InputError(
            f"In {table.source}, no item measures the skill {listing(empty)}. "
            "Put a 1 in each empty column, or remove it."
        )
    if items and all(map(str.isdecimal, items)) and is_placeholder(sorted(items, key=int)):
        q, items = q[np.argsort(list(map(int, items)))], tuple(sorted(items, key=int))  # positions
    return QMatrix(table.source, q, items, skills, tuple(table.notes))


def _is_skill(column: Column) -> bool:
    """All but names, descriptions and counts. A skill with a wrong entry is still a skill."""
    if column.name == "(index)":
        return False
    if all(is_binary(level) or key(level) in ABSENT for level in column.levels):
        return word(column.name) not in ITEM_WORDS[:4]
    if word(column.name) in ITEM_WORDS or column.all_distinct:
        return False
    if 2 * len(column.levels) > max(len(column.values), 8):
        return False
    # Marks such as x, or yes and no, must be refused rather than set aside.
    marks = ("x", "y", "yes", "\N{CHECK MARK}")
    return any(not math.isnan(number(level)) or key(level) in marks for level in column.levels)


def _is_total(column: Column, columns: list[Column]) -> bool:
    if word(column.name) not in ("total", "sum"):
        return False
    counts = {c: np.nan_to_num(c.each(map(number, c.levels), float)) for c in columns}
    return np.array_equal(2 * counts[column], sum(counts.values()))


def _rank_as_names(column: Column) -> tuple[int, bool, bool]:
    name = word(column.name)
    rank = ITEM_WORDS.index(name) if name in ITEM_WORDS else len(ITEM_WORDS)
    return rank, not column.all_distinct, not math.isnan(number(column.levels[0]))


def _item_names(table: Table, column: Column) -> tuple[str, ...] | None:
    items = tuple(column.values)
    if word(column.name) not in ITEM_WORDS and 2 * len(column.levels) <= len(items):
        table.notes.append(f"The column {column.name} of {table.source} was set aside.")
        return None
    if "" in items:
        row = table.rows[items.index("")]
        raise InputError(f"{table.source}, row {row}: the item has no name. Name or remove it.")
    _refuse_repeats(items, "item", table.source)
    return items


def _refuse_repeats(names: tuple[str, ...], kind: str, source: str) -> None:
    counts = Counter(map(key, names))
    if repeated := dict.fromkeys(name for name in names if counts[key(name)] > 1):
        raise InputError(
            f"{source} has the {kind} {listing(repeated)} more than once. Keep or rename one."
        )


def _entries(table: Table, columns: list[Column], items: tuple[str, ...]) -> NDArray[np.int8]:
    q = np.column_stack([column.each(map(number, column.levels), float) for column in columns])
    blank = np.column_stack([column.values == "" for column in columns])
    if blank.any() and not (q == 0).any():
        q[blank] = 0
        table.notes.append(f"{table.source} has only ones and blanks; blanks were read as 0.")
    for j, k in np.argwhere(~np.isin(q, (0, 1)))[:1]:
        raise InputError(
            f"{table.source}, row {table.rows[j]}: item {items[j]} has {columns[k].values[j]!r} "
            f"for {columns[k].name}. Write 0 or 1, or remove what is not an item or a skill."
        )
    return q.astype(np.int8)
