"""Which cells are responses, and which of those are right."""

import re
from collections.abc import Iterable, Mapping, Sequence
from operator import itemgetter
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cdmirt.data.blueprint import MAX_SCORE
from cdmirt.data.cells import ABSENT, ERRORS, UNCOMPUTED, fold, is_binary, meaning, number, word
from cdmirt.data.errors import InputError
from cdmirt.data.reading.qmatrix import QMatrix
from cdmirt.data.reading.table import INDEX, Column, Table

Key: TypeAlias = str | Sequence[Any] | Mapping[Any, Any] | pd.Series
_OPTIONS = {*"abcdefgh", *map(float, range(1, 8))}  # 0, 8 and 9 are usual codes for no answer
_MOST_CODES = 12  # more distinct values than an item has, with its codes for no response
_SURELY_A_SCORE = 4  # up to here one lower score may be unused; surveys have codes from 6 to 9
_TOTAL = re.compile(r"(total|sum|raw)(score)?|score|grade\d*")


class Scoring:
    """The codes for no response, and whether the responses are scores or chosen options."""

    def __init__(
        self, missing: Iterable[object] | float, key: Key | None, q: QMatrix, partial_credit: bool
    ) -> None:
        many = isinstance(missing, Iterable) and not isinstance(missing, str)
        declared = list(missing) if many else [missing]  # type: ignore[arg-type]
        if key is None and any(map(is_binary, declared)):
            raise InputError("`missing` cannot include 0 or 1, which are the scores.")
        self.missing = ABSENT | set(map(meaning, declared))
        self.key, self.unscored, self.items = key, key is not None, len(q.q)
        self.maxima = q.maxima
        self.top = max(q.maxima, default=MAX_SCORE if partial_credit else 1)
        if self.unscored and self.top > 1:
            raise InputError("A `key` scores right or wrong, so it cannot give partial credit.")
        # The scores that tell a column of responses from others.
        self.usual = range(max(q.maxima, default=min(self.top, _SURELY_A_SCORE)) + 1)

    def is_missing(self, cell: str) -> bool:
        return meaning(cell) in self.missing

    def is_score(self, cell: str) -> bool:
        return is_binary(cell) or (number(cell) in self.usual[2:] and cell[0] != "0")

    def is_response(self, cell: str) -> bool:
        """A score, or under a key an option."""
        return self.is_score(cell) or (self.unscored and len(cell) == 1 and cell.isalnum())

    def is_entry(self, cell: str) -> bool:
        """What only a row of data holds: a response, a code for none, or a string of them."""
        coded = self.is_missing(cell) and fold(cell) not in ABSENT
        return self.is_response(cell) or coded or self.as_strings([cell]) > 0.5

    def as_strings(self, cells: list[str]) -> float:
        """If each cell has a character for each item, the share of those that are responses."""
        cells = [cell for cell in cells[:1000] if fold(cell) not in ABSENT]
        if {len(cell) for cell in cells} != {self.items} or self.items < 2:
            return 0
        joined = "".join(cells)
        valid = self.missing | set(self.usual) | (_OPTIONS if self.unscored else set())
        return sum(joined.count(c) for c in set(joined) if meaning(c) in valid) / len(joined)

    def split(self, table: Table, strings: Column) -> list[Column]:
        """A column for each character of the strings."""
        whole = strings.recoded(lambda cell: "." * self.items if cell.lower() in ABSENT else cell)
        for row in whole.each(lambda cell: len(cell) != self.items).nonzero()[0][:1]:
            raise table.error(f"there must be {self.items} responses, one to a character.", row)
        table.named = False
        return [whole.recoded(itemgetter(j), f"number {j + 1}") for j in range(self.items)]

    def fits(self, column: Column) -> bool:
        """Whether a column has nothing but responses and gaps."""
        fitting = (self.is_response(cell) or self.is_missing(cell) for cell in column.levels)
        return column.name != INDEX and all(fitting)

    def may_fit(self, column: Column) -> bool:
        """Also with other codes beside 0 or 1: an item for partial credit, or scored 1 and 2."""
        few = len(column.levels) <= _MOST_CODES and not column.all_distinct
        coded = few and not _TOTAL.fullmatch(word(column.name))
        return self.fits(column) or (coded and any(map(self.is_response, column.levels)))

    def allowed(self, columns: Iterable[Column], keys: set[float | str]) -> set[float | str]:
        """The answers that count as right or wrong. Any other cell must be a missing code."""
        if self.key is None:
            return set(range(self.top + 1))
        cells = {cell for column in columns for cell in column.levels if cell not in ERRORS}
        answers = set(map(meaning, cells))
        if not answers & keys:
            raise InputError("No response is as in `key`. Leave it out if they are scored already.")
        # Among the options of a multiple choice, a few odd answers are codes, such as 9 or *.
        options = _OPTIONS if keys <= _OPTIONS else keys
        choice = (keys <= _OPTIONS or len(keys) == 2) and len(answers - options - self.missing) < 4
        return options if choice else answers

    def highest(self, y: NDArray[np.int8]) -> NDArray[np.int64]:
        """Each item's maximum: as declared, or else the highest score that is not like a code."""
        used = np.array([(y == score).any(axis=(0, 1)) for score in range(y.max(initial=1) + 1)])
        if used[2:].any() and not used[0].any():
            problem = "Nobody scored 0, so the responses may be options, or counted from 1."
            raise InputError(f"{problem} Give a `key` in place of partial credit, or count from 0.")
        if self.maxima:
            return np.array(self.maxima)
        scores = np.arange(len(used))[:, None]
        skipped = (~used).cumsum(axis=0)
        return (scores * (used & (skipped <= (scores <= _SURELY_A_SCORE)))).max(axis=0).clip(1)

    def remedy(self, cell: str, answers: Iterable[str]) -> str:
        """What to do about a cell that is no response, given all the answers to its item."""
        values = {number(answer) for answer in set(answers) if not self.is_missing(answer)}
        declare = "If it is a code for no response, declare it in `missing`."
        key = "give the right options in `key`"
        if cell == UNCOMPUTED:
            return "That formula was never computed. Open the file in a spreadsheet and save it."
        if cell in ERRORS:
            return f"That is a spreadsheet's error: correct the cell. {declare}"
        if self.unscored:
            return f"{declare} If it is a wrong answer, write a wrong option in its place."
        if cell[0].isalpha() and not values & {0, 1}:
            return f"If the answers are unscored, {key}. {declare}"
        if number(cell) == 2 and values <= {1, 2}:
            return f"If the scoring is 1/2, recode wrong as 0 and right as 1. Otherwise {key}."
        if 0 < number(cell) < 7 and not number(cell).is_integer():
            return "Partial credit takes whole scores: recode as 0, 1, 2 and give `partial_credit`."
        if self.top > 1:
            return f"If it is a score, give the item's highest in a column `max` of Q. {declare}"
        if 0 < number(cell) < 7:
            option = "give `partial_credit=True`, or a column `max` in Q"
            return f"Partial credit must be declared: {option}. If these are options, {key}."
        return f"Scores are 0 or 1. {declare} Remove rows that are not persons, such as totals."
