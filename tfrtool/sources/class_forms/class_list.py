"""What a class file says, whichever form it has."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

ID = re.compile(r"-?[0-9]{1,18}(?:\.0+)?")  # a data frame may have turned the ids into floats
# A code that stands for a class: a WordNet synset, or a Freebase id as in Open Images.
CODE = re.compile(r"n[0-9]{8}|/[mgt]/[0-9a-z_]+")


class Reading(NamedTuple):
    """One name for each class."""

    names: Sequence[str]
    ids: Sequence[int] | None = None  # None if the classes are only counted


class ClassList(NamedTuple):
    """The first reading names integer labels. Labels that are names may match any one reading."""

    readings: Sequence[Reading]
    id_doubts: Sequence[str] = ()  # what was guessed about the first reading's ids
    name_doubts: Sequence[str] = ()  # and about its names, which labels that match them confirm


def from_columns(columns: Sequence[Sequence[str]], ids: Sequence[int] | None) -> ClassList:
    """Classes with several names each, such as a synset and a word. Words come before codes."""
    ordered = sorted(columns, key=lambda names: all(map(CODE.fullmatch, names)))
    return ClassList([Reading(names, ids) for names in ordered])


def are_ids(cells: Sequence[str]) -> bool:
    return all(map(ID.fullmatch, cells))


def as_ids(cells: Iterable[str]) -> list[int]:
    return [int(cell.partition(".")[0]) for cell in cells]
