"""The type of a dataset's records, and parsing them."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

from tfrtool.errors import ParseError
from tfrtool.messages.fields import MessageField, path_of
from tfrtool.records.batches import PlacedRecords


@dataclass(frozen=True, repr=False)
class MessageType:
    """It holds only bytes and a name, so that it can be pickled for another process."""

    descriptors: bytes  # a descriptor set, each file after its imports
    name: str

    @property
    def descriptor(self) -> Any:
        return pool_of(self.descriptors).FindMessageTypeByName(self.name)

    def field(self, name: str, flag: str = "--proto") -> MessageField:
        """The field at the end of a dotted name. `flag` is for the error if there is none."""
        return path_of(self.descriptor, name, flag)[-1]

    def parse_each(self, payloads: Iterable[bytes]) -> list[Any]:
        """One message per payload, or None where it does not parse."""
        parse = message_factory.GetMessageClass(self.descriptor).FromString
        messages: list[Any] = []
        for payload in payloads:
            try:
                messages.append(parse(payload))
            except (DecodeError, UnicodeDecodeError):
                messages.append(None)
        return messages

    def parse(self, batch: PlacedRecords) -> list[Any]:
        """One message per record. Every record must parse."""
        messages = self.parse_each(batch.payloads())
        for row, message in enumerate(messages):
            if message is None:
                raise self.misfit(batch, row)
        return messages

    def misfit(self, batch: PlacedRecords, row: int) -> ParseError:
        reason = f"the payload does not parse as {self.name}"
        return ParseError(reason, batch.place(row), hint="Check --proto and --message.")


@lru_cache(maxsize=16)
def pool_of(descriptors: bytes) -> Any:
    """Build a private pool, whose names cannot clash with those of the user's own classes."""
    pool = descriptor_pool.DescriptorPool()
    files = descriptor_pb2.FileDescriptorSet.FromString(descriptors).file
    for file in files:
        pool.Add(file)
    # Making the classes checks every file and registers its extensions.
    message_factory.GetMessageClassesForFiles([file.name for file in files], pool)
    return pool
