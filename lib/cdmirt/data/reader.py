"""From files, tables and arrays to `Responses`."""

import math
import re
from collections.abc import Hashable, Iterable, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cdmirt.data.cells import ABSENT, is_binary, key, number, word
from cdmirt.data.errors import InputError, listing
from cdmirt.data.limits import check_size
from cdmirt.data.matching import match_columns, match_labels
from cdmirt.data.qmatrix import QMatrix, read_q
from cdmirt.data.responses import MISSING, Blueprint, Responses
from cdmirt.data.rows import place_rows, unnamed_person
from cdmirt.data.table import Column, Source, Table, is_placeholder, read_table

_PEOPLE = ("person", "student", "subject", "participant", "examinee", "respondent", "pupil", "user")
# The column names that need no option, the most telling first.
ROLES = {
    "person": (*(w + end for end in ("id", "") for w in _PEOPLE), "idstud", "pid", "sid", "id"),
    "time": ("wave", "occasion", "timepoint", "time"),
    "item": ("item", "itemid", "itemname", "question"),
    "response": ("resp", "response", "correct", "score"),
}


def read(
    responses: Source,
    q_matrix: Source,
    person: Hashable | None = None,
    time: Hashable | None = None,
    time_order: Sequence[Hashable] | None = None,
    form: Hashable | None = None,
    item: Hashable | None = None,
    response: Hashable | None = None,
    missing: Iterable[object] | float = (),
    encoding: str | None = None,
) -> Responses:
    """Read right-or-wrong responses and their Q-matrix from files, DataFrames or arrays.

    The responses have a row per person, per person and time, or per response. `person`, `time`,
    `form`, `item` and `response` name columns; the usual names are found without them.
    `time_order` lists the times from first to last, and `missing` gives codes for no response
    other than blank, NA and a full stop. `encoding` names the code page of a text file that is
    not Unicode, should the guess be wrong. The result's `notes` say what was set aside.
    """
    codes = _missing_codes(missing)
    q = read_q(q_matrix, encoding)
    given = {"person": person, "time": time, "form": form, "item": item, "response": response}
    words = {word(name) for name in (*(q.items or ()), *given.values())}.union(*ROLES.values())
    table = read_table(responses, "`responses`", words - {""}, encoding)
    roles = _find_roles(table, given, q)
    free = [column for column in table.columns if column not in roles.values()]
    long = "item" in roles
    columns = {} if long else match_columns(table, free, q, codes)
    aside = [column for column in free if column not in columns.values()]
    _settle_person(table, roles, aside)
    if time is None and time_order is None:
        _drop_time_without_repeats(table, roles, aside)
    if aside := [column for column in aside if table.named or column.levels != [""]]:
        names = listing((column.name for column in aside), 40)
        table.notes.append(f"Columns of {table.source} set aside, as not items: {names}.")

    rows = place_rows(table, roles, time_order)
    shape = (len(rows.persons), len(rows.times.labels), len(q.q))
    check_size(math.prod(shape), "cells", f"{table.source}, as persons by times by items,")
    y = np.full(shape, MISSING, np.int8)
    if long:
        named = roles["item"].labelled() if roles["item"].value_labels else roles["item"]
        items, by_level = match_labels(table, named.levels, q)
        which = named.each(by_level, np.int64)
        rows.refuse_repeats(named, which, len(items))
        y.reshape(-1, len(items))[rows.slots, which] = rows.scores(roles["response"], codes, named)
    else:
        items = tuple(columns)
        rows.refuse_repeats()
        scores = [rows.scores(column, codes) for column in columns.values()]
        y.reshape(-1, len(items))[rows.slots] = np.array(scores).T
    if (y == MISSING).all():
        raise InputError(f"{table.source} has no responses: every cell is missing.")
    made_up = (q.items is None or is_placeholder(q.items)) and not table.named
    unnamed = ("items",) * made_up + ("times",) * ("time" not in roles or not table.named)
    blueprint = Blueprint(
        q.q, items, q.skills, rows.times.labels, rows.times.values, unnamed=unnamed
    )
    forms = rows.forms(roles["form"]) if "form" in roles else None
    notes = (*q.notes, *table.notes, *_oddities(y, items, rows.persons))
    return Responses(y, blueprint, rows.persons, forms, notes)


