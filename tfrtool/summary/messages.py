"""What `inspect` does differently for another message than an Example."""

from collections.abc import Sequence

from tfrtool.conventions.describe import RecordDescription, describe_record, describe_values
from tfrtool.example.columns import Columns
from tfrtool.messages.columns import all_columns
from tfrtool.messages.message_type import MessageType
from tfrtool.messages.unknown import has_unknown_fields
from tfrtool.text import counted


def parse_messages(message: MessageType, payloads: Sequence[bytes]) -> tuple[Columns, int]:
    """Return the columns, and how many of the records have unknown fields."""
    messages = message.parse_each(list(payloads))
    unknown = sum(has_unknown_fields(each) for each in messages if each is not None)
    return all_columns(messages), unknown


def describe_message(message: MessageType, payload: bytes) -> RecordDescription:
    (parsed,) = message.parse_each([payload])
    if parsed is None:
        return describe_record(payload)
    return {
        name: describe_values(column.values(column.stored_kinds[0]))
        if column.stored_kinds
        else counted(column.raw.max_length, "message")
        for name, column in all_columns([parsed]).features.items()
    }
