"""Finding the fields of a message that its type does not declare."""

from collections.abc import Iterator
from typing import Any

from google.protobuf.unknown_fields import UnknownFieldSet

from tfrtool.messages.fields import EVERY_KEY, fields_of


def has_unknown_fields(message: Any) -> bool:
    """Look at any depth. Protobuf does the walk, which is far quicker than `unknown_fields`."""
    known = type(message)()
    known.CopyFrom(message)
    known.DiscardUnknownFields()
    return len(known.SerializePartialToString()) != len(message.SerializePartialToString())


def unknown_fields(message: Any, prefix: str = "") -> Iterator[tuple[str, str]]:
    """Yield the dotted name of each message that has an unknown field, and words for the field."""
    fields = fields_of(message.DESCRIPTOR).values()
    numbers: Any = UnknownFieldSet(message)
    for number in sorted({each.field_number for each in numbers}):
        if name := next((each.name for each in fields if each.descriptor.number == number), None):
            yield prefix[:-1], f"field {number} holds what its declaration as {name} does not allow"
        else:
            yield prefix[:-1], f"field {number} is not in {message.DESCRIPTOR.full_name}"
    for field in fields:
        if field.is_map and field.map_value(EVERY_KEY).message_type:
            for _, value in field.items(message):
                yield from unknown_fields(value, f"{prefix}{field.name}.{EVERY_KEY}.")
        elif field.message_type:
            for value in field.items(message):
                yield from unknown_fields(value, f"{prefix}{field.name}.")
