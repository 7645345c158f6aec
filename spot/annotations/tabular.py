"""Tables as people type them and spreadsheets save them: CSV, JSON, JSON Lines and Parquet."""

import csv
import json
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher
from functools import lru_cache, reduce
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from spot.annotations.source import decode, looks_like_json, parse_json
from spot.errors import InputError

MAX_LINES_ABOVE_HEADER = 50
MAX_COLUMNS = 1000
_HEAD_BYTES = 1 << 16
_EMPTY, _NULL = pa.scalar(""), pa.scalar(None, pa.string())
_SEPARATORS = ",;\t|"
# What a spreadsheet would run, unless an apostrophe stands before it.
_FORMULA = r"'*[=+\-@\t\r]"
# One letter away from a shorter name lie ordinary words: "speed" is not a mistyped "seed".
_SHORTEST_WITH_TYPOS = 5
_SPACES = " \t\r\n\N{NO-BREAK SPACE}\N{ZERO WIDTH SPACE}\N{ZERO WIDTH NO-BREAK SPACE}\0"


@dataclass(frozen=True)
class Sheet:
    """A table without its blank rows.

    Attributes:
        source: the file, as messages name it.
        columns: by name as written. Text is trimmed, and null where blank.
        line: int64 (rows,), where each row stands in the file.
        unit: what `line` counts.
        separator: that of a CSV file.
        faults: by line, the rows that do not fit the header.
        header_line: where a CSV file has its header.
    """

    source: str
    columns: dict[str, pa.Array]
    line: np.ndarray
    unit: str = "line"
    separator: str | None = None
    faults: dict[int, str] = field(default_factory=dict)
    header_line: int = 1

    def __len__(self) -> int:
        return len(self.line)

    def __contains__(self, name: str) -> bool:
        return column_key(name) in map(column_key, self.columns)

    def column(self, name: str) -> pa.Array:
        """A column however its name is spelled, or nulls if there is none."""
        key = column_key(name)
        found = next((cells for written, cells in self.columns.items() if column_key(written) == key), None)
        return pa.nulls(len(self), pa.string()) if found is None else found

    def text(self, name: str) -> pa.Array:
        """A column as text, without the apostrophe that keeps a spreadsheet from seeing a formula."""
        cells = self.column(name)
        if pa.types.is_nested(cells.type):
            cells = pa.array([_cell(value) for value in cells.to_pylist()], pa.string())
        cells = cells.cast(pa.string())
        if self.separator and pc.starts_with(cells, "'").true_count:
            return pc.replace_substring_regex(cells, f"^'({_FORMULA})", r"\1")
        return cells

    def names(self, name: str) -> pa.Array:
        """A column of ids or labels, in which texts that look the same are the same."""
        cells = self.text(name)
        if not pc.string_is_ascii(cells).false_count:
            return cells
        distinct = cells.dictionary_encode()
        plain = [
            normalize("NFC", text.replace("\N{NO-BREAK SPACE}", " "))
            for text in distinct.dictionary.to_pylist()
        ]
        return pa.array(plain).take(distinct.indices)

    def take(self, rows: np.ndarray) -> "Sheet":
        columns = {name: cells.take(rows) for name, cells in self.columns.items()}
        return replace(self, columns=columns, line=self.line[rows])

    def misfits(self) -> dict[int, str]:
        """`faults` by row."""
        rows = np.flatnonzero(np.isin(self.line, list(self.faults))).tolist() if self.faults else []
        return {row: self.faults[self.line[row]] for row in rows}


def read_sheet(data: bytes, source: str, required: Sequence[str], numeric: Sequence[str] = ()) -> Sheet:
    """Reads a table of any kind. Raises InputError unless it has the required columns.

    The `numeric` columns of a CSV file come as floats if all their cells plainly are, which saves memory.
    """
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise InputError(f"{source}: this is a workbook or an archive; save the table as CSV (UTF-8)")
    if data.startswith(b"PAR1"):
        sheet = _read_parquet(data, source)
    elif looks_like_json(data):
        sheet = _read_json(data, source)
    else:
        sheet = _read_csv(data, source, required, numeric)
    if sheet.columns:
        _check_header(list(sheet.columns), required, source)
    if not sheet.columns or any(not cells.null_count for cells in sheet.columns.values()):
        return sheet
    filled = reduce(pc.or_, (cells.is_valid() for cells in sheet.columns.values()))
    return sheet.take(np.flatnonzero(filled.to_numpy(zero_copy_only=False)))


@lru_cache(maxsize=4 * MAX_COLUMNS)
def column_key(name: str) -> str:
    """What is left of a column's name without letter case, spaces, hyphens and underscores."""
    return re.sub(r"[\s_\-\u200b\ufeff]", "", name).casefold()


def near_miss(name: str, known: Iterable[str]) -> str | None:
    """The known name that `name` misses by a plural, a swap or one letter, if any."""
    return next((right for right in known if _one_slip(column_key(name), column_key(right))), None)


