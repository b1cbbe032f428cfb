"""Compressed files, read as the text that they hold."""

from __future__ import annotations

import os
import zlib
from collections.abc import Iterator
from typing import Any, Callable, NamedTuple

from ..fast import libraries
from ..stages.stream import BLOCK_SIZE
from ..wire.errors import Damaged, TaskError


class Codec(NamedTuple):
    magic: tuple[bytes, ...]
    suffixes: tuple[str, ...]
    program: tuple[str, ...] = ()  # for a host whose Python cannot read it


_SKIPPABLE = tuple(b"%c\x2a\x4d\x18" % kind for kind in range(0x50, 0x60))  # frames that zstd and lz4 share
CODECS = {
    "gzip": Codec((b"\x1f\x8b",), (".gz", ".tgz"), ("gzip", "-dc")),
    "bzip2": Codec((b"BZh",), (".bz2",), ("bzip2", "-dc")),
    "xz": Codec((b"\xfd7zXZ\0",), (".xz",), ("xz", "-dc")),
    "lzma": Codec((b"\x5d\0\0",), (".lzma",), ("xz", "-dc", "--format=lzma")),
    "zstd": Codec((b"\x28\xb5\x2f\xfd", *_SKIPPABLE), (".zst",), ("zstd", "-dcq", "--long=31")),
    "lz4": Codec((b"\x04\x22\x4d\x18", b"\x02\x21\x4c\x18"), (".lz4",), ("lz4", "-dcq")),
    "compress": Codec((b"\x1f\x9d",), (".Z",), ("gzip", "-dc")),
    "lzip": Codec((b"LZIP\x01",), (".lz",), ("xz", "-dc", "--format=lzip")),
    "lzop": Codec((b"\x89LZO\0\r",), (".lzo",), ("lzop", "-dc")),
    "zip": Codec((b"PK\x03\x04",), (".zip",)),
    "7z": Codec((b"7z\xbc\xaf\x27\x1c",), (".7z",)),
    "rar": Codec((b"Rar!\x1a\x07",), (".rar",)),
}
SUFFIXES = tuple(suffix for codec in CODECS.values() for suffix in codec.suffixes)
MAGIC_SIZE = 13
_MAGIC_STARTS = frozenset(magic[0] for codec in CODECS.values() for magic in codec.magic)
_BZIP2_BLOCKS = (b"1AY&SY", b"\x17rE8P\x90")
_LZMA_SETTINGS = 9 * 5 * 5  # of lc, lp and pb, in its first byte
_INPUT_STEP = 1 << 17  # a decompressor copies what it has not yet used, at every call
_LONGEST_HEADER = 72 << 10  # gzip's: an extra field, a name and a comment

Decompressor = tuple[Callable[[], Any], "type[Exception]"]  # makes objects like bz2.BZ2Decompressor; their error


def codec_of(head: bytes) -> str:
    """By content, since rotation schemes name files in many ways."""
    if head[5:13] == b"\xff" * 8 and _has_lzma_settings(head):  # xz never states the text's size
        return "lzma"
    if not head or head[0] not in _MAGIC_STARTS:
        return ""
    name = next((name for name, codec in CODECS.items() if head.startswith(codec.magic)), "")
    if name == "bzip2" and head[4:10] not in _BZIP2_BLOCKS:
        return ""
    # The sizes of its dictionary and its text tell an lzma header from other binary data.
    if name == "lzma" and not (any(head[3:5]) and head[10:13] in (b"\0\0\0", b"\xff\xff\xff")):
        return ""
    return name


def _has_lzma_settings(head: bytes) -> bool:
    """The format has no magic number. xz rounds its dictionary's size up to 2 or 3 times a power of two."""
    size = int.from_bytes(head[1:5], "little")
    return head[0] < _LZMA_SETTINGS and size >= 4096 and size // (size & -size) in (1, 3)


def framed_codec(read: Callable[[int, int], bytes]) -> str:
    """zstd or lz4, by the first frame that is not to be skipped. `read` takes a size and an offset."""
    offset = 0
    while (start := read(8, offset)).startswith(_SKIPPABLE):
        offset += 8 + int.from_bytes(start[4:], "little")
    return "lz4" if start.startswith(CODECS["lz4"].magic) else "zstd"


def plain_name(path: str) -> str:
    stem, suffix = os.path.splitext(os.path.basename(path))
    return stem if suffix in SUFFIXES else stem + suffix


