"""The order and spacing of times, which is never that of the alphabet."""

import math
import re
from collections.abc import Hashable, Sequence
from contextlib import suppress
from datetime import datetime, timedelta

import numpy as np
from numpy.typing import NDArray

from cdmirt.data.cells import fold, is_number, meaning, number, text, word
from cdmirt.data.errors import InputError, listing
from cdmirt.data.limits import check_size
from cdmirt.data.reading.table import Column, Table

Reading = dict[str, tuple[float, Hashable]]  # each text's place in time, and its label

_STAGES = (
    "baseline|pre|pretest|before|first|start",
    "mid|midtest|midline|during|second",
    "post|posttest|after|endline|end|third",
    "followup|delayed|delayedpost|delayedposttest|retention",
)
_DATES = ["%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y", "%y %m %d", "%Y %m", "%m %Y"]
_DATES += ["%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y", "%b %Y", "%B %Y"]
_MONTH = re.compile(r"\d\d?[.,](19|20)\d\d?")  # a spreadsheet makes 10.202 of 10.2020
_DATES_LIKE_NUMBERS = ("%d %m", "%m %d", "%m %y", "%Y %m", "%d%m%Y", "%m%d%Y", "%m%Y")


def order_times(
    column: Column, order: Sequence[Hashable] | None, table: Table
) -> tuple[tuple[Hashable, ...], tuple[float, ...], NDArray[np.int64]]:
    """The times' labels and spacing, earliest first, and each row's position among them."""
    check_size(len(column.levels), "times", table.source, "Name a column of occasions as `time`.")
    if column.value_labels and _labels_decide(column, order):
        column = column.labelled()
    texts = column.levels
    readings = _readings(texts)
    if order is None and getattr(column.dtype, "ordered", False):
        own = list(map(text, column.dtype.categories))
        order = own if own != sorted(own) or not readings else None  # R's default is no evidence
    if order is not None:
        readings = [_as_ordered(texts, order, readings, table)]
    if len(set(map(_ranks, readings))) == 1 and is_number(texts[0]):
        readings = readings[:1]  # numbers keep their own spacing, if as dates they agree in order
    if len(readings) != 1:
        doubt = "are dates in more than one way" if readings else "have no clear order"
        problem = f"the times {listing(texts)} in {column} {doubt}."
        raise table.error(f"{problem} List them from first to last in `time_order`.")
    labels = dict(reversed(readings[0].values()))  # the first spelling of each
    spacing = tuple(sorted(labels))
    return tuple(map(labels.get, spacing)), spacing, np.array(_ranks(readings[0]))[column.codes]


def _labels_decide(column: Column, order: Sequence[Hashable] | None) -> bool:
    """Stata's `encode` and SPSS's AUTORECODE number labels by the alphabet: post 1, pre 2."""
    names = [column.value_labels.get(code, code) for code in sorted(column.levels, key=number)]
    if order is not None:
        return set(map(fold, names)) <= set(map(fold, order))
    return bool(_readings(names)) or names == sorted(names)


def _ranks(reading: Reading) -> tuple[int, ...]:
    """Each text's position among the times."""
    places = sorted({place for place, _ in reading.values()})
    return tuple(places.index(place) for place, _ in reading.values())


def _readings(texts: list[str]) -> list[Reading]:
    """Every plausible way to place these texts in time."""
    if all(map(_MONTH.fullmatch, texts)) and (months := _dates(texts, ["%m %Y"])):
        return months
    numbers = {t: number(t) for t in texts}
    if all(map(math.isfinite, numbers.values())):
        plain: Reading = {t: (x, int(x) if x.is_integer() else x) for t, x in numbers.items()}
        dated = any(re.search(r"[.,]\d\d$|^\d{5,8}$", t) for t in texts)  # 15.09, or 092023
        return [plain, *_dates(texts, _DATES_LIKE_NUMBERS if dated else ())]
    if len(set(map(fold, texts))) == 1:
        return [{t: (1.0, t or 1) for t in texts}]
    return _dates(texts, [None, *_DATES]) or _counted(texts) or _stages(texts)


def _dates(texts: list[str], layouts: Sequence[str | None]) -> list[Reading]:
    """Dates are spaced in days from the first."""

    def parse(cell: str, layout: str | None) -> datetime:
        spaced = re.sub(r"[-/.,\s]+", " ", re.sub(r"[.,]\d{3}$", r"\g<0>0", cell))
        return datetime.strptime(spaced, layout) if layout else datetime.fromisoformat(cell)

    readings = []
    for layout in layouts:
        with suppress(ValueError, TypeError):
            dates = {t: parse(t, layout) for t in texts}
            first = min(dates.values())
            reading: Reading = {t: ((d - first) / timedelta(1), text(d)) for t, d in dates.items()}
            if reading not in readings and all(1900 <= d.year < 2100 for d in dates.values()):
                readings.append(reading)
    return readings


def _counted(texts: list[str]) -> list[Reading]:
    """T2 and T10, or week 0 and week 12: the same words around one number."""
    parts = [re.fullmatch(r"(\D*)(\d{1,4}(?:\.\d)?)(\D*)", fold(t)) for t in texts]
    found = [part for part in parts if part]
    frames = {(word(part[1]), word(part[3]).removesuffix("s")) for part in found}
    # "day -7" and "7 days before" count backwards, and so may "T-1" beside "T0".
    dashed = {part[1].endswith("-") for part in found}
    signed = len(dashed) > 1 or any(re.search(r" -\d|before|ago|prior|pre", fold(t)) for t in texts)
    if len(found) < len(texts) or len(frames) > 1 or signed:
        return []
    return [{t: (float(part[2]), t) for t, part in zip(texts, found, strict=True)}]


def _stages(texts: list[str]) -> list[Reading]:
    """Words such as pre and post, in equal steps."""
    stage = {name: rank for rank, names in enumerate(_STAGES) for name in names.split("|")}
    words = {word(t) for t in texts}
    ranks = sorted({stage[w] for w in words if w in stage})
    if len(ranks) < len(words):
        return []
    return [{t: (ranks.index(stage[word(t)]) + 1.0, t) for t in texts}]


def _as_ordered(
    texts: list[str], order: Sequence[Hashable], readings: list[Reading], table: Table
) -> Reading:
    """The user's order, with the times' own spacing if that agrees with it, else equal steps."""
    if texts == [""]:
        raise table.error(f"`time_order` needs one of {listing(table.columns)} as `time`.")
    same = fold if set(map(fold, texts)) <= set(map(fold, order)) else meaning  # 1.10 is not 1.1
    listed = list(map(same, order))
    if len(set(listed)) < len(listed):
        raise InputError(f"A time is repeated in {listing(order)}. List each once.")
    if unlisted := listing(t for t in texts if same(t) not in listed):
        raise table.error(f"`time_order` ({listing(order)}) lacks {unlisted}. List every time.")
    labels = {t: readings[0][t][1] if len(readings) == 1 else t for t in texts}
    steps: Reading = {t: (listed.index(same(t)) + 1.0, labels[t]) for t in texts}
    agreeing = [reading for reading in readings if _ranks(reading) == _ranks(steps)]
    return agreeing[0] if len(agreeing) == 1 or (agreeing and is_number(texts[0])) else steps
