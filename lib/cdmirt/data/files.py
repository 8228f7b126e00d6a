"""From a file to a frame of its cells, through the library for its format."""

import codecs
import csv
import io
import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cdmirt.data.cells import is_binary, key, text
from cdmirt.data.errors import InputError, listing
from cdmirt.data.limits import check_size

Coded = tuple[NDArray[Any], NDArray[Any]]  # codes into distinct values

_UNICODE = ["ascii", "utf_8", "utf_16"]
# A file of digits and a few names gives too little text to tell similar code pages apart.
_CODE_PAGES = ["cp1252", "cp1251"]


@dataclass(frozen=True, eq=False)
class Sheet:
    """Cells as a file holds them. In a `grid`, any header is among the rows, numbered from 1."""

    cells: Any  # a DataFrame or an array
    grid: bool = False
    widths: NDArray[np.int64] | None = None  # fields on each line of a text file
    value_labels: Mapping[str, Mapping[Any, str]] = field(default_factory=dict)  # SPSS, Stata
    notes: tuple[str, ...] = ()


def open_file(path: Path, for_q: bool, encoding: str | None) -> Sheet:
    """The table in a file. `book.xlsx#name` picks a sheet, and `file.rda#name` an object."""
    part = None
    if not path.exists() and "#" in path.name:
        name, _, part = path.name.rpartition("#")
        path = path.with_name(name or path.name)
    if not path.is_file():
        raise InputError(f"There is no file {path}. Check its name and folder.")
    check_size(path.stat().st_size, "bytes", path.name)
    if not path.stat().st_size:
        raise InputError(f"{path.name} is empty. Export it again.")
    suffix = path.suffix.lower()
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and classes, not values
            if suffix in (".xlsx", ".xlsm"):
                return _choose(dict(_workbook(path)), path, part, for_q)
            if suffix in (".xls", ".xlsb", ".ods"):
                return _choose(dict(_other_workbook(path)), path, part, for_q)
            if suffix in (".rds", ".rda", ".rdata"):
                return _choose(dict(_r_objects(path)), path, part, for_q)
            if suffix in (".sav", ".zsav", ".dta"):
                return _labelled(path)
            return _delimited(path, encoding)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # each library has its own errors for a damaged file
        raise InputError(
            f"{path.name} cannot be read as a {suffix or 'text'} file ({str(error).strip()}). "
            "Check that the extension fits the content, or save it again as CSV."
        ) from error


