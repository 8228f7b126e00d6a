"""Which of the responses' columns or labels are the Q-matrix's items."""

import math
import re
from collections import Counter

from cdmirt.data.cells import is_binary, is_missing, key, number
from cdmirt.data.errors import InputError, listing
from cdmirt.data.qmatrix import QMatrix
from cdmirt.data.table import Column, Table, is_placeholder


def match_columns(
    table: Table, free: list[Column], q: QMatrix, codes: set[object]
) -> dict[str, Column]:
    """Each item's column, in the Q-matrix's order: by name if both have names, else by position."""
    counts = Counter(key(column.name) for column in free)
    scored = [column for column in free if _holds_scores(column, codes)]
    made_up = not table.named or is_placeholder(column.name for column in scored)
    if q.items is None or (
        not any(counts[key(item)] for item in q.items) and (made_up or is_placeholder(q.items))
    ):
        return _by_position(table, free, scored, q)
    if not table.named and not all(counts[key(item)] for item in q.items):
        return _by_position(table, free, scored, q)
    if repeated := [item for item in q.items if counts[key(item)] > 1]:
        raise InputError(
            f"{table.source} has several columns for the item {listing(repeated)}. Keep one; "
            "repeated tests go in rows of their own, with a time column."
        )
    wanted = {key(item) for item in q.items}
    _refuse_absent([item for item in q.items if not counts[key(item)]], table, q, wanted)
    extra = [column for column in scored if key(column.name) not in wanted]
    shapes = Counter(_shape(item) for item in q.items)
    if max(shapes.values()) > 1:
        strays = [column.name for column in extra if _shape(column.name) in shapes]
    else:  # the names follow no pattern, so go by where a column stands
        places = [j for j, column in enumerate(free) if key(column.name) in wanted]
        strays = [column.name for column in free[places[0] : places[-1]] if column in extra]
    _refuse_strays(strays, table, q)
    if extra:
        table.notes.append(
            f"The columns {listing(column.name for column in extra)} hold 0 and 1 but are not in "
            f"{q.source}. If they are items, add them to it."
        )
    by_key = {key(column.name): column for column in free}
    return {item: by_key[key(item)] for item in q.items}


def match_labels(table: Table, labels: list[str], q: QMatrix) -> tuple[tuple[str, ...], list[int]]:
    """The items, and the Q-matrix row of each label in a long table's item column."""
    found = {_same_number(label): label for label in labels}
    items = q.items
    if items is None or (is_placeholder(items) and not found.keys() & set(map(key, items))):
        items = tuple(sorted(found.values(), key=_natural))
        counted = len({_shape(item) for item in items}) == 1
        if len(items) != len(q.q) or not counted:
            raise InputError(
                f"{table.source} has the {len(items)} items {listing(items)}, and {q.source} has "
                f"{len(q.q)} rows without names. Add a column of item names to the Q-matrix."
            )
        table.notes.append(f"The rows of {q.source} were taken as {listing(items, 3)}, in order.")
    rows = {_same_number(item): j for j, item in enumerate(items)}
    _refuse_strays([label for name, label in found.items() if name not in rows], table, q)
    _refuse_absent([item for item in items if _same_number(item) not in found], table, q, set())
    return items, [rows[_same_number(label)] for label in labels]


def _by_position(
    table: Table, free: list[Column], scored: list[Column], q: QMatrix
) -> dict[str, Column]:
    count = len(q.q)
    filled = [column for column in scored if column.levels != [""]]
    # Columns with a coding error are still items, for the sake of the message about it.
    few_values = [column for column in free if not _identifies(column)]
    for columns in (scored, filled, few_values):
        if len(columns) == count and (columns is not few_values or len(scored) < count):
            break
    else:
        raise InputError(
            f"{table.source} has {len(filled)} column(s) of 0 and 1 among its "
            f"{len(table.columns)} ({listing(table.names)}), but {q.source} has {count} rows. "
            "Without item names in both, they must match one to one: name the items, or add what "
            "is missing. Responses need a separator between them, and the Q-matrix a row per item."
        )
    own = [column.name for column in columns]
    if q.items and len(set(map(_shape, own))) == 1 and own != sorted(own, key=_natural):
        raise InputError(
            f"The items of {table.source} ({listing(own)}) are out of order, so the numbers in "
            f"{q.source} could be theirs or count its rows. Use the same names in both."
        )
    if q.items is not None and not is_placeholder(q.items):
        names = list(q.items)
    elif table.named and len(set(map(key, own))) == count:
        names = own
    else:
        names = [f"item{j + 1}" for j in range(count)]
    if table.named or q.items:
        table.notes.append(f"Items were matched by position, from {own[0]} to {own[-1]}.")
    return dict(zip(names, columns, strict=True))


def _identifies(column: Column) -> bool:
    return len(column.values.categories) > (3 if column.all_distinct else 12)


def _holds_scores(column: Column, codes: set[object]) -> bool:
    """0 and 1, perhaps with a few other codes; 1 and 2 alone are a group or a time."""
    if len(column.values.categories) > 20 or column.name == "(index)":
        return False
    values = [level for level in column.levels if not is_missing(level, codes)]
    zero = any(number(value) == 0 for value in values)
    return all(map(is_binary, values)) or (zero and not _identifies(column))


def _shape(name: str) -> str:
    """What E1, E28 and E7b have in common."""
    return re.sub(r"\d+([a-z]$)?", "#", key(name))


def _natural(name: str) -> list[str]:
    return [part.zfill(20) for part in re.split(r"(\d+)", key(name))]


def _same_number(label: str) -> str:
    """3.0 is the item 3."""
    return key(label) if math.isnan(number(label)) else key(label).removesuffix(".0")


def _refuse_absent(absent: list[str], table: Table, q: QMatrix, wanted: set[str]) -> None:
    if absent:
        others = [name for name in table.names if key(name) not in wanted]
        seen = f" Its other columns are {listing(others)}." if wanted and others else ""
        turned = sum(key(name) in map(key, q.skills) for name in table.names) > 1
        remedy = "Correct the names, or remove those rows of the Q-matrix."
        if sum(key(name).startswith(key(absent[0]) + "_") for name in others) > 1:
            remedy = "For several times, give each person a row per time, with a time column."
        raise InputError(
            f"The item {listing(absent)} of {q.source} is missing from {table.source}.{seen} "
            + ("Transpose the Q-matrix: it needs a row for each item." if turned else remedy)
        )


def _refuse_strays(strays: list[str], table: Table, q: QMatrix) -> None:
    if strays:
        raise InputError(
            f"The item {listing(strays)} of {table.source} is missing from {q.source}. "
            "Add its row to the Q-matrix, or remove it from the responses."
        )
