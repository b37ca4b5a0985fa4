"""Unpacking compressed files, never further than the size limit."""

import bz2
import gzip
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable
from io import BytesIO
from typing import Any

from longmix.errors import InputError, listing
from longmix.tables.faults import corrupt
from longmix.tables.limits import check_bytes

ZIP = b"PK\x03\x04"
_STREAMS: dict[bytes, Callable[[BytesIO], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9]1AY": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
}
_ZLIB = (b"x\x01", b"x\x9c", b"x\xda")
_WORKBOOK_PARTS = {"[Content_Types].xml", "content.xml"}


def unpacked(content: bytes, max_bytes: int) -> bytes:
    """The file inside gzip, bzip2, xz, zlib (`.dsjc`) or a zip of one file. A workbook stays zipped."""
    check_bytes(len(content), max_bytes)
    content = _decompressed(content, max_bytes + 1)
    check_bytes(len(content), max_bytes)
    if content.startswith(ZIP):
        content = _only_member(content, max_bytes)
    return content


def _decompressed(content: bytes, most: int) -> bytes:
    for magic, open_stream in _STREAMS.items():
        if re.match(magic, content):
            with open_stream(BytesIO(content)) as stream:
                return bytes(stream.read(most))
    if not content.startswith(_ZLIB):
        return content
    inflater = zlib.decompressobj()
    inflated = inflater.decompress(content, most)
    if not inflater.eof and len(inflated) < most:
        raise corrupt("the compressed data end early")
    return inflated


def _only_member(content: bytes, max_bytes: int) -> bytes:
    with zipfile.ZipFile(BytesIO(content)) as archive:
        check_bytes(sum(member.file_size for member in archive.infolist()), max_bytes)
        if _WORKBOOK_PARTS & set(archive.namelist()):
            return content
        names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX/")]
        if len(names) != 1:
            raise InputError("several_tables", f"The archive holds {len(names)} files ({listing(names)}). Upload one.")
        with archive.open(names[0]) as member:
            inner = member.read(max_bytes)
    if inner.startswith(ZIP):
        with zipfile.ZipFile(BytesIO(inner)) as workbook:
            check_bytes(sum(member.file_size for member in workbook.infolist()), max_bytes)
    return inner
