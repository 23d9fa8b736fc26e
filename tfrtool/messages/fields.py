"""What a dotted name means, such as `context.name`.

Each part is a field of the message before it. After a map, a part is a key, or `*` for all keys.
A map by itself stands for its keys.
"""

import re
from collections.abc import Collection
from functools import lru_cache
from typing import Any, NamedTuple

from google.protobuf.descriptor_pb2 import FieldDescriptorProto

from tfrtool.errors import UsageError
from tfrtool.text import listed, suggestion

EVERY_KEY = "*"

_FIRST_PART = re.compile(r"(\[[^\]]*\]|[^.]*)(?:\.(.*))?|(.*)", re.DOTALL)


class MessageField(NamedTuple):
    """One part of a dotted name."""

    name: str
    descriptor: Any
    is_repeated: bool = False
    is_map: bool = False
    is_map_value: bool = False  # then `name` is the key

    @property
    def stored(self) -> Any:
        """The descriptor of the values that the field stands for."""
        return self.descriptor.message_type.fields[0] if self.is_map else self.descriptor

    @property
    def message_type(self) -> Any:
        """The descriptor of the messages that it holds. None for a map, or for scalars."""
        return self.stored.message_type

    @property
    def type_name(self) -> str:
        """Such as `double`, `enum`, `map` or `message`."""
        if self.is_map:
            return "map"
        return FieldDescriptorProto.Type.Name(self.descriptor.type).removeprefix("TYPE_").lower()

    def holder(self, message: Any) -> Any:
        """The field's value or container, whether or not it is set."""
        if self.descriptor.is_extension:
            return message.Extensions[self.descriptor]
        return getattr(message, self.descriptor.name)

    def clear(self, message: Any) -> None:
        if self.descriptor.is_extension:
            message.ClearExtension(self.descriptor)
        else:
            message.ClearField(self.descriptor.name)

    def items(self, parent: Any) -> Collection[Any]:
        """What the field holds in one item of the part before. A map holds (key, value) pairs."""
        descriptor = self.descriptor
        if self.is_map_value:
            return parent[1:] if self.name in (EVERY_KEY, key_text(parent[0])) else ()
        if self.is_repeated:
            holder = self.holder(parent)
            return [(key, holder[key]) for key in sorted(holder)] if self.is_map else holder
        if descriptor.is_extension:
            return (self.holder(parent),) if parent.HasExtension(descriptor) else ()
        # A proto3 scalar that does not track presence always has a value, if only 0.
        if descriptor.has_presence and not parent.HasField(descriptor.name):
            return ()
        return (getattr(parent, descriptor.name),)

    def map_value(self, key: str) -> "MessageField":
        return MessageField(key, self.descriptor.message_type.fields[1], is_map_value=True)

    def split_key(self, name: str) -> tuple[str, str | None]:
        """Like `split_name`, after this map. A scalar's key may hold dots, as nothing follows."""
        return split_name(name) if self.map_value(EVERY_KEY).message_type else (name, None)


def key_text(key: Any) -> str:
    """A map's key as JSON spells it."""
    return str(key).lower() if isinstance(key, bool) else str(key)


def split_name(name: str) -> tuple[str, str | None]:
    """Return the first part of a dotted name, and the rest if there is any."""
    first, rest, malformed = _FIRST_PART.fullmatch(name).groups()  # type: ignore[union-attr]
    return malformed or first, rest


@lru_cache(maxsize=4096)
def fields_of(message_type: Any) -> dict[str, MessageField]:
    """A message's fields by name. An extension whose name is taken is called `[its.full.name]`."""
    extensions = message_type.file.pool.FindAllExtensions(message_type)
    descriptors = [*message_type.fields, *sorted(extensions, key=lambda each: each.number)]
    names = [each.name for each in descriptors]
    fields = {}
    for each in descriptors:
        is_taken = each.is_extension and names.count(each.name) > 1
        name = f"[{each.full_name}]" if is_taken else each.name
        is_map = bool(each.message_type and each.message_type.GetOptions().map_entry)
        fields[name] = MessageField(name, each, _is_repeated(each), is_map)
    return fields


def _is_repeated(descriptor: Any) -> bool:
    if hasattr(descriptor, "is_repeated"):  # protobuf 6 added this, and 7 removed `label`
        return bool(descriptor.is_repeated)
    return bool(descriptor.label == descriptor.LABEL_REPEATED)


def path_of(message_type: Any, name: str, flag: str) -> list[MessageField]:
    """Return the parts of a dotted name. `flag` is for the error if there is no such field."""
    path: list[MessageField] = []
    rest: str | None = name
    while rest is not None:
        if path and path[-1].is_map:
            key, rest = path[-1].split_key(rest)
            path.append(path[-1].map_value(key))
            continue
        owner = path[-1].message_type if path else message_type
        fields = fields_of(owner) if owner else {}
        part, rest = split_name(rest)
        if part not in fields:
            hint = suggestion(part, fields)
            if flag == "--where" and not (hint or path):
                hint = "If it is text or an enum's value, put quotes round it. "
            raise UsageError(
                f"{flag}: {message_type.full_name} has no field {name!r}",
                hint=f"{hint}{dotted(path) or 'It'} has {listed(fields, 30) or 'no fields'}.",
            )
        path.append(fields[part])
    return path


def dotted(path: list[MessageField]) -> str:
    return ".".join(field.name for field in path)