def _delimited(path: Path, encoding: str | None) -> Sheet:
    from charset_normalizer import from_path

    candidates = _UNICODE + ([codecs.lookup(encoding).name] if encoding else _CODE_PAGES)
    matches = from_path(path, cp_isolation=candidates, threshold=10, preemptive_behaviour=False)
    # Valid UTF-8 is no accident, however odd its names look; a tie goes to the commoner page.
    decoded = min(
        matches,
        key=lambda m: ("utf_8" not in m.could_be_from_charset, m.chaos, m.encoding != "cp1252"),
        default=None,
    )
    if decoded is None or b"\0\0" in (content := decoded.output())[:1000]:
        raise ValueError("it is not text, or needs `encoding`")
    notes = []
    if decoded.encoding in _CODE_PAGES and not encoding:
        notes.append(
            f"{path.name} was decoded as {decoded.encoding}. If names look wrong, give its "
            "`encoding` (--encoding), or save it as UTF-8."
        )
    del matches, decoded
    content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n").replace(b"\0", b"")
    content = content.removeprefix(b"# ")  # as NumPy writes a header
    separator = _separator(content)
    if separator == " ":
        content = content.replace(b"\t", b" ")
    widths = np.fromiter(map(len, _records(content, separator)), np.int64)
    if not widths.any():
        raise InputError(f"{path.name} is empty. Export it again.")
    check_size(widths.max(), "columns", path.name)
    check_size(widths.max() * len(widths), "cells", path.name)
    chunks = pd.read_csv(
        io.BytesIO(content),
        sep=separator,
        names=range(widths.max() + 1),  # one more, for the field that trailing spaces open
        dtype=object,  # "category" would read 007 as 7
        na_filter=False,
        skipinitialspace=True,
        skip_blank_lines=False,
        low_memory=False,
        chunksize=max(1000, 500_000 // int(widths.max())),
    )
    parts = [[_coded(chunk[j].to_numpy()) for j in range(widths.max())] for chunk in chunks]
    cells = pd.DataFrame(dict(enumerate(map(_joined, zip(*parts, strict=True)))))
    cells.index += 1
    return Sheet(cells[widths > 0], True, widths[widths > 0], notes=tuple(notes))


def _coded(cells: NDArray[Any]) -> Coded:
    codes, levels = pd.factorize(cells)
    return codes.astype(np.min_scalar_type(len(levels))), levels


def _joined(parts: Sequence[Coded]) -> pd.Categorical:
    """pandas' union_categoricals takes quadratic time on a column of IDs."""
    merged, levels = pd.factorize(np.concatenate([levels for _, levels in parts]))
    pieces = np.split(merged, np.cumsum([len(levels) for _, levels in parts])[:-1])
    codes = np.concatenate([piece[codes] for piece, (codes, _) in zip(pieces, parts, strict=True)])
    return pd.Categorical.from_codes(codes, pd.Index(levels, object), validate=False)


def _records(content: bytes, separator: str) -> Iterator[list[str]]:
    """Each line's own fields. pandas pads short lines, which would hide a slip."""
    lines = io.TextIOWrapper(io.BytesIO(content), "utf-8")
    trimmed = (line.strip(" \n") for line in lines)
    return csv.reader(trimmed, delimiter=separator, skipinitialspace=True)


def _separator(content: bytes) -> str:
    """The separator that splits most of the first lines alike. Commas may be decimal ones."""

    def agreement(separator: str) -> int:
        widths = [len(fields) for fields in islice(_records(content, separator), 100) if fields]
        split = Counter(width for width in widths if width > 1)
        return max(split.values()) if 2 * split.total() > len(widths) else 0

    best = max("\t;|,", key=agreement)
    lines = content[:100_000].splitlines()
    spaced = sum(bool(re.search(rb"\s[01.] +[01.](\s|$)", line)) for line in lines)
    spaced_scores = best == "\t" and 2 * spaced > len(lines)  # a tab after the ID only
    return best if agreement(best) and not spaced_scores else " "


def _workbook(path: Path) -> Iterator[tuple[str, Sheet]]:
    from openpyxl import load_workbook

    def shown(cell: Any) -> object:
        """An ID that is 7 in the format 000 is 007 to its owner."""
        if type(cell.value) is int and re.fullmatch("00+", cell.number_format):
            return str(cell.value).zfill(len(cell.number_format))
        return text(cell.value)  # pandas would count True and 1 as one value

    with path.open("rb") as file:
        unpacked = sum(member.file_size for member in zipfile.ZipFile(file).infolist())
        check_size(unpacked, "bytes", path.name, "Save it as CSV.")
        for sheet in load_workbook(file, read_only=True, data_only=True).worksheets:
            sheet.reset_dimensions()  # the stated ones are often wrong
            rows = [[shown(cell) for cell in row] for row in sheet.iter_rows()]
            while rows and not any(rows[-1]):
                rows.pop()
            check_size(len(rows) * max(map(len, rows), default=0), "cells", path.name)
            yield sheet.title, _from_first_filled_row(pd.DataFrame(rows, dtype=object))


def _other_workbook(path: Path) -> Iterator[tuple[str, Sheet]]:
    sheets = pd.read_excel(
        path, None, header=None, dtype=object, na_filter=False, engine="calamine"
    )
    return ((str(name), _from_first_filled_row(cells)) for name, cells in sheets.items())


def _from_first_filled_row(cells: pd.DataFrame) -> Sheet:
    cells.index += 1
    return Sheet(cells[(cells.notna() & (cells != "")).any(axis=1).cummax()], grid=True)


def _labelled(path: Path) -> Sheet:
    """SPSS and Stata: the codes, with the values that the file declares missing left blank."""
    import pyreadstat

    read: Any = pyreadstat.read_dta if path.suffix.lower() == ".dta" else pyreadstat.read_sav
    _, about = read(path, metadataonly=True)
    check_size((about.number_rows or 0) * about.number_columns, "cells", path.name)
    cells, about = read(path)
    return Sheet(cells, value_labels=about.variable_value_labels)


def _r_objects(path: Path) -> Iterator[tuple[str, Sheet]]:
    import rdata

    def tables(name: str, value: Any) -> Iterator[tuple[str, Sheet]]:
        if isinstance(value, dict):
            for inner, member in value.items():
                yield from tables(f"{name}${inner}" if name else inner, member)
        elif getattr(value, "ndim", 0) == 2 and hasattr(value, "to_pandas"):  # it has dimnames
            yield name, Sheet(value.to_pandas().rename_axis(index=None, columns=None))
        elif getattr(value, "ndim", 0) >= 2:
            yield name, Sheet(value)

    def dates(days: Any, _: Any) -> Any:
        return pd.to_datetime(np.ma.filled(days.astype(float), np.nan), unit="D")

    read = rdata.read_rds if path.suffix.lower() == ".rds" else rdata.read_rda
    classes = {**rdata.conversion.DEFAULT_CLASS_MAP, "Date": dates}
    return tables("", read(path, constructor_dict=classes))


def _choose(sheets: dict[str, Sheet], path: Path, part: str | None, for_q: bool) -> Sheet:
    """The one sheet or object that holds the table. A Q-matrix's name starts with Q."""

    def has_scores(sheet: Sheet) -> bool:
        rows = np.asarray(sheet.cells[:50], object)
        return sum(any(map(is_binary, row.ravel())) for row in rows) > 1

    filled = [name for name, sheet in sheets.items() if len(sheet.cells)]
    if not filled:
        raise InputError(f"{path.name} holds no table. Export it again.")
    if part is not None:
        names = [name for name in filled if key(name) == key(part)]
    else:
        names = [name for name in filled if has_scores(sheets[name])] or filled
        q_like = re.compile(r"(.*\$)?q([\W_]?mat.*)?|.*[\W_]q([\W_]?mat.*)?")
        names = [name for name in names if bool(q_like.fullmatch(key(name))) == for_q] or names
    if len(names) != 1:
        raise InputError(
            f"{path.name} holds the tables {listing(filled)}. "
            f"Name one after the file, as in '{path.name}#{filled[0]}'."
        )
    sheet = sheets[names[0]]
    note = f"Of the tables in {path.name} ({listing(filled)}), {names[0]} was read."
    return Sheet(sheet.cells, sheet.grid, notes=(note,) if len(filled) > 1 else ())
