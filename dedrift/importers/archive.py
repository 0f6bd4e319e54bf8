"""The members of a zip archive, unpacked a piece at a time."""

import copy
import io
import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import cast

from dedrift.errors import DedriftError
from dedrift.tabular.text import damaged

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_ZSTANDARD = 93


@contextmanager
def open_archive(stream: io.BufferedReader, name: str) -> Iterator[zipfile.ZipFile]:
    if not stream.seekable():
        raise DedriftError(f"A zip archive cannot be read from a pipe. Name the file, not {name}.")
    try:
        with zipfile.ZipFile(stream) as archive:
            yield archive
    except (zipfile.BadZipFile, zstd.ZstdError, RuntimeError, ValueError) as error:
        raise damaged(name, error) from error


@contextmanager
def open_member(archive: zipfile.ZipFile, name: str) -> Iterator[io.BufferedIOBase]:
    info = archive.getinfo(name)
    if info.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        with archive.open(info) as member:
            yield cast(io.BufferedIOBase, member)
        return
    if info.compress_type != _ZSTANDARD:
        raise zipfile.BadZipFile(f"unknown compression method {info.compress_type}")
    # zipfile knows Zstandard only from Python 3.14, and stops after the first frame of a member.
    # So it is asked for the packed bytes.
    packed = copy.copy(info)
    packed.compress_type, packed.file_size = zipfile.ZIP_STORED, info.compress_size
    del packed.CRC
    with archive.open(packed) as raw, zstd.ZstdFile(raw) as unpacked:
        yield _Checked(unpacked, info)


class _Checked(io.BufferedIOBase):
    """Unpacked bytes, compared at their end with the archive's checksum."""

    def __init__(self, stream: io.BufferedIOBase, info: zipfile.ZipInfo) -> None:
        self._stream = stream
        self._info = info
        self._checksum = 0

    def read(self, size: int | None = -1) -> bytes:
        data = self._stream.read(size)
        self._checksum = zlib.crc32(data, self._checksum)
        if self._stream.tell() >= self._info.file_size and self._checksum != self._info.CRC:
            raise zipfile.BadZipFile(f"wrong checksum of {self._info.filename}")
        return data

    read1 = read
