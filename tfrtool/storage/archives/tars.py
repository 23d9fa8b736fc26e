"""Listing a tar file, and reading one of its members."""

import posixpath
import tarfile
from collections.abc import Iterator
from typing import IO

from tfrtool.errors import DataLossError, Place
from tfrtool.storage.archives.index import MAX_MEMBER_SIZE, Entry, Link, Member, plain_name

_BLOCK = tarfile.BLOCKSIZE
_FETCH_AGAIN = "Fetch it again, or unpack what is left of it and name the folder."


def entries(file: IO[bytes], path: str, size: int) -> Iterator[Entry]:
    """A tar inside the tar is a folder, named without `.tar`. That is how ImageNet comes."""
    for name, entry in _entries_between(file, path, 0, size):
        own_name = posixpath.basename(name).lower()
        is_tar = own_name.endswith(b".tar") and not own_name.startswith(b".")
        if not (is_tar and isinstance(entry, Member) and entry.size and not entry.fault):
            yield name, entry
            continue
        folder = name[: -len(b".tar")]
        yield folder, None
        for inner, each in _entries_between(file, path, entry.offset, entry.offset + entry.size):
            yield folder + b"/" + inner, each


def pieces(file: IO[bytes], member: Member, start: int, piece_size: int) -> Iterator[bytes]:
    file.seek(member.offset + start)
    for done in range(start, member.size, piece_size):
        yield file.read(min(piece_size, member.size - done))


def _entries_between(file: IO[bytes], path: str, start: int, end: int) -> Iterator[Entry]:
    """tarfile ends quietly at a cut or at a damaged header, so the end is checked here."""
    offset = file.seek(start)
    try:
        with tarfile.open(fileobj=file, mode="r:", encoding="utf-8") as tar:
            while info := tar.next():
                tar.members.clear()  # type: ignore[attr-defined]  # or it keeps every header
                if info.size < 0:
                    break
                if tar.offset + _BLOCK > end:
                    raise DataLossError(_cut_at(info), Place(path), hint=_FETCH_AGAIN)
                offset = tar.offset
                yield _entry(info)
    except DataLossError:
        raise
    except (tarfile.TarError, ValueError):
        pass  # the header at `offset` is damaged, and is reported below
    _check_end(file, Place(path, offset=offset), offset, end)


def _cut_at(info: tarfile.TarInfo) -> str:
    claim = ", which claims to be over the limit of 2 GiB" if info.size > MAX_MEMBER_SIZE else ""
    return f"the tar is cut short at {info.name}{claim}"


def _check_end(file: IO[bytes], place: Place, offset: int, end: int) -> None:
    """Refuse anything but zeros after the last member."""
    file.seek(offset)
    if end - offset < _BLOCK or any(file.read(_BLOCK)):
        reason = "a header of the tar is damaged or cut short" if offset else "this is no tar file"
        raise DataLossError(reason, place if offset else Place(place.path), hint=_FETCH_AGAIN)
    rest = pieces(file, Member(offset, end - offset), 0, 1 << 20)
    if any(piece.strip(b"\0") for piece in rest):
        hint = "If several tars were joined, unpack them with `tar -xif`. If not, it is damaged."
        raise DataLossError("the tar ends here, but more data follows", place, hint=hint)


def _entry(info: tarfile.TarInfo) -> Entry:
    name, target = (text.encode(errors="surrogateescape") for text in (info.name, info.linkname))
    if info.isdir():
        return name, None
    if info.issym():
        return name, Link(target)
    if info.islnk() and plain_name(target) == plain_name(name):  # a file that was packed twice
        return b"", None
    if info.islnk():  # a hard link's target is written from the top of the tar
        return name, Link(b"../" * plain_name(name).count(b"/") + plain_name(target))
    if info.issparse():
        return name, Member(size=info.size, fault="it is stored as a sparse file")
    if not info.isreg():
        return name, Member(fault="it is a device or a pipe, not a file")
    return name, Member(info.offset_data, info.size, info.size)
