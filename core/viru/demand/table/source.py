"""Turn a file of any format into a table of text. The content decides the format, not the name."""

import gzip
import io
import re
import sys
import unicodedata
import zlib
from pathlib import Path
from typing import BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from charset_normalizer import from_bytes

from viru.demand.series import MAX_SAMPLES
from viru.demand.table import delimited, documents
from viru.demand.table.cells import TEXT, Hints, Table, Unreadable

STDIN = Path("-")
MAX_BYTES = 2**30
MAX_EVENTS = 30_000_000

_TOO_BIG = "it holds more than the limit of 1 GiB; export a shorter time or fewer columns"
# Nearly all of a trace is ASCII, which is too little to tell more code pages apart.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_32", "cp1252", "latin_1"]
_JSON = re.compile(r'\s*(\[\s*)?\{\s*"')
_ACCESS_LOG = re.compile(r"\S+ \S+ \S+ (\S+ )?\[\d\d/\w{3}/\d{4}:")


def load(path: Path, hints: Hints) -> Table:
    data = _read(path)
    if data.startswith(b"PAR1"):
        return _parquet(data, hints)
    if data.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0")):
        raise Unreadable("this is a workbook or a ZIP archive; save the table in it as CSV")
    if _JSON.match(data[:1000].replace(b"\0", b"").decode("ascii", "ignore")):
        _check_rows(max(data.count(b"["), data.count(b"{")), hints)
        return documents.read_json(_decode(data))
    _check_rows(data.count(b"\n") or data.count(b"\r"), hints)
    text = _decode(data)
    del data
    return (
        documents.read_access_log(text) if _ACCESS_LOG.match(text) else delimited.read(text, hints)
    )


def _read(path: Path) -> bytes:
    try:
        if path == STDIN:
            data = _bounded(sys.stdin.buffer)
        elif path.stat().st_size > MAX_BYTES:
            raise Unreadable(_TOO_BIG)
        else:
            with path.open("rb") as file:
                data = _bounded(file)
        return _bounded(gzip.open(io.BytesIO(data))) if data.startswith(b"\x1f\x8b") else data
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise Unreadable("the gzip data is damaged or cut short") from None
    except OSError as error:
        raise Unreadable(error.strerror or str(error)) from None


def _bounded(file: BinaryIO | gzip.GzipFile) -> bytes:
    whole = io.BytesIO()
    while block := file.read(2**20):
        whole.write(block)
        if whole.tell() > MAX_BYTES:
            raise Unreadable(_TOO_BIG)
    return whole.getvalue()


def _check_rows(count: int, hints: Hints) -> None:
    """Refuse before parsing. The exact limit is checked later, so a title may add to `count`."""
    if hints.rows == "events":
        if count > MAX_EVENTS:
            raise Unreadable(f"{count:,} rows are more than the limit of {MAX_EVENTS:,} events")
    elif count > MAX_SAMPLES + delimited.HEAD_LINES:
        raise Unreadable(
            f"{count:,} rows are more than the limit of {MAX_SAMPLES:,} samples; export a shorter "
            "time or a longer step, or pass --rows events if each row is one request"
        )


def _decode(data: bytes) -> str:
    best = from_bytes(data, cp_isolation=_ENCODINGS, threshold=10).best()
    if best is None or "\0" in (text := str(best)):
        raise Unreadable("this is not text, gzip or Parquet")
    # Spreadsheets and browsers write no-break spaces in numbers and times.
    return unicodedata.normalize("NFKC", text)


def _parquet(data: bytes, hints: Hints) -> Table:
    try:
        file = pq.ParquetFile(pa.BufferReader(data))
        _check_rows(file.metadata.num_rows, hints)
        if 8 * file.metadata.num_rows * file.metadata.num_columns > MAX_BYTES:
            raise Unreadable(_TOO_BIG)
        table = file.read()
    except (pa.ArrowException, OSError, ValueError):
        raise Unreadable("the Parquet data is damaged or cut short") from None
    cells = pd.DataFrame({at: _spell(column) for at, column in enumerate(table.columns)})
    # pandas saves an index that has no name under this one.
    names = [re.sub(r"__index_level_\d+__", "", name) for name in table.column_names]
    return Table(names, cells.set_axis(cells.index + 1).fillna(""))


def _spell(column: pa.ChunkedArray) -> "pd.Series[str]":
    """Write typed cells as text, so that one set of rules reads every format."""
    try:
        if pa.types.is_duration(column.type):
            column = pc.divide(
                column.cast(pa.duration("ns")).cast(pa.int64()).cast("f8", False), 1e9
            )
        if pa.types.is_timestamp(column.type) and column.type.tz:
            utc = column.cast(pa.timestamp(column.type.unit)).cast(pa.string())
            column = pc.binary_join_element_wise(utc, "Z", "")
        return pd.Series(column.cast(pa.string()), dtype=TEXT)
    except pa.ArrowException:  # lists, structs and bytes are neither time nor demand
        return pd.Series("", range(len(column)), TEXT)