@lru_cache(maxsize=1024)
def _one_slip(typed: str, right: str) -> bool:
    steps = SequenceMatcher(None, typed, right).get_opcodes()
    edits = [max(end - start, stop - at) for kind, start, end, at, stop in steps if kind != "equal"]
    # Beside a doubled letter, difflib tells one wrong letter as two edits.
    wrong = sum(map(str.__ne__, typed, right)) if len(typed) == len(right) else 0
    if typed == right + "s" or (edits == [1, 1] and sorted(typed) == sorted(right)):
        return True
    return len(right) >= _SHORTEST_WITH_TYPOS and (edits == [1] or wrong == 1)


def to_csv(table: pa.Table) -> bytes:
    """UTF-8 CSV in which a spreadsheet runs nothing. `Sheet.text` takes the apostrophes off again."""
    sink = pa.BufferOutputStream()
    pyarrow.csv.write_csv(pa.table(list(map(_defused, table.columns)), table.column_names), sink)
    return sink.getvalue().to_pybytes()


def defused(text: str) -> str:
    """One cell as `to_csv` writes it."""
    return _defused(pa.chunked_array([[text]]))[0].as_py()


def _defused(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type):
        return cells
    cells = cells.cast(pa.string())
    formula = pc.match_substring_regex(cells, f"^{_FORMULA}")
    if not pc.any(formula).as_py():
        return cells
    formula = pc.and_not(formula, pc.match_substring_regex(cells, r"^-\d+(\.\d+)?$"))
    return pc.if_else(formula, pc.binary_join_element_wise("'", cells, ""), cells)


def has_header(data: bytes, names: Sequence[str]) -> bool:
    """Whether one of the first lines has two or more of these names."""
    return _find_header(data, names).known > 1


def _check_header(names: Sequence[str], required: Sequence[str], place: str) -> None:
    if len(names) > MAX_COLUMNS:
        raise InputError(f"{place}: there are more than {MAX_COLUMNS} columns")
    keys = [column_key(name) for name in names]
    if missing := [name for name in required if column_key(name) not in keys]:
        found = ", ".join(repr(name[:40]) for name in names[:20])
        raise InputError(f"{place}: there is no column {', '.join(missing)}; the header has {found}")
    for at, key in enumerate(keys):
        if key and key in keys[:at]:
            raise InputError(f"{place}: there are two columns named {names[at]!r}")


class _Header(NamedTuple):
    """A line as split by one separator, and how many of our names it then has."""

    known: int
    lines_above: int
    separator: str
    names: list[str]


def _find_header(data: bytes, required: Sequence[str]) -> _Header:
    """The first line that sets most of our names apart, and the separator that does.

    A sniffer would count the separators, and be misled by a name such as `notes, other` among semicolons.
    """
    wanted, best = set(map(column_key, required)), _Header(0, 0, ",", [])
    for index, line in enumerate(data[:_HEAD_BYTES].splitlines()[: MAX_LINES_ABOVE_HEADER + 1]):
        for separator in _SEPARATORS if re.search(rb"[A-Za-z]", line) else ():
            names = _split(line.decode("utf-8-sig", errors="replace"), separator)
            header = _Header(len(wanted.intersection(map(column_key, names))), index, separator, names)
            # A title may be the very word that names a column, but then stands alone on its line.
            if header.known == len(wanted) and sum(map(bool, names)) > 1:
                return header
            best = header if header.known > best.known else best
    return best


def _split(line: str, separator: str) -> list[str]:
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        return [line]
    return [cell.strip(_SPACES) for cell in cells]


def _read_csv(data: bytes, source: str, required: Sequence[str], numeric: Sequence[str]) -> Sheet:
    if not data.isascii():
        decode(data, source)
    known, above, separator, names = _find_header(data, required)
    if not known:
        first = re.search(r"\S[^\r\n]{0,79}", decode(data, source))
        if not first:
            raise InputError(f"{source}: the file is empty")
        wanted = ", ".join(required)
        raise InputError(
            f"{source}, line 1: found no header that names {wanted}; the file begins {first[0]!r}"
        )
    _check_header(names, required, f"{source}, line {above + 1}")
    start = sum(map(len, data[:_HEAD_BYTES].splitlines(True)[: above + 1]))
    body: bytes | memoryview = memoryview(data)[start:]
    if b' "' in data:
        # PyArrow takes a quote that follows a space for text.
        body = re.sub(rb"([" + separator.encode() + rb']) +(?=")|("[^"]*")', rb"\1\2", data[start:])
    # Among semicolons, 1.234 may be over a thousand.
    keys = set(map(column_key, numeric if separator != ";" else ()))
    plain = keys and _read_plain_rows(body, separator, [column_key(name) in keys for name in names])
    cells, overlong = (plain, {}) if plain else _read_rows(body, separator, len(names), source)
    line = np.arange(len(cells[0])) + above + 2
    if quotes := data.count(b'"', start):
        texts = (column for column in cells if column.type == pa.string())
        breaks = sum(pc.count_substring(column, "\n").to_numpy() for column in texts)
        line += np.cumsum(breaks) - breaks
        if quotes % 2 and np.any(breaks):
            raise InputError(
                f"{source}, line {line[np.flatnonzero(breaks)[-1]]}: a quotation mark is not closed"
            )
    faults = {
        int(line[row]): f"the row has {count} cells but the header has {len(names)}; "
        f"put quotation marks around a value that holds {separator!r}"
        for row, count in overlong.items()
    }
    columns = {
        name or f"column {position}": column
        for position, (name, column) in enumerate(zip(names, map(_trimmed, cells), strict=True), 1)
        if name or column.null_count < len(column)
    }
    return Sheet(source, columns, line, "line", separator, faults, above + 1)


