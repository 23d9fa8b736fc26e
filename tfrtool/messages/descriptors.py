"""Reading a descriptor set, and choosing one of its messages."""

from collections.abc import Iterable, Iterator
from graphlib import CycleError, TopologicalSorter

from google.protobuf import (
    any_pb2,
    api_pb2,
    descriptor_pb2,
    duration_pb2,
    empty_pb2,
    field_mask_pb2,
    source_context_pb2,
    struct_pb2,
    timestamp_pb2,
    type_pb2,
    wrappers_pb2,
)
from google.protobuf.descriptor_pb2 import DescriptorProto, FileDescriptorProto, FileDescriptorSet
from google.protobuf.message import DecodeError

from tfrtool import storage
from tfrtool.errors import SchemaError, UsageError
from tfrtool.messages.compiler import compile_proto
from tfrtool.messages.message_type import MessageType, pool_of
from tfrtool.text import listed, suggestion

_MAX_SIZE = 64 << 20
_MOST_LISTED = 50
_REMAKE = "Make one with `protoc --include_imports -o FILE`, or give a file that ends in .proto."

# A set may leave these out, since protobuf has them.
_WELL_KNOWN = {
    module.DESCRIPTOR.name: module.DESCRIPTOR.serialized_pb
    for module in (
        *(any_pb2, api_pb2, descriptor_pb2, duration_pb2, empty_pb2, field_mask_pb2),
        *(source_context_pb2, struct_pb2, timestamp_pb2, type_pb2, wrappers_pb2),
    )
}


def load_message_type(path: str, name: str | None, import_folders: list[str]) -> MessageType:
    if storage.has_extension(path, ".proto"):
        data = compile_proto(path, import_folders)
    elif import_folders:
        hint = "A descriptor set holds its imports."
        raise UsageError("--proto-path applies to a .proto file", hint=hint)
    else:
        data = storage.read_bytes(path, _MAX_SIZE + 1)
    files = _imports_first(path, _files_of(path, data))
    descriptors = FileDescriptorSet(file=files).SerializeToString()
    try:
        pool_of(descriptors)
    except Exception as error:  # each of protobuf's backends has its own types for this
        raise SchemaError(f"{path}: the descriptors are broken: {error}", hint=_REMAKE) from None
    return MessageType(descriptors, _choose(path, files, name))


def _files_of(path: str, data: bytes) -> dict[str, FileDescriptorProto]:
    """By name. Sets that were joined end to end may repeat a file."""
    if len(data) > _MAX_SIZE:
        reason = f"{path} is over 64 MiB, too large for a descriptor set"
        raise SchemaError(reason, hint="Check the path.")
    try:
        files = {file.name: file for file in FileDescriptorSet.FromString(data).file}
    except (DecodeError, UnicodeDecodeError):
        files = {}
    if not files or not all(name and isinstance(name, str) for name in files):
        raise SchemaError(f"{path} is not a descriptor set", hint=_REMAKE)
    return files


def _imports_first(path: str, files: dict[str, FileDescriptorProto]) -> list[FileDescriptorProto]:
    """Order the files as a pool needs them, adding any well-known imports that are missing."""
    unchecked = list(files.values())
    while unchecked:
        file = unchecked.pop()
        for name in file.dependency:
            if name in files:
                continue
            if name not in _WELL_KNOWN:
                reason = f"{path} lacks {name}, which {file.name} imports"
                raise SchemaError(reason, hint="Make it again with `protoc --include_imports`.")
            files[name] = FileDescriptorProto.FromString(_WELL_KNOWN[name])
            unchecked.append(files[name])
    sorter = TopologicalSorter({name: file.dependency for name, file in files.items()})
    try:
        return [files[name] for name in sorter.static_order()]
    except CycleError as error:
        raise SchemaError(f"{path}: {error.args[1][0]} imports itself", hint=_REMAKE) from None


def _choose(path: str, files: list[FileDescriptorProto], wanted: str | None) -> str:
    """Return the full name of the message that `wanted` means, or of the file's only one."""
    imported = {name for file in files for name in file.dependency}
    own = [
        _joined(file.package, message.name)
        for file in files
        if file.name not in imported
        for message in file.message_type
    ]
    names = [name for file in files for name in _names_in(file.package, file.message_type)]
    if not names:
        raise SchemaError(f"{path} defines no message", hint="Check the path.")
    offered = own or names
    choices = listed(sorted(offered), _MOST_LISTED)
    if wanted is None:
        if len(offered) > 1:
            reason = f"{path} defines {len(offered):,} messages"
            raise UsageError(reason, hint=f"Choose one with --message: {choices}.")
        return offered[0]
    wanted = wanted.removeprefix(".")
    if wanted in names:
        return wanted
    ending = [name for name in names if name.endswith(f".{wanted}")]
    fitting = [name for name in ending if name in own] or ending
    if len(fitting) > 1:
        reason = f"{path} has several messages named {wanted!r}"
        raise UsageError(reason, hint=f"Choose from {listed(sorted(fitting), _MOST_LISTED)}.")
    if not fitting:
        near = suggestion(wanted.rpartition(".")[2], (name.rpartition(".")[2] for name in names))
        raise UsageError(f"{path} has no message {wanted!r}", hint=f"{near}Choose from {choices}.")
    return fitting[0]


def _names_in(scope: str, messages: Iterable[DescriptorProto]) -> Iterator[str]:
    for message in messages:
        if not message.options.map_entry:
            yield (name := _joined(scope, message.name))
            yield from _names_in(name, message.nested_type)


def _joined(scope: str, name: str) -> str:
    return f"{scope}.{name}" if scope else name
