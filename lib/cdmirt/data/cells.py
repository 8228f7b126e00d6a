"""What the text of one cell means. Every format is reduced to text, so the rules exist once."""

import math
import re
import unicodedata
from datetime import datetime

import numpy as np

ABSENT = frozenset({"", ".", "na", "n/a", "nan", "<na>"})
UNCOMPUTED = "#FORMULA!"  # stands for a formula that has no result
ERRORS = {"#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!", UNCOMPUTED}
# A comma before exactly three digits may mark thousands, so it is not read as a decimal comma.
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+|\d*,(?!\d{3}$)\d+|0,000)(e[+-]?\d+)?")


def text(value: object) -> str:
    """A value as a person would have typed it."""
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value.strip())
    if isinstance(value, float | np.floating) and value.is_integer():
        return str(int(value))
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00")
    return "" if value is None else str(value)


def fold(value: object) -> str:
    """A name without its letter case and spacing, for matching."""
    plain = unicodedata.normalize("NFKC", text(value)).replace("\N{MINUS SIGN}", "-")
    return " ".join(plain.casefold().split())


def word(value: object) -> str:
    """A name's letters and digits, so that `Student ID` is `student_id`."""
    return re.sub(r"[\W_]", "", fold(value))


def number(value: object) -> float:
    """The number in a cell, or NaN."""
    cell = fold(value)
    if _NUMBER.fullmatch(cell):
        return float(cell.replace(",", "."))
    return {"true": 1.0, "false": 0.0}.get(cell, math.nan)


def is_number(value: object) -> bool:
    """Whether a cell holds a number."""
    return not math.isnan(number(value))


def is_binary(value: object) -> bool:
    """Whether a cell is 0 or 1. 001 is a label."""
    return number(value) in (0, 1) and not re.match(r"0\d", text(value))


def label(value: object) -> str:
    """A typed name, folded and without a final full stop, so that `Add.` is `add`."""
    return re.sub(r"(?<=\w)\.$", "", fold(value))


def meaning(value: object) -> float | str:
    """A cell's number, or else its `label`, so that -9.0 is -9 and b is B."""
    return number(value) if is_number(value) else label(value)
