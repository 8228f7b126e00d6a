"""A Q-matrix: a column of 0 and 1, or of marks, for each skill, or a list of skills by item."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cdmirt.data.blueprint import MAX_SCORE
from cdmirt.data.cells import ABSENT, fold, is_number, label, number, word
from cdmirt.data.errors import listing
from cdmirt.data.limits import check_size
from cdmirt.data.reading.table import INDEX, Column, Expected, Source, Table, called, count_up, load

_ITEM = ("item", "items", "itemname", "itemid", "question", "variable", "name", "id")
_LIST = re.compile(r"(required)?(skill|attribute|kc)s?(\d*|tested|required|measured)")
_TESTLET = re.compile(r"(testlet|passage)(id)?")
_MAXIMUM = re.compile(r"max(imum|ima)?(points?|pts|marks?|score)?(possible)?")
_NEVER_SKILLS = re.compile(rf"{_TESTLET.pattern}|(answer)?key|(correct)?answer|items?|itemid")
# A skill may have such a name too, but then some item does without it.
_AMOUNTS = re.compile(
    rf"(total)?(points?|pts|marks?|score)(possible)?|weight|total|sum|{_MAXIMUM.pattern}"
)
_MARKS = {"no": 0, "n": 0, "-": 0} | dict.fromkeys(["x", "×", "✓", "✔", "*", "yes", "y"], 1)
_ORIENTATION = "A Q-matrix has a row for each item and a column for each skill."


class QMatrix(NamedTuple):
    """A checked Q-matrix, and the table that it came from."""

    table: Table
    q: NDArray[np.int8]
    skills: tuple[str, ...]
    items: tuple[str, ...] | None  # None where the table names none
    row_numbers: bool  # whether it has R's 1, 2, 3 in their place
    rows: list[int]  # of each item in the table
    maxima: tuple[int, ...]  # empty without such a column
    testlets: tuple[str, ...]

    @property
    def names(self) -> tuple[str, ...]:
        return self.items or tuple(str(j + 1) for j in range(len(self.q)))

    @property
    def numbered(self) -> bool:
        """Whether the items are called 1, 2, 3, which may stand for positions."""
        return self.items is not None and any(count_up(first, self.items) for first in (0, 1))


def read_q(source: Source | Mapping[str, Sequence[str]], encoding: str | None) -> QMatrix:
    """Read and check a Q-matrix, with or without names."""
    if isinstance(source, list) and all(map(_is_list_of_names, source)):
        source = pd.DataFrame({"skills": source})
    if isinstance(source, Mapping):
        source = pd.Series(dict(source), name="skill").rename_axis("item").explode().reset_index()
    table = load(source, Expected("q_matrix", (*_ITEM, "skill", "skills")), encoding)
    sums = np.any([column.each(lambda cell: number(cell) > 1) for column in table.columns], axis=0)
    table.drop_rows(sums & table.columns[0].each(lambda cell: word(cell) in ("total", "totals")))
    table.columns = [column for column in table.columns if table.named or any(column.levels)]
    columns = [column for column in table.columns if _is_skill(column)]
    lists = [column for column in table.columns if _lists_skills(column)]
    columns = [column for column in columns if not _is_amount(column)] or lists or columns
    listed = bool(lists) and set(columns) <= set(lists)
    # Beside columns of 0 and 1, `skills` sums them up, but `skill2` is one with a wrong entry.
    columns = lists if listed else [c for c in columns if c not in lists or c.name[-1].isdigit()]
    if not columns:
        raise table.error(f"no column holds 0 and 1, or is called `skills`. {_ORIENTATION}")
    others = [column for column in table.columns if column not in columns]
    names = _item_column(others, listed)
    maximum, testlet = _only(_MAXIMUM, others, table), _only(_TESTLET, others, table)
    if aside := [column.name for column in others if column not in (names, maximum, testlet)]:
        table.notes.append(f"Columns of {table.source} set aside, as not skills: {listing(aside)}.")
    items = [] if names is None else names.labelled().each(str, object).tolist()
    if "" in items:
        raise table.error("the item has no name. Name or remove it.", items.index(""))
    frame = _from_lists(table, columns, items) if listed else _from_entries(table, columns, items)
    _check(frame, table)
    counted = names is not None and names.name == INDEX
    row_numbers = counted and count_up(1, items)
    unnamed = not items or row_numbers or (counted and count_up(0, items))
    if not unnamed and count_up(1, by_size := sorted(frame.index, key=number)):
        frame = frame.loc[by_size]  # such numbers may stand for positions
    labels = None if unnamed else tuple(frame.index)
    rows = list(map(items.index, frame.index) if items else range(len(frame)))
    for column in filter(None, (maximum, testlet)):
        for row in (
            row for row, item in enumerate(items) if column[row] != column[items.index(item)]
        ):
            raise table.error(f"item {items[row]} has two of {column}. Keep one.", row)
    maxima = _maxima(maximum, rows, table) if maximum else ()
    testlets = _testlets(testlet, rows, table) if testlet else ()
    q, skills = frame.to_numpy(np.int8), tuple(frame.columns)
    return QMatrix(table, q, skills, labels, row_numbers, rows, maxima, testlets)


def _only(name: re.Pattern[str], columns: list[Column], table: Table) -> Column | None:
    """The one column with such a name, if any."""
    found = [column for column in columns if name.fullmatch(word(column.name))]
    if len(found) > 1:
        raise table.error(f"{listing(found)} have the same role. Keep one.")
    return found[0] if found else None


def _maxima(column: Column, rows: list[int], table: Table) -> tuple[int, ...]:
    """Each item's highest score."""
    for row in (row for row in rows if number(column[row]) not in range(1, MAX_SCORE + 1)):
        raise table.error(f"{column} must be a whole number from 1 to {MAX_SCORE}.", row)
    return tuple(int(number(column[row])) for row in rows)


