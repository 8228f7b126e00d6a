"""From a file to its cells, through the library for its format."""

import csv
import io
import json
import re
import warnings
import zipfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, count, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import webencodings
from numpy.typing import NDArray

from cdmirt.data.cells import UNCOMPUTED, fold, is_binary, text
from cdmirt.data.errors import InputError, listing
from cdmirt.data.limits import LIMITS, check_size

_Q_NAME = re.compile(r"(.*[\W_])?q([\W_]?mat.*)?")


class Sheet(NamedTuple):
    """Cells as a file holds them."""

    cells: Any  # a DataFrame or an array
    typed: bool = False  # as people type a sheet, with any header among the rows
    widths: NDArray[np.int64] | None = None  # the fields on each line of a text file
    note: str = ""


def open_file(path: Path, encoding: str | None, for_q: bool, span: slice | None) -> Sheet:
    """The table in a file. `book.xlsx#name` picks a sheet, and `file.rda#name` an object."""
    part = None
    if not path.exists() and "#" in path.name[1:]:
        name, _, part = path.name.rpartition("#")
        path = path.with_name(name)
    if not path.is_file():
        raise InputError(f"There is no file {path}. Check its name and folder.")
    check_size(path.stat().st_size, "bytes", path.name)
    suffix = path.suffix.lower()
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and classes, not values
            if suffix in (".rds", ".rda", ".rdata"):
                from rdata.parser import parse_file

                from cdmirt.data.reading.rfiles import r_tables

                sheets = {name: Sheet(cells) for name, cells in r_tables(parse_file(path).object)}
                return _choose(sheets, path, part, for_q)
            if suffix in (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods"):
                book = _excel(path) if suffix in (".xlsx", ".xlsm") else _other_workbook(path)
                sheets = {name: _grid(rows, path)._replace(widths=None) for name, rows in book}
                return _choose(sheets, path, part, for_q)
            if suffix in (".sav", ".zsav", ".dta", ".parquet"):
                return Sheet(_parquet(path) if suffix == ".parquet" else _labelled(path))
            content = _decoded(path, encoding)
            if suffix in (".jsonl", ".ndjson"):
                return Sheet(_json_lines(content, path))
            return Sheet(_fixed_width(content, span)) if span else _delimited(content, path)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # each library has its own errors for a damaged file
        problem = f"{path.name} cannot be read as a {suffix or 'text'} file ({error!r:.200})."
        raise InputError(f"{problem} Check its extension, or save it again as CSV.") from error


def _decoded(path: Path, encoding: str | None) -> str:
    """The text in the given encoding, or else in UTF-8 or as its byte-order mark says."""
    raw = path.read_bytes()
    try:
        whole = raw.decode(encoding) if encoding else webencodings.decode(raw, "utf8", "strict")[0]
        if "\0" in (content := whole.removeprefix("\ufeff").rstrip("\0\x1a")):
            raise UnicodeError("it has null characters")
    except (UnicodeError, LookupError) as error:
        raise InputError(
            f"{path.name} is not {encoding or 'UTF-8'} text ({error}). Save it as UTF-8, or give "
            "its `encoding`, such as cp1252 (Western Windows), cp1251, gbk or utf-16-le."
        ) from None
    if not content or content.isspace():
        raise InputError(f"{path.name} is empty. Export it again.")
    return content.replace("\r\n", "\n").replace("\r", "\n")


def _grid(rows: Iterable[list[str]], path: Path) -> Sheet:
    """Rows of text, numbered from 1, with each distinct text stored once."""
    lengths: list[int] = []
    texts: dict[str, int] = defaultdict(count(1).__next__, {"": 0})

    def measured(row: list[str]) -> list[str]:
        lengths.append(len(row))
        return row

    cells = islice(chain.from_iterable(map(measured, rows)), LIMITS["cells"] + 1)
    flat = np.fromiter(map(texts.__getitem__, cells), np.int32)
    numbers, widths = np.flatnonzero(lengths) + 1, np.fromiter(filter(None, lengths), int)
    widest = widths.max(initial=0)
    check_size(widest, "columns", path.name)
    check_size(widest * len(widths), "cells", path.name)
    gaps = np.repeat(widths.cumsum(), widest - widths)  # at the ends of short rows
    codes = (np.insert(flat, gaps, 0) if len(gaps) else flat).reshape(len(widths), widest)
    dtype = pd.CategoricalDtype(pd.Index(list(texts), object))
    columns = {j: pd.Categorical.from_codes(codes[:, j], dtype=dtype) for j in range(widest)}
    return Sheet(pd.DataFrame(columns, numbers, copy=False), True, widths)


def _delimited(content: str, path: Path) -> Sheet:
    """Split at the separator that splits most of the first lines alike."""
    content = content.removeprefix("# ")  # as NumPy writes a header
    opening = content[:1_000_000].split("\n", 100)[:100]

    def records(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
        trimmed = (line.strip(" \n") + "\n" for line in lines)
        return csv.reader(trimmed, delimiter=separator, skipinitialspace=True)

    def agreement(separator: str) -> int:
        widths = [len(fields) for fields in records(opening, separator) if fields]
        split = Counter(width for width in widths if width > 1)
        return max(split.values()) if 2 * split.total() > len(widths) else 0

    separator = max("\t;|,", key=agreement)  # commas come last, for they may be decimal ones
    spaced = sum(bool(re.search(r"\s[01.] +[01.](\s|$)", line)) for line in opening)
    if not agreement(separator) or (separator == "\t" and 2 * spaced > len(opening)):
        content, separator = content.replace("\t", " "), " "
    lines = io.TextIOWrapper(io.BytesIO(content.encode()), "utf-8")  # a quarter of StringIO's size
    return _grid(records(lines, separator), path)


def _fixed_width(content: str, span: slice) -> pd.DataFrame:
    """A response in each character of the span. The rest of the line labels the person."""
    lines = pd.Series([line for line in content.split("\n") if line.strip()])
    check_size(len(lines) * (items := span.stop - span.start), "cells", "The file")
    before, after = lines.str[: span.start], lines.str[span.stop :]
    inside = lines.str[span].str.ljust(items)  # an editor may have trimmed the blanks
    if after.str.fullmatch(r"[01.9]+(\s.*)?").all():
        raise InputError("From `start` on, the lines have more responses than there are items.")
    cells = pd.DataFrame({"person": before + after, "responses": inside.str.replace(" ", ".")})
    return cells if cells["person"].str.strip().any() else cells[["responses"]]


def _json_lines(content: str, path: Path) -> pd.DataFrame:
    """An object on each line. pandas' own reader would round long IDs."""
    records = [json.loads(line) for line in content.split("\n") if line.strip()]
    check_size(len(records) * len(set().union(*records)), "cells", path.name)
    return pd.DataFrame(records, dtype=object)


def _parquet(path: Path) -> pd.DataFrame:
    """With nullable integers, which keep long IDs whole."""
    from pyarrow.parquet import read_metadata

    about = read_metadata(path)
    check_size(about.num_rows * about.num_columns, "cells", path.name)
    return pd.read_parquet(path, dtype_backend="numpy_nullable")


def _labelled(path: Path) -> pd.DataFrame:
    """SPSS and Stata: the codes, with the values that the file declares missing left blank."""
    import pyreadstat

    read: Any = pyreadstat.read_dta if path.suffix.lower() == ".dta" else pyreadstat.read_sav
    _, about = read(path, metadataonly=True)
    check_size((about.number_rows or 0) * about.number_columns, "cells", path.name)
    cells, _ = read(path)
    cells.attrs["value_labels"] = about.variable_value_labels
    return cells


def _excel(path: Path) -> Iterator[tuple[str, Iterable[list[str]]]]:
    """Each sheet as it is shown. A second pass tells which blanks are formulas."""
    from openpyxl import load_workbook

    def shown(cell: Any, formula: Any) -> str:
        blank = cell.value is None and cell.data_type != "str"
        if formula.data_type == "f" and (blank or (stale and cell.value == 0)):
            return UNCOMPUTED
        if type(cell.value) is int and re.fullmatch("00+", cell.number_format):
            return str(cell.value).zfill(len(cell.number_format))  # the ID 007
        return text(cell.value)

    with path.open("rb") as file, zipfile.ZipFile(file) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
        check_size(unpacked, "bytes", path.name, "Save it as CSV.")
        # XlsxWriter stores 0 as the result of every formula, and leaves this request to Excel.
        stale = b'fullCalcOnLoad="1"' in archive.read("xl/workbook.xml")
        books = [load_workbook(file, read_only=True, data_only=only) for only in (True, False)]
        for values, formulas in zip(*(book.worksheets for book in books), strict=True):
            values.reset_dimensions()  # the stated ones are often wrong
            formulas.reset_dimensions()
            pairs = zip(values.iter_rows(), formulas.iter_rows(), strict=True)
            yield values.title, (list(map(shown, *pair)) or [""] for pair in pairs)


def _other_workbook(path: Path) -> Iterator[tuple[str, Iterable[list[str]]]]:
    """Each sheet, with its error cells as they are shown."""
    from python_calamine import CalamineWorkbook

    with CalamineWorkbook.from_path(path) as book:
        for name in book.sheet_names:
            cells = book.get_sheet_by_name(name).to_python(False, preserve_errors=True)
            yield name, ([text(getattr(cell, "value", cell)) for cell in row] for row in cells)


def _choose(sheets: dict[str, Sheet], path: Path, part: str | None, for_q: bool) -> Sheet:
    """The one sheet or object that holds the table. A Q-matrix is called Q, or Q-matrix."""

    def has_scores(name: str) -> bool:
        rows = np.asarray(sheets[name].cells[:50], object)
        return sum(any(map(is_binary, row.ravel())) for row in rows) > 1

    filled = [name for name, sheet in sheets.items() if sheet.cells.size]
    if part is None:
        names = [name for name in filled if bool(_Q_NAME.fullmatch(fold(name))) == for_q] or filled
        names = list(filter(has_scores, names)) or names
    else:
        names = [name for name in filled if fold(name) == fold(part)]
        names = names or [name for name in filled if fold(name).endswith(f"${fold(part)}")]
    if len(names) != 1:
        choice = f"{listing(filled)}. Name one, as in '{path.name}#name'" if filled else "no table"
        raise InputError(f"{path.name} holds {choice}.")
    note = f"Of the tables in {path.name} ({listing(filled)}), {names[0]} was read."
    return sheets[names[0]]._replace(note=note if len(filled) > 1 else "")
