"""Step three: check every cell of a table whose layout is known, and build the data set."""

import math
import re
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cdmirt.arrays import Flags
from cdmirt.data.blueprint import Blueprint
from cdmirt.data.cells import ABSENT, ERRORS, fold, meaning, number, word
from cdmirt.data.errors import InputError, listing
from cdmirt.data.limits import check_size
from cdmirt.data.reading.matching import has_made_up_names, plain_name
from cdmirt.data.reading.persons import PersonColumns
from cdmirt.data.reading.roles import Layout, plain_id
from cdmirt.data.reading.table import AXIS, Column, called
from cdmirt.data.reading.times import order_times
from cdmirt.data.responses import MISSING, Responses, constant_items

_INVALID = -2


class Builder:
    """A layout with the person, time and item of each cell, so that a message can name it."""

    def __init__(self, layout: Layout, order: Sequence[Hashable] | None) -> None:
        self.layout, self.table, self.roles = layout, layout.table, layout.roles
        for role in self.roles.keys() & {"person", "time", "item"}:
            absent = ERRORS | ({"", ".", "NA"} if role == "time" else {""})  # NA may be initials
            for row in self.roles[role].each(absent.__contains__).nonzero()[0][:1]:
                raise self.table.error(f"the {role} is missing. Fill it in, or drop the row.", row)
        self.who = np.arange(len(self.table.rows)) + self.table.gaps.searchsorted(self.table.rows)
        self.persons = np.arange(1, len(self.who) + len(self.table.gaps) + 1)
        if person := self.roles.get("person"):
            self.persons, self.who = _labels(person), person.codes.astype(int)

        header = Column.of("(header)", np.array(list(layout.blocks), object))
        time = self.roles.get("time", header)
        if len(layout.blocks) > 1 and time is not header:
            raise self.table.error(f"the times are both in {time} and side by side. Keep one.")
        times, spacing, positions = order_times(time, order, self.table)
        self.when = np.zeros(len(self.who), int) if time is header else positions
        if time is header and len(times) < len(layout.blocks):
            raise self.table.error(f"the times {listing(layout.blocks)} repeat. Spell them alike.")

        # Each column of responses, with its time and item, or with those of each of its rows.
        self.parts: list[tuple[Column, Any, Any]] = []
        if item := self.roles.get("item"):
            rows = {plain_name(label.name): j for label, j in layout.blocks[""].items()}
            which = item.labelled().each(lambda label: rows[plain_name(label)], int)
            self.parts.append((self.roles["response"], self.when, which))
        else:
            for t, block in enumerate(layout.blocks.values()):
                when = positions[t] if time is header else positions
                self.parts += [(column, when, j) for column, j in block.items()]

        self.items, named = self._item_names()
        timed = len(layout.blocks) > 1 or time.name not in (header.name, AXIS)
        unnamed = ("items",) * (not named) + ("times",) * (not timed)
        q = layout.q
        self.blueprint = Blueprint(
            q.q, self.items, q.skills, times, spacing, unnamed=unnamed, testlets=q.testlets
        )

    def build(self, about: PersonColumns) -> Responses:
        """The data set, with notes on what was inferred, left out or odd."""
        shape = (len(self.persons), len(self.blueprint.times), len(self.items))
        check_size(math.prod(shape), "cells", f"{self.table.source}, as persons by times by items,")
        self._refuse_repeats()
        y, forms = self._scores(shape), None
        blueprint = replace(self.blueprint, maxima=self._maxima(y))
        if form := self.roles.get("form"):
            labels = np.array([*form.levels, ""])[self._spread(form, self.when)]
            forms = np.broadcast_to(labels, shape[:2]).copy()
        data = Responses(y, blueprint, self.persons, forms)
        rows = np.full(len(y), -1)  # one of each person's; a blank row has none
        rows[self.who] = np.arange(len(self.who))
        if count := self.roles.get("count"):
            copies = np.arange(len(y)).repeat(self._counts(count, y[0].size))
            data, rows = (
                replace(data.take(copies), persons=np.arange(len(copies)) + 1),
                rows[copies],
            )
        if data.y.max(initial=MISSING) == MISSING:
            raise self.table.error("there are no responses: every cell is missing.")
        for column in self.layout.about_persons:
            self._spread(column, 0 * self.when)
        if self.layout.about_persons:
            data = about.add_to(
                data.take(rows >= 0), self.table, rows[rows >= 0], self.layout.scoring
            )
        notes = [*self.layout.q.table.notes, *self.table.notes, *constant_items(data)]
        if silent := listing(data.persons[data.y.max(axis=(1, 2)) == MISSING], 40):
            notes.append(f"Persons with no responses: {silent}.")
        return replace(data, notes=tuple(notes))

    def _item_names(self) -> tuple[tuple[str, ...], bool]:
        """The Q-matrix's names, else those of the responses, else a count; and if they are real."""
        q, (block, *later) = self.layout.q, self.layout.blocks.values()
        if q.items and not q.numbered:
            return q.items, True
        columns = sorted(block, key=block.__getitem__)
        names = tuple(column.name for column in columns)
        if later or not self.table.named or len(set(map(fold, names))) < len(q.q):
            return tuple(f"item{j + 1}" for j in range(len(q.q))), False
        return names, not has_made_up_names(columns)

    def _describe(self, row: int) -> str:
        """Whose a row is, and when."""
        when = f" at time {self.blueprint.times[self.when[row]]}" if self.when.any() else ""
        return f"person {self.persons[self.who[row]]}{when}"

    def _refuse_repeats(self) -> None:
        """Refuse two rows for one response, or one ID in two spellings, such as 007 and 7."""
        item, times = self.parts[0][2], len(self.blueprint.times)
        cells = pd.Index((self.who * times + self.when) * len(self.items) + item)
        for row in cells.duplicated().nonzero()[0][:1]:
            what = f" for item {self.items[item[row]]}" if "item" in self.roles else ""
            rows = listing(self.table.rows[cells == cells[row]])
            problem = f"{self.table.source}, rows {rows}: {self._describe(row)} is repeated{what}."
            raise InputError(f"{problem} Keep one, or tell them apart by `person` and `time`.")
        present = np.zeros((len(self.persons), times), bool)
        present[self.who, self.when] = True
        seen: dict[str, int] = {}
        for i in np.flatnonzero(~present.all(axis=1)).tolist() if self.when.any() else ():
            twin = seen.setdefault(plain_id(self.persons[i]), i)
            if not (present[twin] & present[i]).any():
                problem = f"{self.persons[twin]!r} and {self.persons[i]!r} may be one person."
                raise self.table.error(f"{problem} Spell the IDs alike, or make them differ more.")

    def _scores(self, shape: tuple[int, ...]) -> NDArray[np.int8]:
        """(persons, times, items): the scores, or MISSING."""
        scoring, key = self.layout.scoring, self._key()
        allowed = scoring.allowed([column for column, _, _ in self.parts], set(key))
        options = {answer: code for code, answer in enumerate(dict.fromkeys(key))}
        right, wrong = np.array([options[answer] for answer in key]), len(options)

        def option(cell: str) -> int:
            if scoring.is_missing(cell):
                return MISSING
            if meaning(cell) not in allowed:
                return _INVALID
            return options.get(meaning(cell), wrong) if scoring.unscored else int(number(cell))

        y = np.full(shape, MISSING, np.int8)
        for column, time, item in self.parts:
            chosen = column.each(option, np.int16)
            self._refuse_cells(chosen == _INVALID, column, item)
            if scoring.unscored:
                chosen = np.where(chosen == MISSING, MISSING, chosen == right[item])
            y[self.who, time, item] = chosen
        return y

    def _maxima(self, y: NDArray[np.int8]) -> tuple[int, ...]:
        """The items' highest scores, or none if all are right or wrong."""
        if self.layout.scoring.top == 1:
            return ()
        top = self.layout.scoring.highest(y)
        for column, time, item in self.parts:
            self._refuse_cells(y[self.who, time, item] > top[item], column, item)
        return tuple(top.tolist()) if top.max() > 1 else ()

    def _refuse_cells(self, invalid: Flags, column: Column, item: Any) -> None:
        """Refuse the first of these rows of a column of responses."""
        for row in np.flatnonzero(invalid)[:1]:
            which = np.broadcast_to(item, invalid.shape)
            answers = column.each(str, object)[which == which[row]]
            name = self.items[which[row]] if "item" in self.roles else column.name
            problem = f"{self._describe(row)} has {column[row]!r} for item {name}."
            remedy = self.layout.scoring.remedy(column[row], answers)
            raise self.table.error(f"{problem} {remedy}", row)

    def _key(self) -> list[float | str]:
        """The right answer to each item. Among scores, it is 1."""
        key, q = self.layout.scoring.key, self.layout.q
        order = list(next(iter(self.layout.blocks.values())).values())
        if key is None:
            return [1] * len(self.items)
        if isinstance(key, str) and called([word(key)], q.table.columns):
            answers = [q.table.find(key, "key")[row] for row in q.rows]
        elif isinstance(key, Mapping | pd.Series):
            named = {plain_name(name): answer for name, answer in key.items()}
            answers = [named.get(plain_name(name), "") for name in self.items]
        elif "item" in self.roles or order == sorted(order):
            answers = list(key) if np.iterable(key) else [key]
        else:
            raise InputError("Q has the items in another order. Give `key` as a column of Q.")
        if len(answers) != len(self.items) or ABSENT & set(map(fold, answers)):
            problem = f"`key` needs an answer for each of the {len(self.items)} items:"
            raise InputError(f"{problem} a string, a list, a mapping or the name of a column of Q.")
        return list(map(meaning, answers))

    def _spread(self, column: Column, when: NDArray[np.int64]) -> NDArray[np.int64]:
        """(persons, times): a column's code, or -1 where there is no row."""
        codes = np.full((len(self.persons), when.max() + 1), -1)
        codes[self.who, when] = column.codes
        for row in np.flatnonzero(codes[self.who, when] != column.codes)[:1]:
            raise self.table.error(f"{self._describe(row)} has two of {column}. Keep one.", row)
        return codes

    def _counts(self, column: Column, cells_each: int) -> NDArray[np.int64]:
        """The number of persons with each pattern."""
        whole = column.each(lambda cell: number(cell) >= 0 and number(cell).is_integer())
        for row in np.flatnonzero(~whole)[:1]:
            raise self.table.error(f"the count {column[row]!r} must be 0, 1, 2 or so on.", row)
        counts = np.array([*map(number, column.levels), 0])[self._spread(column, 0 * self.when)]
        total = sum(map(int, counts.ravel()))
        check_size(total * cells_each, "cells", f"{self.table.source}, with a row for each person,")
        self.table.notes.append(f"{len(counts):,} patterns stand for {total:,} numbered persons.")
        return counts.ravel().astype(np.int64)


def _labels(column: Column) -> NDArray[Any]:
    """Integers where that loses nothing, such as a leading zero; otherwise the texts."""
    for ending in () if isinstance(column.dtype, pd.StringDtype) else ("", r"\.0"):
        if all(map(re.compile(r"(0|[1-9][0-9]{0,17})" + ending).fullmatch, column.levels)):
            return np.array([int(level.removesuffix(".0")) for level in column.levels], np.int64)
    return np.array(column.levels, object)