def _testlets(column: Column, rows: list[int], table: Table) -> tuple[str, ...]:
    """Each item's passage in its first spelling, or "" for none."""
    spellings: dict[object, str] = dict.fromkeys([*ABSENT, "-", "none"], "")
    labels = tuple(spellings.setdefault(label(column[row]), column[row]) for row in rows)
    if sum(number(name) == 0 for name in labels) > 1:
        problem = f"a 0 under {column} may be a passage, or none."
        raise table.error(f"{problem} Name it otherwise, or leave those cells blank.")
    if len(set(labels)) == 1 and labels[0]:
        table.notes.append("All items share one passage, which cannot be told from the skills.")
    return labels if len(set(labels)) > 1 else ()


def _is_list_of_names(row: object) -> bool:
    """Whether a row is like ["add", "carry"]."""
    return isinstance(row, list) and all(isinstance(x, str) and np.isnan(_entry(x)) for x in row)


def _entry(cell: str) -> float:
    """1 or 0 for a mark, else the cell's number or NaN."""
    return _MARKS.get(fold(cell), number(cell))


def _is_skill(column: Column) -> bool:
    """All but names, descriptions and counts. A skill with a wrong entry is still a skill."""
    name, levels = word(column.name), column.levels
    if column.name == INDEX or _NEVER_SKILLS.fullmatch(name):
        return False
    entries = [_entry(level) in (0, 1) for level in levels if fold(level) not in ABSENT]
    if name in _ITEM or column.all_distinct or 2 * len(levels) > max(len(column.codes), 8):
        return all(entries)
    return all(entries) or any(entries) or any(map(is_number, levels))


def _is_amount(column: Column) -> bool:
    """Points, or a total."""
    return bool(_AMOUNTS.fullmatch(word(column.name))) and all(number(x) > 0 for x in column.levels)


def _lists_skills(column: Column) -> bool:
    """Whether a column is called `skills` or so, and holds their names or numbers."""
    entries = {_entry(level) for level in column.levels if fold(level) not in ABSENT}
    return bool(_LIST.fullmatch(word(column.name))) and 0 not in entries and bool(entries - {1})


def _item_column(others: list[Column], listed: bool) -> Column | None:
    """The column that is called so, or else one that tells most rows apart, text before numbers."""
    rest = [c for c in others if not _NEVER_SKILLS.fullmatch(word(c.name)) and not _is_amount(c)]
    telling = [column for column in rest if listed or 2 * len(column.levels) > len(column.codes)]
    telling.sort(key=lambda c: (not (listed or c.all_distinct), is_number(c.levels[0])))
    return next(iter(called(_ITEM, others) + telling), None)


def _from_entries(table: Table, columns: list[Column], items: list[str]) -> pd.DataFrame:
    """Items by skills, from a column for each skill."""
    check_size(len(table.rows), "items", table.source, _ORIENTATION)
    check_size(len(columns), "skills", table.source, _ORIENTATION)
    items = items or [f"number {j + 1}" for j in range(len(table.rows))]
    q = np.column_stack([column.each(_entry, float) for column in columns])
    blank = ~np.column_stack([column.each(bool) for column in columns])
    if blank.any() and not (q == 0).any():
        q[blank] = 0
        table.notes.append(f"{table.source} has no zeros, so its blanks were read as 0.")
    for j, k in np.argwhere(~np.isin(q, (0, 1)))[:1]:
        problem = f"item {items[j]} has {columns[k][j]!r} for {columns[k]}."
        raise table.error(f"{problem} Write 0 or 1, or remove what is no item or skill.", j)
    skills = [c.name if table.named else f"skill{k + 1}" for k, c in enumerate(columns)]
    return pd.DataFrame(q, items, skills)


def _from_lists(table: Table, columns: list[Column], items: list[str]) -> pd.DataFrame:
    """Items by skills, from cells such as `add; carry` or `1 3`. An item may have several rows."""
    needs: dict[str, set[str]] = {}
    skills: dict[str, str] = {}
    for row in range(len(table.rows)):
        cells = ";".join(column[row] for column in columns)
        separators = r"[,;|+\s]" if re.fullmatch(r"[\d,;|+\s]*", cells) else "[,;|+]"
        found = [name.strip(" []'\"") for name in re.split(separators, cells)]
        own = [skills.setdefault(label(name), name) for name in found if fold(name) not in ABSENT]
        needs.setdefault(items[row] if items else f"number {row + 1}", set()).update(own)
    for name in skills:
        if len(parts := set(re.split(r"\s+and\s+|[\s/&]+", name))) > 1 and parts <= skills.keys():
            raise table.error(f"{name!r} may be several skills. Separate skills by semicolons.")
    check_size(len(needs), "items", table.source)
    check_size(len(skills), "skills", table.source)
    names = sorted(skills.values(), key=number) if all(map(is_number, skills)) else skills.values()
    return pd.DataFrame({name: [name in own for own in needs.values()] for name in names}, [*needs])


def _check(q: pd.DataFrame, table: Table) -> None:
    """Refuse repeated names, and empty rows or columns."""
    for kind, names in (("item", q.index), ("skill", q.columns)):
        counts = Counter(map(fold, names))
        if repeated := listing(dict.fromkeys(name for name in names if counts[fold(name)] > 1)):
            raise table.error(f"it has the {kind} {repeated} more than once. Keep or rename one.")
    if empty := listing(q.index[~q.any(axis=1)]):
        raise table.error(f"there is no skill for item {empty}. Give it one, or remove the item.")
    if empty := listing(q.columns[~q.any(axis=0)]):
        raise table.error(f"no item measures the skill {empty}. Give it one, or remove the column.")
