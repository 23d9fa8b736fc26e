"""--keep and --drop on a message's dotted names. A name takes all that lies below it along."""

from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any, TypeAlias

from google.protobuf.unknown_fields import UnknownFieldSet

from tfrtool.messages.fields import EVERY_KEY, MessageField, fields_of, key_text, split_name
from tfrtool.selection.names import matches_pattern

Patterns: TypeAlias = tuple[str, ...]


def names_a_field(message_type: Any, pattern: str) -> bool:
    """Whether the pattern can match anything in a message of this type."""
    fields = fields_of(message_type).values()
    return any(_inside(field, (pattern,)) != () for field in fields)


def prune(message: Any, patterns: Patterns, keeps: bool) -> bool:
    """Keep only what the patterns name, or drop just that. Return whether anything was removed."""
    is_edited = keeps and _discard_own_unknown_fields(message)
    plan = _plan(message.DESCRIPTOR, patterns)
    for descriptor, value in message.ListFields():
        field, inside = plan[descriptor.number]
        if not inside:
            if (inside is None) != keeps:
                field.clear(message)
                is_edited = True
        elif field.is_map:
            is_edited |= _prune_map(field, value, inside, keeps)
        else:
            for item in value if field.is_repeated else [value]:
                is_edited |= prune(item, inside, keeps)
    return is_edited


def _prune_map(field: MessageField, entries: Any, patterns: Patterns, keeps: bool) -> bool:
    is_edited = False
    for key in list(entries):
        if inside := _after(key_text(key), patterns, field.split_key):
            is_edited |= prune(entries[key], inside, keeps)
        elif (inside is None) != keeps:
            del entries[key]
            is_edited = True
    return is_edited


@lru_cache(maxsize=4096)
def _plan(message_type: Any, patterns: Patterns) -> dict[int, tuple[MessageField, Patterns | None]]:
    fields = fields_of(message_type).values()
    return {field.descriptor.number: (field, _inside(field, patterns)) for field in fields}


def _inside(field: MessageField, patterns: Patterns) -> Patterns | None:
    """The patterns that can match below a field. None if one of them names the whole field."""
    rests = _after(field.name, patterns, split_name)
    return rests and tuple(rest for rest in rests if _can_match_below(field, rest))


def _can_match_below(field: MessageField, pattern: str) -> bool:
    if field.is_map:
        rest = field.split_key(pattern)[1]
        return rest is None or _can_match_below(field.map_value(EVERY_KEY), rest)
    return bool(field.message_type) and names_a_field(field.message_type, pattern)


def _after(
    name: str, patterns: Iterable[str], split: Callable[[str], tuple[str, str | None]]
) -> Patterns | None:
    """The rest of each pattern whose first part matches `name`. None if one of them ends there."""
    rests = [rest for first, rest in map(split, patterns) if matches_pattern(name, first)]
    return None if None in rests else tuple(rest for rest in rests if rest is not None)


def _discard_own_unknown_fields(message: Any) -> bool:
    """Protobuf discards them at every depth, so the messages inside are then put back."""
    if not len(UnknownFieldSet(message)):
        return False
    whole = type(message)()
    whole.CopyFrom(message)
    message.DiscardUnknownFields()
    for field in fields_of(message.DESCRIPTOR).values():
        if field.descriptor.message_type and field.items(whole):
            field.clear(message)
            field.holder(message).MergeFrom(field.holder(whole))
    return True
