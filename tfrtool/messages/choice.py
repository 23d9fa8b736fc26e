"""Settling --proto, --message and --proto-path. Protobuf is imported only if they are given."""

import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, TypeAlias

from tfrtool.errors import UsageError
from tfrtool.storage import PathArg

if TYPE_CHECKING:
    from tfrtool.messages.message_type import MessageType

UNKNOWN_FIELDS_HINT = "Check --message, and that --proto is as new as the records."

ProtoPath: TypeAlias = PathArg | Iterable[PathArg] | None


def choose_message(
    proto: PathArg | None,
    message: str | None,
    proto_path: ProtoPath,
    for_examples: Mapping[str, object],
) -> "MessageType | None":
    """Return the records' type, or None for Examples.

    `for_examples` has the values of the command's flags that cannot go with --proto.
    """
    given = [proto_path] if isinstance(proto_path, str | os.PathLike) else proto_path or ()
    folders = [os.fspath(folder) for folder in given]
    if proto is None:
        if message is not None or folders:
            flag = "--proto-path" if message is None else "--message"
            raise UsageError(f"{flag} needs --proto", hint="Name a .proto or a descriptor set.")
        return None
    for flag, value in for_examples.items():
        if value is not None and value is not False:
            raise UsageError(f"{flag} cannot be combined with --proto", hint="It is for Examples.")

    from tfrtool.messages.descriptors import load_message_type

    return load_message_type(os.fspath(proto), message, folders)


def proto_file(proto: PathArg | None) -> list[str]:
    """The file as one of a command's inputs, which no output may replace."""
    return [] if proto is None else [os.fspath(proto)]