def _parse_csv(
    body: bytes | memoryview, separator: str, types: Sequence[pa.DataType], on_ragged: Callable | None = None
) -> pa.Table:
    names = list(map(str, range(len(types))))
    return pyarrow.csv.read_csv(
        pa.BufferReader(body or b"\n"),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False),
        pyarrow.csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=on_ragged,
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict(zip(names, types, strict=True)), check_utf8=False, null_values=[""]
        ),
    )


def _read_plain_rows(
    body: bytes | memoryview, separator: str, is_numeric: Sequence[bool]
) -> list[pa.Array] | None:
    """The columns, unless a row is too short or long, or a numeric cell needs a closer look."""
    try:
        columns = _parse_csv(
            body, separator, [pa.float64() if each else pa.string() for each in is_numeric]
        ).columns
    except pa.ArrowInvalid:
        return None
    return [columns.pop(0).combine_chunks() for _ in is_numeric]  # Only one is ever held twice.


def _read_rows(
    body: bytes | memoryview, separator: str, width: int, source: str
) -> tuple[list[pa.Array], dict[int, int]]:
    """The columns as text, with short rows padded; and by row the count of cells, where it is too high."""
    ragged: dict[int, list[str]] = {}

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        ragged[row.number - 1] = _split(row.text, separator)
        return "skip"

    try:
        table = _parse_csv(body, separator, [pa.string()] * width, set_aside)
    except pa.ArrowInvalid:
        raise InputError(f"{source}: a row is over 1 MB long; is a quotation mark left open?") from None
    if ragged:
        padded = zip(*((row + [""] * width)[:width] for row in ragged.values()), strict=True)
        regular = np.delete(np.arange(len(table) + len(ragged)), list(ragged))
        order = np.argsort(np.append(regular, list(ragged)), kind="stable")
        table = pa.concat_tables([table, pa.table(list(map(list, padded)), table.column_names)]).take(order)
    overlong = {row: len(cells) for row, cells in ragged.items() if any(cells[width:])}
    return [column.combine_chunks() for column in table.columns], overlong


def _trimmed(cells: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(cells.type) or pa.types.is_large_string(cells.type):
        cells = cells.cast(pa.string())
    if not pa.types.is_string(cells.type):
        return cells
    cells = pc.utf8_trim(cells, _SPACES)
    blank = pc.equal(cells, _EMPTY)
    return pc.if_else(blank, _NULL, cells) if blank.true_count else cells


def _read_parquet(data: bytes, source: str) -> Sheet:
    from pyarrow import parquet

    try:
        table = parquet.ParquetFile(pa.BufferReader(data)).read()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{source}: the Parquet file is damaged: {error}") from None
    columns = {name: _trimmed(table[name].combine_chunks()) for name in table.column_names}
    return Sheet(source, columns, np.arange(1, table.num_rows + 1), "row")


def _read_json(data: bytes, source: str) -> Sheet:
    # Numbers stay as written, so that the id 1.10 does not become 1.1.
    rows = parse_json(data, source, parse_int=str, parse_float=str, parse_constant=str)
    unit = "line"
    if len(rows) == 1:
        top = rows[0][1]
        lists = [top] if isinstance(top, list) else [v for v in top.values() if _is_list_of_objects(v)]
        if len(lists) == 1:
            rows, unit = list(enumerate(lists[0], 1)), "entry"
    columns: dict[str, list[str | None]] = {}
    spelled: dict[str, str] = {}
    for at, (line, row) in enumerate(rows):
        if not isinstance(row, dict):
            raise InputError(f"{source}, {unit} {line}: expected an object of column names and values")
        for name, value in row.items():
            if name not in spelled:
                same = (known for known in columns if column_key(known) == column_key(name))
                spelled[name] = next(same, name.strip())
                columns.setdefault(spelled[name], [None] * len(rows))
                _check_header(list(columns), (), f"{source}, {unit} {line}")
            columns[spelled[name]][at] = _cell(value)
    try:
        arrays = {name: _trimmed(pa.array(cells, pa.string())) for name, cells in columns.items()}
    except UnicodeEncodeError:
        raise InputError(f"{source}: a text holds half of a \\u escape pair") from None
    return Sheet(source, arrays, np.array([line for line, _ in rows], np.int64), unit)


def _is_list_of_objects(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def _cell(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False, default=str)
