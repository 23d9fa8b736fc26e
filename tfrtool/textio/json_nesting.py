"""How nested JSON becomes flat features: the one rule for tables and for pictures' metadata."""

from itertools import chain
from typing import Any

MAX_DEPTH = 32


class Uneven(ValueError):
    """One flat list would lose track of these values. The message says why."""


def inner_name(outer: str, key: str) -> str:
    """The feature for a key of the object that is named `outer`."""
    return f"{outer}/{key}"


def flat_list(values: list[Any]) -> tuple[list[Any], int]:
    """The items of evenly nested lists end to end, and how many levels there were."""
    depth = 1
    while depth <= MAX_DEPTH and list in (types := set(map(type, values))):
        if types != {list} or len(set(map(len, values))) > 1:
            raise Uneven("its inner lists differ in length")
        values, depth = list(chain.from_iterable(values)), depth + 1
    return values, depth


def lists_by_key(objects: list[Any]) -> dict[str, list[Any]]:
    """Turn a list of objects into an object of lists."""
    keys = objects[0].keys() if type(objects[0]) is dict else None
    if not all(type(each) is dict and each.keys() == keys for each in objects):
        raise Uneven("the items of its list do not all have the same keys")
    return {key: [each[key] for each in objects] for key in objects[0]}
