"""The tables in an R file. Nothing else in it is converted, so nothing else can be in the way."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray
from rdata.conversion import convert
from rdata.parser import RObject, RObjectType

_VECTORS = (RObjectType.LGL, RObjectType.INT, RObjectType.REAL, RObjectType.STR)


def r_tables(value: RObject, name: str = "") -> Iterator[tuple[str, Any]]:
    """Each data frame, matrix and array, under its name in R, such as `study$pretest`."""
    about = dict(_members(value.attributes))
    if value.info.type == RObjectType.VEC and "data.frame" in _plain(about.get("class")):
        rows = _plain(about["row.names"])
        unnamed = np.ma.is_masked(rows)  # R then stores NA and the number of rows
        index = pd.RangeIndex(abs(rows[1])) if unnamed else pd.Index(rows)
        columns = {j: _column(member, len(index)) for j, member in enumerate(value.value)}
        names = [label for label, _ in _members(value)]
        yield name, pd.DataFrame(columns, index).set_axis(names, axis=1)
    elif value.info.type in _VECTORS and len(shape := _plain(about.get("dim"))) > 1:
        axes = [_plain(labels) for _, labels in _members(about.get("dimnames"))]
        array = xarray.DataArray(_plain(value).reshape(shape, order="F"))
        yield name, array.assign_coords({f"dim_{a}": x for a, x in enumerate(axes) if len(x)})
    else:
        for inner, member in _members(value):
            yield from r_tables(member, f"{name}${inner}" if name else inner)


def _members(value: RObject | None) -> Iterator[tuple[str, RObject]]:
    """The members of a list or a pairlist, by name or else by number."""
    if value is not None and value.info.type == RObjectType.VEC:
        names = _plain(dict(_members(value.attributes)).get("names"))
        for j, member in enumerate(value.value):
            yield str(names[j] if len(names) and names[j] else j + 1), member
    while value is not None and value.info.type == RObjectType.LIST:
        yield str(value.tag and convert(value.tag, default_encoding="utf-8")), value.value[0]
        value = value.value[1]


def _plain(value: RObject | None) -> Any:
    """A vector's values without its attributes. Any other object has none."""
    if value is None or value.info.type not in _VECTORS:
        return ()
    return convert(replace(value, attributes=None), default_encoding="utf-8")


def _column(value: RObject, rows: int) -> Any:
    """A data frame's column, as its class means it."""
    about, values = dict(_members(value.attributes)), _plain(value)
    classes = set(_plain(about.get("class")))
    if len(values) != rows:
        return ["(a list or a matrix)"] * rows
    if "factor" in classes:
        codes, levels = np.ma.filled(values, 0) - 1, _plain(about["levels"]).astype(str)
        return pd.Categorical.from_codes(codes, levels, "ordered" in classes)
    if "integer64" in classes:  # the bits of integers, stored as doubles; the lowest is NA
        whole = np.asarray(values, float).view(np.int64)
        return pd.arrays.IntegerArray(whole, whole == np.iinfo(np.int64).min)
    if classes & {"Date", "POSIXct"}:
        elapsed = np.ma.filled(values.astype(float), np.nan)
        return pd.to_datetime(elapsed, unit="D" if "Date" in classes else "s")
    return values
