"""Tables for spreadsheets, in which users' text is never a formula."""

import re
from os import PathLike
from pathlib import Path

import pandas as pd

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def _inert(value: object) -> object:
    """Text that a spreadsheet would evaluate gets the apostrophe that marks it as text."""
    if isinstance(value, str) and _FORMULA.match(value) and not _NUMBER.fullmatch(value):
        return f"'{value}"
    return value


def write_csv(frame: pd.DataFrame, path: str | PathLike[str]) -> None:
    """Write a table. Its index is kept, unless that is an unnamed count of the rows."""
    counts_rows = frame.index.name is None and pd.api.types.is_integer_dtype(frame.index)
    frame = frame.copy(deep=False) if counts_rows else frame.reset_index(allow_duplicates=True)
    for position, dtype in enumerate(frame.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            frame.isetitem(position, frame.iloc[:, position].astype(object).map(_inert).to_numpy())
    if isinstance(frame.columns, pd.MultiIndex):
        frame.columns = pd.Index([" ".join(map(str, names)).strip() for names in frame.columns])
    content = frame.rename(columns=_inert).to_csv(index=False, lineterminator="\n")
    # Excel takes a file for UTF-8 only if it opens with the byte-order mark.
    Path(path).write_bytes(content.encode("utf-8" if content.isascii() else "utf-8-sig"))
