"""Listing a zip file, and inflating one of its members.

zipfile reads only the list. Its own reader shares one file position between threads, and does not
limit what bzip2 and LZMA inflate at once.
"""

import stat
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, Any

from tfrtool.errors import DataError, DataLossError, Place
from tfrtool.storage.archives.index import Entry, Link, Member, shown

_OWN_HEADER = struct.Struct("<4s22xHH")  # the signature, and the sizes of the name and the extras
_ENCRYPTED, _NAME_IS_UTF8 = 0x1, 0x800
_UNICODE_PATH = 0x7075  # the extra field in which Info-ZIP and WinRAR give a name in UTF-8
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)
_OTHER_METHODS = {9: "Deflate64", 93: "Zstandard", 95: "xz", 98: "PPMd"}
_LONGEST_LINK = 4096


class DamagedMember(Exception):
    """Its text says what is wrong."""


def entries(file: IO[bytes], path: str, notices: list[str]) -> Iterator[Entry]:
    """Names are given in UTF-8. Where that took a guess, `notices` is told."""
    try:
        with zipfile.ZipFile(file) as archive:
            infos = archive.infolist()
    except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        reason = f"this is no zip file, or it is cut short or damaged ({error})"
        hint = "Fetch it again. If it came in several parts, join them first."
        raise DataLossError(reason, Place(path), hint=hint) from None
    if any(info.volume for info in infos):
        hint = "Join them with `zip -s 0 FILE --out WHOLE.zip`."
        raise DataError("this is the last of a zip's several parts", Place(path), hint=hint)
    guessed = b""
    for info in infos:
        if (name := _utf8_name(info)) is None:
            name = guessed = info.filename.encode()
        name = name.replace(b"\\", b"/")
        yield name, None if name.endswith(b"/") else _entry(file, info)
    if guessed:
        notices.append(
            f"names that are not UTF-8 were read as code page 437, as in {shown(guessed)}. "
            "If that is wrong, unpack it with `unzip -O ENCODING`."
        )


def pieces(file: IO[bytes], member: Member, start: int, piece_size: int) -> Iterator[bytes]:
    """The member's bytes from `start`. The last piece is held back until the checksum is right."""
    size = crc = 0
    held = b""
    for piece in filter(None, _inflated(file, member, piece_size)):
        if size + len(piece) > member.size:
            raise DamagedMember(f"it unpacks to more than the {member.size:,} bytes that it states")
        if held:
            yield held
        held = piece[max(start - size, 0) :]
        size, crc = size + len(piece), zlib.crc32(piece, crc)
    if (size, crc) != (member.size, member.crc):
        raise DamagedMember("its checksum in the zip does not match")
    if held:
        yield held


def _utf8_name(info: zipfile.ZipInfo) -> bytes | None:
    if info.flag_bits & _NAME_IS_UTF8:
        return info.filename.encode()
    written, extra = info.orig_filename.encode("cp437"), info.extra
    with suppress(UnicodeDecodeError):  # macOS writes UTF-8 without saying so
        return written.decode().encode()
    while len(extra) >= 4:
        kind, size = struct.unpack_from("<HH", extra)
        field, extra = extra[4 : 4 + size], extra[4 + size :]
        if kind == _UNICODE_PATH and field[:5] == struct.pack("<BI", 1, zlib.crc32(written)):
            return field[5:]
    return None


def _entry(file: IO[bytes], info: zipfile.ZipInfo) -> Member | Link:
    method = info.compress_type
    if info.flag_bits & _ENCRYPTED:
        return Member(size=info.file_size, fault="it is encrypted")
    if method not in _METHODS:
        name = _OTHER_METHODS.get(method, f"method {method}")
        return Member(size=info.file_size, fault=f"it is compressed with {name}")
    if not 0 <= info.header_offset < 2**62 or info.compress_size >= 2**62:
        return Member(fault="its place in the zip is damaged")
    member = Member(info.header_offset, info.file_size, info.compress_size, method, info.CRC)
    if stat.S_ISLNK(info.external_attr >> 16) and member.size <= _LONGEST_LINK:
        with suppress(DamagedMember):  # reading it will say so
            return Link(b"".join(pieces(file, member, 0, _LONGEST_LINK)))
    return member


def _inflated(file: IO[bytes], member: Member, piece_size: int) -> Iterator[bytes]:
    packed = _packed(file, member, piece_size)
    if member.method == zipfile.ZIP_STORED:
        return packed
    # One byte more than the member states is enough to show that it lies.
    limit = min(piece_size, member.size + 1)
    if member.method == zipfile.ZIP_DEFLATED:
        return _from_deflate(packed, limit)
    return _from_bzip2_or_lzma(packed, limit, member.method)


def _packed(file: IO[bytes], member: Member, piece_size: int) -> Iterator[bytes]:
    file.seek(member.offset)
    header = file.read(_OWN_HEADER.size).ljust(_OWN_HEADER.size)
    signature, name_size, extra_size = _OWN_HEADER.unpack(header)
    if signature != b"PK\x03\x04":
        raise DamagedMember("its header in the zip is damaged")
    file.read(name_size + extra_size)
    left = member.packed_size
    while left and (piece := file.read(min(left, piece_size))):
        left -= len(piece)
        yield piece


def _from_deflate(packed: Iterator[bytes], limit: int) -> Iterator[bytes]:
    inflater = zlib.decompressobj(-zlib.MAX_WBITS)
    try:
        for data in packed:
            while not inflater.eof and (piece := inflater.decompress(data, limit)):
                yield piece
                data = inflater.unconsumed_tail
    except zlib.error:
        raise DamagedMember("its compressed data is damaged") from None


def _from_bzip2_or_lzma(packed: Iterator[bytes], limit: int, method: int) -> Iterator[bytes]:
    import bz2  # these two are rare in zips, and some builds of Python lack them
    import lzma

    is_lzma = method == zipfile.ZIP_LZMA
    inflater: Any = lzma.LZMADecompressor(lzma.FORMAT_ALONE) if is_lzma else bz2.BZ2Decompressor()
    for count, data in enumerate(packed):
        if is_lzma and not count:  # rewrite zip's header as that of an .lzma file of unknown size
            data = data[4:9] + b"\xff" * 8 + data[9:]
        while not inflater.eof and (data or not inflater.needs_input):
            try:
                piece, data = inflater.decompress(data, limit), b""
            except (OSError, lzma.LZMAError):
                raise DamagedMember("its compressed data is damaged") from None
            yield piece