def _find_roles(table: Table, given: dict[str, Hashable | None], q: QMatrix) -> dict[str, Column]:
    roles = {role: table.find(name, role) for role, name in given.items() if name is not None}
    if len(set(roles.values())) < len(roles):
        raise InputError(f"The options {listing(roles)} must name different columns.")
    items = set(map(key, q.items or ()))
    free = [c for c in table.columns if c not in roles.values() and key(c.name) not in items]
    wide = sum(key(name) in items for name in table.names) > 1
    for role in ("person", "time") if wide else ROLES:
        found = [column for name in ROLES[role] for column in free if word(column.name) == name]
        if role not in roles and found:
            roles[role] = found[0]
    if not {"item", "response"} <= roles.keys():
        if given["item"] is not None or given["response"] is not None:
            raise InputError(
                f"For a row per response, name both `item` and `response` among the columns of "
                f"{table.source}: {listing(table.names)}."
            )
        roles = {role: c for role, c in roles.items() if role not in ("item", "response")}
    return roles


def _settle_person(table: Table, roles: dict[str, Column], aside: list[Column]) -> None:
    """Drop the gaps between rows, and look for the persons' labels if no name gave them away."""
    blank = table.blank_rows()
    if "person" not in roles and aside:
        trial = {c: c.values[~blank] for c in (aside[:1] if table.named else aside)}
        distinct = [c for c, values in trial.items() if _could_be_ids(values)]
        if "item" not in roles and "time" not in roles and distinct:
            first = distinct[0]
            if first is table.columns[0] or not table.named or not _numeric(first):
                roles["person"] = first
                aside.remove(first)
                table.notes.append(f"The column {first.name} was taken to identify persons.")
        elif not table.named and any(_keys(*pair) for pair in combinations(aside[:4], 2)):
            raise unnamed_person(table)
    if "person" in roles:
        table.drop_rows(blank)
    elif "item" in roles:
        raise unnamed_person(table)
    elif table.grid:
        # Without labels, only its place identifies a person, so a blank row keeps its place.
        trailing = np.logical_and.accumulate(blank[::-1])[::-1]
        if trailing.any():
            table.notes.append(f"{trailing.sum()} blank row(s) at the end were set aside.")
        table.drop_rows(trailing)


def _could_be_ids(values: pd.Categorical) -> bool:
    texts = np.asarray(values)
    measured = any(re.fullmatch(r"-?\d*[.,]\d*[1-9]\d*", cell) for cell in texts[:100])
    return not measured and "" not in texts and len(pd.unique(values.codes)) == len(values)


def _pairs(first: Column, second: Column) -> int:
    """The number of different pairs of values."""
    codes = first.values.codes.astype(np.int64) * len(second.values.categories)
    return len(pd.unique(codes + second.values.codes))


def _keys(first: Column, second: Column) -> bool:
    """Whether two columns tell the rows apart only together, as a person and a time do."""
    alone = first.all_distinct or second.all_distinct
    return not alone and _pairs(first, second) == len(first.values)


def _numeric(column: Column) -> bool:
    """A number that is not the first column could as well be a total score."""
    return all(cell.isdigit() and cell[0] != "0" for cell in column.levels[:100])


def _drop_time_without_repeats(table: Table, roles: dict[str, Column], aside: list[Column]) -> None:
    """A column called time may hold how long the test took."""
    time = roles.get("time")
    if time is None or len(time.levels) == 1:
        return
    if "person" in roles:
        repeats = _pairs(roles["person"], time) > len(roles["person"].levels)
    else:
        repeats = 2 * len(time.levels) <= len(table.rows) and len(time.levels) <= 12
    if not repeats:
        aside.append(roles.pop("time"))
        table.notes.append(
            f"No person has two values of {time.name}, so all rows were read as one occasion. "
            "Name it as `time` if it does hold occasions."
        )


def _missing_codes(missing: Iterable[object] | float) -> set[object]:
    many = isinstance(missing, Iterable) and not isinstance(missing, str)
    declared = list(missing) if many else [missing]  # type: ignore[arg-type]
    if any(map(is_binary, declared)):
        raise InputError("`missing` cannot include 0 or 1, which are the scores. Recode the file.")
    return {
        *ABSENT,
        *(key(code) if math.isnan(number(code)) else number(code) for code in declared),
    }


def _oddities(y: NDArray[np.int8], items: tuple[str, ...], persons: NDArray[Any]) -> list[str]:
    """What the analysis goes on with, but the user should know."""
    right, wrong = (y == 1).any(axis=(0, 1)), (y == 0).any(axis=(0, 1))
    names = np.array(items, object)
    cases = {
        "Items that everyone got right, which say nothing about skills": names[right & ~wrong],
        "Items that everyone got wrong, which say nothing about skills": names[wrong & ~right],
        "Items that nobody answered": names[~right & ~wrong],
        "Persons with no responses, whose scores are the population's": persons[
            y.max(axis=(1, 2)) == MISSING
        ],
    }
    return [f"{case}: {listing(found, 40)}." for case, found in cases.items() if len(found)]