def decompressor(codec: str) -> Decompressor | None:
    """None if only a program can read it here."""
    if codec == "gzip":
        if isal := libraries.load("isal.igzip_lib"):
            return lambda: isal.IgzipDecompressor(flag=isal.DECOMP_GZIP), isal.IsalError
        return _Zlib, zlib.error
    if codec == "zstd" and (zstandard := libraries.load("zstandard")):
        return lambda: _Zstandard(zstandard), zstandard.ZstdError
    try:
        if codec == "bzip2":
            import bz2

            return bz2.BZ2Decompressor, OSError
        if codec in ("xz", "lzma"):
            import lzma

            return lzma.LZMADecompressor, lzma.LZMAError
    except ImportError:
        pass
    return None


def decompressed(codec: str, library: Decompressor, stored: Iterator[bytes]) -> Iterator[bytes]:
    """Every member in turn. Zeros between or after members are padding; anything else is damage."""
    new_member, errors = library
    steps = (block[start : start + _INPUT_STEP] for block in stored for start in range(0, len(block), _INPUT_STEP))
    data = padding = b""  # an lzma file may itself begin with a zero
    try:
        while data := data or next(steps, b""):
            if not (data := data.lstrip(padding)):
                continue
            # isal loses its place in a header that comes in two parts.
            while codec == "gzip" and len(data) < _LONGEST_HEADER and (more := next(steps, b"")):
                data += more
            member = new_member()
            yield member.decompress(data, BLOCK_SIZE)
            while not member.eof:
                if not (data := next(steps, b"") if member.needs_input else b"") and member.needs_input:
                    raise Damaged(f"damaged {codec} data: the file ends too soon")
                yield member.decompress(data, BLOCK_SIZE)
            data, padding = member.unused_data, b"\0"
    except errors as error:
        if isinstance(error, OSError) and error.errno:
            raise
        raise Damaged(f"damaged {codec} data: {error}") from None


def is_archive(codec: str, fd: int) -> bool:
    """Whether it may hold several files, and so has no one text."""
    if codec != "zip":
        return codec in ("7z", "rar")
    import zipfile

    try:
        with open(f"/proc/self/fd/{fd}", "rb") as file, zipfile.ZipFile(file) as archive:
            return len(_files_in(archive)) != 1
    except (zipfile.BadZipFile, OSError):
        return False  # reading it will say what is wrong


def _files_in(archive: Any) -> list[Any]:
    return [entry for entry in archive.infolist() if not (entry.is_dir() or entry.filename.startswith("__MACOSX/"))]


def unzipped(fd: int) -> Iterator[bytes]:
    import zipfile

    try:
        with open(os.dup(fd), "rb") as file, zipfile.ZipFile(file) as archive:
            if len(entries := _files_in(archive)) != 1:
                raise archive_error("zip")
            with archive.open(entries[0]) as member:
                yield from iter(lambda: member.read(BLOCK_SIZE), b"")
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise Damaged(f"damaged zip data: {error}") from None
    except RuntimeError as error:  # it is encrypted, or packed by a method that Python lacks
        raise TaskError(f"cannot read this zip file: {error}") from None
    finally:
        os.lseek(fd, 0, os.SEEK_SET)


def archive_error(codec: str) -> TaskError:
    kind = "a workbook or a zip archive of several files" if codec == "zip" else f"a {codec} archive"
    return TaskError(f"it is {kind}; unpack it or save it as text, leave it out with --exclude, or give --raw")


class _Zlib:
    def __init__(self) -> None:
        self._inflater = zlib.decompressobj(16 + zlib.MAX_WBITS)
        self.eof = False
        self.needs_input = True
        self.unused_data = b""

    def decompress(self, data: bytes, limit: int) -> bytes:
        inflater = self._inflater
        text = inflater.decompress(data or inflater.unconsumed_tail, limit)
        self.eof, self.unused_data = inflater.eof, inflater.unused_data
        self.needs_input = len(text) < limit
        return text


class _Zstandard:
    """The library has no limit on output, so it is given little input at a time."""

    _STEP = 1 << 11  # expands to 64 MB at the very most

    def __init__(self, zstandard: Any) -> None:
        self._frame = zstandard.ZstdDecompressor(max_window_size=1 << 31).decompressobj()
        self._unread = memoryview(b"")
        self.eof = False
        self.needs_input = True
        self.unused_data = b""

    def decompress(self, data: bytes, limit: int) -> bytes:
        unread = memoryview(data) if data else self._unread
        texts, size = [], 0
        while unread and size < limit and not self._frame.eof:
            texts.append(self._frame.decompress(unread[: self._STEP]))
            size += len(texts[-1])
            unread = unread[self._STEP :]
        self._unread, self.needs_input, self.eof = unread, not unread, self._frame.eof
        if self.eof:
            self.unused_data = self._frame.unused_data + bytes(unread)
        return b"".join(texts)
