"""Step two: what each row and column is. A name suggests a role, and the cells must prove it."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import permutations

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cdmirt.data.cells import fold, is_number, meaning, number, word
from cdmirt.data.errors import InputError, listing
from cdmirt.data.reading import matching
from cdmirt.data.reading.qmatrix import QMatrix
from cdmirt.data.reading.scoring import Scoring
from cdmirt.data.reading.table import Column, Table, called, count_up

_PEOPLE = ("person", "student", "subject", "participant", "examinee", "respondent", "pupil", "user")
_IDS = (*(who + end for end in ("id", "") for who in _PEOPLE), "idstud", "pid", "sid", "id")
_NAMES = ("responseid", "emailaddress", "email", "username", "studentname", "fullname", "name")
_WAVES = ("wave", "occasion", "timepoint", "time")
_TIMES = (*_WAVES, "session", "phase", "visit", "term", "week", "year", "date")
_ITEMS = ("item", "itemid", "itemname", "question", "task")
_RESPONSES = ("resp", "response", "correct", "score", "iscorrect", "accuracy", "acc", "answer")
_COUNTS = ("freq", "frequency", "frequencies", "count", "counts", "n", "nobs", "observed")
HEADINGS = {*_IDS, *_NAMES, *_TIMES, *_ITEMS, *_RESPONSES}

_KEY_ROW = re.compile(r"(answer)?keys?|(correct|right)answers?")
_SUMMARY_ROW = re.compile(
    r"(overall|class|item|group|grand)?(total|sum|average|avg|mean|median|m(ax|in)(imum)?|sd)s?"
    r"(possible)?(score|points|marks)?|(possible)?points(possible)?|outof|(percent|n)?correct"
)
_DATE_OR_MEASURE = re.compile(r"-?\d*[.,]\d*[1-9]\d*|\d+[-/.]\d+[-/.]\d+|.*\d:\d\d.*")


@dataclass
class Layout:
    """Where in a table the persons, times, items and responses are."""

    table: Table
    q: QMatrix
    scoring: Scoring
    about_persons: list[Column]  # their groups, weights and covariates

    def assign_roles(self, given: dict[str, Hashable], times: list[str]) -> None:
        """`given` names columns for roles, and `times` are those that stand side by side."""
        table = self.table
        self.roles = {role: table.find(name, role) for role, name in given.items()}
        if len(set(self.roles.values())) < len(given):
            raise InputError(f"The options {listing(given)} must name different columns.")
        if items := listing(matching.by_name(self.about_persons, self.q)):
            raise table.error(f"{items} is an item, so it cannot be a group, weight or covariate.")
        self._drop_summary_rows()
        self.blocks: matching.Blocks = {"": matching.by_name(table.columns, self.q)}
        self._assign("person", called(_IDS, self.free))
        if len(self.blocks[""]) < 2 or given.keys() & {"item", "response"}:
            self._find_long_columns()
        self.blocks = self._match_items(times)
        if "count" not in given:
            self._refuse_counts()
        if self._assign("person", self._unlabelled_ids()):
            table.notes.append(f"The column {self.roles['person']} was taken to identify persons.")
        if "time" not in given and len(self.blocks) == 1:
            self._assign("time", self._proven_times())
        if "person" not in given:
            self._refuse_hidden_repeats()
        if aside := listing((c for c in self.free if table.named or any(c.levels)), 40):
            table.notes.append(f"Columns of {table.source} set aside, as not items: {aside}.")

    @property
    def free(self) -> list[Column]:
        """The columns that have no role yet."""
        used = set(self.roles.values()).union(self.about_persons, *self.blocks.values())
        return [column for column in self.table.columns if column not in used]

    def _assign(self, role: str, candidates: list[Column]) -> bool:
        """Give an open role to the first candidate."""
        if assigned := bool(candidates) and role not in self.roles:
            self.roles[role] = candidates[0]
        return assigned

    def _drop_summary_rows(self) -> None:
        """Leave out the keys, maxima and totals among the first and last six rows."""
        table = self.table
        ids = [self.roles["person"]] if "person" in self.roles else called(_IDS, table.columns)
        everyone, items = range(len(table.rows)), set(map(word, self.q.names))
        edges = [*everyone[:6], *everyone[-6:]]
        dropped = np.zeros(len(table.rows), bool)
        for column, row in ((column, row) for column in [table.columns[0], *ids] for row in edges):
            label = word(column[row])
            is_key = _KEY_ROW.fullmatch(label)
            known = (is_key or _SUMMARY_ROW.fullmatch(label)) and label not in items
            wordy = {column[i] for i in edges if not re.search(r"\d", column[i])}
            alone = label and wordy == {column[row]} and len(column.levels) > 2
            if not (known or (alone and column in ids)):
                continue
            same = column.codes == column.codes[row]
            scores = {number(c[row]) for c in table.columns if self.scoring.is_score(c[row])}
            is_name = not known or (len(wordy) > 1 and label in ("max", "min", "sum", "mean"))
            is_covariate = column not in ids and same.sum() > 1
            if is_covariate or (is_name and (scores != {1} or self.scoring.unscored)):
                continue
            if is_name or (is_key and 0 in scores and not self.scoring.unscored):
                problem = f"{column[row]!r} may be a person, a row of maxima, or a `key` to apply."
                raise table.error(f"{problem} Add a number to the name, or remove the row.", row)
            dropped |= same
        if found := [f"{table.rows[i]} ({table.columns[0][i]})" for i in dropped.nonzero()[0]]:
            table.notes.append(f"Rows of {table.source} left out, as no persons: {listing(found)}.")
            table.drop_rows(dropped)

    def _find_long_columns(self) -> None:
        """The columns of items and responses, if the table has a row for each response."""
        free = self.free
        scored = [c for c in free if self.scoring.fits(c) and any(c.levels)]
        names = {fold(item) for item in self.q.items or () if not is_number(item)}
        items = [c for c in free if len(names.intersection(map(fold, c.levels[:100]))) > 1]
        if called(_RESPONSES, free) or "response" in self.roles or len(scored) == 1:
            items += called(_ITEMS, free)
        if not self._assign("item", items) and not self.roles.keys() & {"item", "response"}:
            return
        found = self._response_columns()
        if len(found) == 1 or len({tuple(c.each(meaning, object)) for c in found}) == 1:
            self._assign("response", found)
        for role in sorted({"item", "response"} - self.roles.keys()):
            choice = listing(found if found and role == "response" else self.free)
            raise self.table.error(f"say which of {choice} is the `{role}`.")

    def _response_columns(self) -> list[Column]:
        """The candidates for a long table's responses. `response` may be only the chosen option."""
        scoring, ids = self.scoring, self.roles.get("person")
        found = called(_RESPONSES, self.free)
        if found == called(("response", "answer"), found):
            others = [c for c in self.free if c not in found and scoring.fits(c)]
            found += [c for c in others if not ids or len(_sizes(ids, c)) > len(ids.levels)]
        scores = [c for c in found if scoring.may_fit(c) and 0 in map(number, c.levels)]
        return found if scoring.unscored else scores or found

    def _match_items(self, times: Sequence[str]) -> matching.Blocks:
        """The items' labels in a long table, or else their columns."""
        table, q, scoring = self.table, self.q, self.scoring
        if "item" in self.roles:
            return {"": matching.match_labels(table, self.roles["item"].labelled(), q, scoring)}
        taken = {*self.roles.values(), *self.about_persons, *called(_WAVES, self.free)}
        columns = [column for column in table.columns if column not in taken]
        if times:
            return matching.match_side_by_side(table, columns, q, scoring, times)
        # All of a person's responses may be in one string, such as 01101.
        shares = {c: scoring.as_strings(c.levels) for c in columns if not scoring.fits(c)}
        strings = [column for column in shares if shares[column] == max(shares.values()) > 0.5]
        if len(strings) != 1 or len(columns) - len(shares) > 1 or self.blocks[""]:
            return matching.match_columns(table, columns, q, scoring)
        table.columns.remove(strings[0])
        return {"": {column: j for j, column in enumerate(scoring.split(table, strings[0]))}}

    def _refuse_counts(self) -> None:
        """Refuse to read a table of patterns and their frequencies as one of persons."""
        has_ids, rows = "person" in self.roles, len(self.table.rows)
        suspects = called(_COUNTS, self.free)
        items = [column for block in self.blocks.values() for column in block]
        # So many persons would share a pattern: even coin flips give over three equal pairs.
        crowded = "item" not in self.roles and rows <= 2 ** len(items) < rows * (rows - 1) / 6
        if crowded and not has_ids and _sizes(*items).max() == 1:
            whole = [column for column in self.free if all(map(str.isdecimal, column.levels))]
            suspects += [c for c in whole if not count_up(int(c[0]), c.levels)]
        for column in suspects:
            most = len(self.q.q) if has_ids and word(column.name) in _COUNTS[3:] else 1  # a total
            if any(number(level) > most for level in column.levels):
                problem = f"{column} may say how many persons each row stands for."
                raise self.table.error(f"{problem} Give `count={column.name!r}`, or remove it.")

    def _unlabelled_ids(self) -> list[Column]:
        """Columns that may identify persons, though not called so, the likeliest first."""
        free, names = self.free, called(_NAMES, self.free)
        if self.roles.keys() & {"person", "item", "time"}:
            return names
        # A number that is not in the first column could as well be a total score.
        first = [c for c in free[:1] if c is self.table.columns[0] or not is_number(c[0])]
        first = [c for c in (first if self.table.named else free) if word(c.name) not in _WAVES]
        first = [c for c in first if not any(map(_DATE_OR_MEASURE.fullmatch, c.levels[:100]))]
        distinct = [c for c in first + names if c.all_distinct and all(c.levels)]
        nearly = [c for c in first if len(c.levels) > max(0.8 * len(c.codes), 8)]  # IDs, repeated
        return distinct + names + nearly

    def _proven_times(self) -> list[Column]:
        """Columns across which persons repeat items. One called time may hold only seconds."""
        times, waves = called(_TIMES, self.free), called(_WAVES, self.free)
        constant = [column for column in waves if len(column.levels) == 1 and column[0]]
        if not times or "person" not in self.roles:
            return constant
        person, item = self.roles["person"], self.roles.get("item")
        if person.all_distinct and waves:
            person = person.recoded(plain_id)
        repeats = _sizes(person, item) if item else _sizes(person)
        if repeats.max() > 1:
            shared = [column for column in times if 1 < len(column.levels) <= 2 * repeats.max()]
            likely = [column for column in shared if column in waves or np.median(repeats) > 1]
            return called(_WAVES[:3], waves) + likely
        for column in waves:
            sittings = _sizes(person, column)
            seconds = word(column.name) == "time" and sittings.mean() < 2
            if len(sittings) > len(person.levels) and not seconds:
                problem = f"nobody repeats an item across {column}. If it holds occasions,"
                raise self.table.error(f"{problem} give `time={column.name!r}`; if not, remove it.")
        return constant

    def _refuse_hidden_repeats(self) -> None:
        """Refuse to set aside what shows that persons have several rows."""
        rows, person = len(self.table.rows), self.roles.get("person")
        repeating = [column for column in self.free if 1 < len(column.levels) < rows][:8]
        waves = [c for c in called(_WAVES, repeating) if len(c.levels) <= min(12, rows / 2)]
        hidden = person is None and bool(waves or "item" in self.roles)
        hidden |= person is None and "time" in self.roles and len(self.roles["time"].levels) > 1
        for column in repeating if person is None else ():  # many labels, each in a few rows
            many = len(column.levels) > max(rows / 4, 12)
            labels = not is_number(column[0]) or np.ptp(_sizes(column)) == 0
            hidden |= many and labels and not _DATE_OR_MEASURE.fullmatch(column[0])
        for who, when in permutations(repeating, 2) if rows > 8 or not self.table.named else ():
            crossed = rows <= len(who.levels) * len(when.levels) <= 2 * rows
            telling = word(when.name) in _TIMES or person is None or word(person.name) not in _IDS
            hidden |= crossed and telling and _sizes(who, when).max() == 1
        if hidden:
            choice = f"which of {listing(self.table.columns)} is `person`, and which `time`, if any"
            raise self.table.error(f"there seem to be several rows for each person. Say {choice}.")


def plain_id(label: str) -> str:
    """An ID without what a spreadsheet or a typist changes."""
    return fold(label).lstrip("0").removesuffix(".0")


def _sizes(*columns: Column) -> NDArray[np.int64]:
    """The number of rows with each combination of values."""
    codes = np.zeros(len(columns[0].codes), np.int64)
    for column in columns:
        codes = pd.factorize(codes * len(column.levels) + column.codes)[0]
    return np.bincount(codes)
