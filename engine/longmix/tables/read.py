"""The one way in for a file, whatever its format."""

import json
import re
from pathlib import PurePosixPath

from longmix.errors import InputError
from longmix.schemas.dataset import Format, ReadOptions
from longmix.tables.faults import corrupt, no_rows, refusing_damage
from longmix.tables.formats.delimited import read_delimited
from longmix.tables.formats.isolated import read_isolated
from longmix.tables.formats.json_rows import read_json
from longmix.tables.formats.packing import ZIP, unpacked
from longmix.tables.formats.parquet import read_parquet
from longmix.tables.formats.source import Source
from longmix.tables.limits import DEFAULT_MAX_BYTES
from longmix.tables.table import Table
from longmix.tables.tidy import tidied

__all__ = ["DEFAULT_MAX_BYTES", "read_table"]

_SIGNATURES: dict[Format, bytes] = {
    "parquet": rb"PAR1[\x00-\x08\x0e-\x1f]",
    "excel": re.escape(ZIP) + rb"|\xd0\xcf\x11\xe0",
    "xpt": rb"HEADER RECORD\*{7}LIB",
    "sas7bdat": rb"\x00{12}\xc2\xea\x81\x60",
    "stata": rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01",
    "spss": rb"\$FL[23]",
}
_BINARY_SUFFIXES = {".parquet", ".xlsx", ".sas7bdat", ".xpt", ".dta", ".sav", ".zsav"}
_JSON_SUFFIXES = {".json", ".ndjson", ".jsonl", ".dsjc"}
_JSON_START = re.compile(r'\s*(?:\{\s*(?:["}]|$)|\[\s*(?:[\[\]{"]|$))')
_MARKUP_START = re.compile(r"\s*(?:<\?xml|<!doctype|<html|<table|%PDF-)", re.I)
PEEKED_BYTES = 4096
_NO_OPTIONS = ReadOptions()


def read_table(
    content: bytes,
    name: str | None = None,
    media_type: str | None = None,
    options: ReadOptions = _NO_OPTIONS,
    max_bytes: int = DEFAULT_MAX_BYTES,
) -> Table:
    """Read a file, or raise InputError. `max_bytes` limits its size both as it is and unpacked.

    The content decides the format. Names and media types are often wrong, and only sharpen a refusal.
    """
    with refusing_damage():
        source = Source(unpacked(content, max_bytes), options, max_bytes)
        if not source.content:
            raise no_rows()
        format_name = options.format or _format(source.content, PurePosixPath(name or "").suffix.lower(), media_type)
        if format_name == "csv":
            return read_delimited(source)
        if format_name == "json":
            columns = read_json(source)
            return tidied(columns, options, hand_made=not any(column.label for column in columns))
        if format_name == "parquet":
            return tidied(read_parquet(source), options, hand_made=False)
    return read_isolated(format_name, source)


def _format(content: bytes, suffix: str, media_type: str | None) -> Format:
    for format_name, signature in _SIGNATURES.items():
        if re.match(signature, content):
            return format_name
    if content.startswith(b"**COMPRESSED**"):
        raise InputError("unknown_format", "The file is from PROC CPORT, which only SAS reads. Export it as XPORT.")
    start = content[:PEEKED_BYTES].decode(json.detect_encoding(content), "ignore")
    if _MARKUP_START.match(start):
        raise InputError("unknown_format", "The file is HTML, XML or PDF, not a table. Export it as CSV or Excel.")
    if _JSON_START.match(start):
        return "json"
    if suffix in _BINARY_SUFFIXES:
        raise corrupt(f"it does not start as a {suffix} file does (if it is text, set the upload option `format`)")
    sent_as_json = "json" in (media_type or "") and start.lstrip().startswith(("[", "{"))
    return "json" if sent_as_json or suffix in _JSON_SUFFIXES else "csv"
