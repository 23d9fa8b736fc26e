"""Where each of an archive's files lies, under the name that unpacking would give it."""

import posixpath
import sys
from array import array
from bisect import bisect_left
from collections.abc import Iterator
from typing import NamedTuple

from tfrtool.text import counted, listed

MAX_MEMBER_SIZE = 2**31

UNPACK = "Unpack the archive, and name the folder."

_MAX_LINKS_IN_A_ROW = 8


class Member(NamedTuple):
    offset: int = 0  # of its bytes in a tar, or of its own header in a zip
    size: int = 0
    packed_size: int = 0
    method: int = 0  # of compression, as zip numbers them
    crc: int = 0
    fault: str = ""  # why it cannot be read, if that is known beforehand


class Link(NamedTuple):
    target: bytes  # from the link's own folder


Entry = tuple[bytes, Member | Link | None]  # None is a folder

_NUMBERS = len(Member._fields) - 1
_BROKEN_LINK = Member(fault="it is a link to something that the archive does not hold")


def shown(name: bytes) -> str:
    return name.decode(errors="backslashreplace")


def plain_name(name: bytes) -> bytes:
    """The name without `./`, and without slashes that are doubled or at either end."""
    return b"/".join(part for part in name.split(b"/") if part not in (b"", b"."))


class Index:
    """Names are sorted, so a folder is a stretch of them. A member costs its name and 100 bytes.

    A folder that the archive lists has a name too, which ends in a slash.
    """

    def __init__(self, entries: Iterator[Entry]) -> None:
        self.notices: list[str] = []  # what the user should be told about the archive
        self._names: list[bytes] = []  # in the archive's order
        self._numbers = array("q")
        self._faults: dict[int, str] = {}
        links: dict[int, Link] = {}
        escaping = []
        for written, entry in entries:
            name = plain_name(written)
            if b"/../" in b"/%s/" % name:
                escaping += [name] if entry else []
            elif name:
                if isinstance(entry, Link):
                    links[len(self._names)], entry = entry, _BROKEN_LINK
                self._append(name if entry else name + b"/", entry or Member())
        repeated = self._sort()
        self._follow(links)
        self._note(escaping, "left out {} with .. in the path")
        self._note(repeated, "it holds {} more than once, and the last copy is read")

    def find(self, name: bytes) -> Member | None:
        row = self._row_of(name)
        return None if row is None else self._member(row)

    def is_folder(self, name: bytes) -> bool:
        return not name or bool(self._below(name))

    def files_below(self, folder: bytes) -> Iterator[bytes]:
        """The files' names from `folder` down, in the archive's order."""
        below, start = self._below(folder), len(folder) + bool(folder)
        names = map(self._names.__getitem__, sorted(self._sorted[below.start : below.stop]))
        return (name[start:] for name in names if not name.endswith(b"/"))

    def names_in(self, folder: bytes) -> Iterator[bytes]:
        below, start = self._below(folder), len(folder) + bool(folder)
        position = below.start
        while position < below.stop:
            path = self._names[self._sorted[position]]
            name, slash, _ = path[start:].partition(b"/")
            position = self._below(path[:start] + name).stop if slash else position + 1
            if name:
                yield name

    def _append(self, name: bytes, member: Member) -> None:
        if member.size > MAX_MEMBER_SIZE:
            fault = f"it unpacks to {member.size:,} bytes, and the limit is 2 GiB"
            member = Member(size=min(member.size, sys.maxsize), fault=fault)
        if member.fault:
            self._faults[len(self._names)] = member.fault
        self._names.append(name)
        self._numbers.extend(member[:_NUMBERS])  # type: ignore[arg-type]

    def _member(self, row: int) -> Member:
        offset, size, packed, method, crc = self._numbers[row * _NUMBERS : (row + 1) * _NUMBERS]
        return Member(offset, size, packed, method, crc, self._faults.get(row, ""))

    def _sort(self) -> list[bytes]:
        """Keep the last member of each name, as unpacking does. Return the names that repeat."""
        names, repeated = self._names, []
        self._sorted = rows = array("I")
        for row in sorted(range(len(names)), key=names.__getitem__):
            if rows and names[rows[-1]] == names[row]:
                rows.pop()
                repeated.append(names[row])
            rows.append(row)
        return [name for name in dict.fromkeys(repeated) if not name.endswith(b"/")]

    def _position(self, name: bytes) -> int:
        return bisect_left(self._sorted, name, key=self._names.__getitem__)

    def _row_of(self, name: bytes) -> int | None:
        rows = self._sorted[(position := self._position(name)) : position + 1]
        return rows[0] if rows and self._names[rows[0]] == name else None

    def _below(self, folder: bytes) -> range:
        """The sorted positions of all that a folder holds. In bytes, `0` comes right after `/`."""
        if not folder:
            return range(len(self._sorted))
        return range(self._position(folder + b"/"), self._position(folder + b"0"))

    def _follow(self, links: dict[int, Link]) -> None:
        """Give each link what it leads to. The disk outside the archive is never looked at."""
        folders = {}
        for row in links:
            name = self._names[row]
            target = self._target(row, links)
            if self._row_of(name) != row or target is None:
                continue
            if member := self.find(target):
                self._append(name, member)
            elif self.is_folder(target):
                folders[name] = target
        if links:
            self._sort()
        for name, target in folders.items():
            if target and not name.startswith(target + b"/"):  # that would be a circle
                for position in self._below(target):
                    row = self._sorted[position]
                    if self._names[row] not in folders:
                        self._append(name + self._names[row][len(target) :], self._member(row))
        if folders:
            self._sort()
            self._sorted = array("I", (r for r in self._sorted if self._names[r] not in folders))

    def _target(self, row: int, links: dict[int, Link]) -> bytes | None:
        for _ in range(_MAX_LINKS_IN_A_ROW):
            folder = posixpath.dirname(self._names[row])
            target = posixpath.normpath(posixpath.join(folder, links[row].target))
            if (following := self._row_of(target)) is None or following not in links:
                return b"" if target == b"." else target
            row = following
        return None

    def _note(self, names: list[bytes], sentence: str) -> None:
        if names:
            what = sentence.format(counted(len(names), "file"))
            self.notices.append(f"{what}: {listed(map(shown, names), 3)}.")
