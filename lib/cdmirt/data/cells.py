"""What the text of one cell means. Every format is reduced to text, so the rules exist once."""

import math
import re
import unicodedata
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

ABSENT = frozenset({"", ".", "na", "n/a", "nan", "<na>", "#n/a", "#null!"})
# A comma before exactly three digits may mark thousands, so it is not read as a decimal comma.
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+|\d*,(?!\d{3}$)\d+|0,000)(e[+-]?\d+)?")
_WHOLE = re.compile(r"0|[1-9][0-9]{0,17}")


def text(value: object) -> str:
    """A value as a person would have typed it."""
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value.strip())
    if isinstance(value, float | np.floating) and value.is_integer():
        return str(int(value))
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00")
    return "" if value is None else str(value)


def key(value: object) -> str:
    """A name without its letter case and spacing, for matching."""
    plain = unicodedata.normalize("NFKC", text(value)).replace("\N{MINUS SIGN}", "-")
    return " ".join(plain.casefold().split())


def word(value: object) -> str:
    """A name's letters and digits, so that `Student ID` is `student_id`."""
    return re.sub(r"[\W_]", "", key(value))


def number(value: object) -> float:
    """The number in a cell, or NaN."""
    cell = key(value)
    if _NUMBER.fullmatch(cell):
        return float(cell.replace(",", "."))
    return {"true": 1.0, "false": 0.0}.get(cell, math.nan)


def is_binary(value: object) -> bool:
    return number(value) in (0, 1)


def is_missing(cell: str, codes: set[object]) -> bool:
    """`codes` holds texts as keys and numbers as numbers, so that -9.0 is -9."""
    return key(cell) in codes or number(cell) in codes


def labels(texts: Sequence[str]) -> NDArray[Any]:
    """Integers where that loses nothing, such as a leading zero; otherwise the texts."""
    for suffix in ("", ".0"):
        if all(t.endswith(suffix) and _WHOLE.fullmatch(t.removesuffix(suffix)) for t in texts):
            return np.array([int(t.removesuffix(suffix)) for t in texts], np.int64)
    return np.array(texts, object)


def as_text(values: pd.Series) -> pd.Categorical:
    """A column as codes into its distinct texts, so that each text is interpreted once."""
    codes, distinct = pd.factorize(values)
    texts = [text(value) for value in distinct.tolist()]
    if (codes < 0).any():
        texts.append("")
    merged, levels = pd.factorize(np.array(texts, object))
    return pd.Categorical.from_codes(merged[codes], pd.Index(levels, object), validate=False)
