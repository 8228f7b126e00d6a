"""The order and spacing of times, which is never that of the alphabet."""

import math
import re
from collections.abc import Hashable, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cdmirt.data.cells import key, number, text, word
from cdmirt.data.errors import InputError, listing
from cdmirt.data.limits import check_size
from cdmirt.data.table import Column

_STAGES = (
    "baseline|pre|pretest|before|first|start",
    "mid|midtest|midline|during|second",
    "post|posttest|after|endline|end|third",
    "followup|delayed|delayedpost|delayedposttest|retention",
)
_DAYS = ("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y", "%Y %m")
_NAMED_DAYS = ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y", "%b %Y", "%B %Y")

Reading = dict[str, tuple[float, Hashable]]  # each text's place in time, and its label


class Times(NamedTuple):
    positions: NDArray[np.int64]  # of each row
    labels: tuple[Hashable, ...]
    values: tuple[float, ...]


def order_times(column: Column, order: Sequence[Hashable] | None, source: str) -> Times:
    """Put a column's times in the order given, or else in the one that they clearly have."""
    where = f"The time column {column.name} of {source}"
    check_size(len(column.levels), "times", where, "Name a column of occasions as `time`.")
    if column.value_labels and _labels_decide(column, order):
        column = column.labelled()
    readings = _readings(column.levels)
    if order is None and not readings and column.order:
        order = column.order
    if order is not None:
        readings = [_as_ordered(column.levels, order, readings, where)]
    if len(readings) != 1:
        doubt = "could be day first or month first" if readings else "have no clear order"
        raise InputError(
            f"{where} has the values {listing(column.levels)}, which {doubt}. "
            "List them from first to last in `time_order` (--time-order)"
            + (", or write dates as YYYY-MM-DD." if readings else ".")
        )
    reading = readings[0]
    labels = dict(reversed([reading[level] for level in column.levels]))  # the first spelling
    values = sorted(labels)
    positions = column.each((values.index(reading[level][0]) for level in column.levels), np.int64)
    return Times(positions, tuple(labels[value] for value in values), tuple(values))


def _labels_decide(column: Column, order: Sequence[Hashable] | None) -> bool:
    """Stata's `encode` and SPSS's AUTORECODE number labels by the alphabet: post 1, pre 2."""
    codes = sorted(column.levels, key=number)
    names = [column.value_labels.get(code, code) for code in codes]
    if order is not None:
        return {key(name) for name in names} <= {key(label) for label in order}
    return bool(_readings(names)) or names == sorted(names)


def _readings(texts: list[str]) -> list[Reading]:
    """Every way to place these texts in time: one if they are clear."""
    numbers = [number(t) for t in texts]
    if all(map(math.isfinite, numbers)):
        pairs = zip(texts, numbers, strict=True)
        return [{t: (x, int(x) if x.is_integer() else x) for t, x in pairs}]
    if len({key(t) for t in texts}) == 1:
        return [{t: (1.0, t) for t in texts}]
    return _dates(texts) or _counted(texts) or _stages(texts)


def _dates(texts: list[str]) -> list[Reading]:
    """Dates are spaced in days from the first."""

    def parse(cell: str, layout: str | None) -> datetime:
        if layout is None:
            return datetime.fromisoformat(cell)
        return datetime.strptime(re.sub(r"[-/.,\s]+", " ", cell), layout)

    readings = []
    for layout in (None, *_DAYS, *_NAMED_DAYS):
        with suppress(ValueError, TypeError):
            dates = {t: parse(t, layout) for t in texts}
            first = min(dates.values())
            reading: Reading = {
                t: ((date - first).total_seconds() / 86400, text(date)) for t, date in dates.items()
            }
            if reading not in readings:
                readings.append(reading)
    return readings


def _counted(texts: list[str]) -> list[Reading]:
    """T2 and T10, or week 0 and week 12: the same words around one number."""
    parts = [re.fullmatch(r"(\D*)(\d+(?:\.\d+)?)(\D*)", key(t)) for t in texts]
    found = [part for part in parts if part]
    frames = {(word(part[1]), word(part[3]).removesuffix("s")) for part in found}
    # "day -7" and "7 days before" count backwards, and so may "T-1" beside "T0".
    dashed = {part[1].endswith("-") for part in found}
    signed = len(dashed) > 1 or any(re.search(r" -\d|before|ago|prior|pre", key(t)) for t in texts)
    if len(found) < len(texts) or len(frames) > 1 or signed:
        return []
    return [{t: (float(part[2]), t) for t, part in zip(texts, found, strict=True)}]


def _stages(texts: list[str]) -> list[Reading]:
    stage = {name: rank for rank, names in enumerate(_STAGES) for name in names.split("|")}
    words = {word(t) for t in texts}
    ranks = sorted({stage[w] for w in words if w in stage})
    if len(ranks) < len(words):
        return []
    return [{t: (ranks.index(stage[word(t)]) + 1.0, t) for t in texts}]


def _as_ordered(
    texts: list[str], order: Sequence[Hashable], readings: list[Reading], where: str
) -> Reading:
    """The user's order, with the times' own spacing if that agrees with it, else equal steps."""

    def identity(label: object) -> object:
        return key(label) if math.isnan(number(label)) else number(label)

    listed = [identity(label) for label in order]
    if len(set(listed)) < len(listed):
        raise InputError(f"`time_order` repeats a time: {listing(order)}. List each once.")
    if unlisted := [t for t in texts if identity(t) not in listed]:
        raise InputError(
            f"{where} has the values {listing(unlisted)}, which `time_order` "
            f"({listing(order)}) lacks. List every time, from first to last."
        )
    rank = {t: listed.index(identity(t)) for t in texts}
    ranked = sorted({rank[t]: t for t in texts}.items())
    agreeing = [
        r for r in readings if all(r[a][0] < r[b][0] for (_, a), (_, b) in pairwise(ranked))
    ]
    if len(agreeing) == 1:
        return agreeing[0]
    return {t: (rank[t] + 1.0, readings[0][t][1] if len(readings) == 1 else t) for t in texts}
