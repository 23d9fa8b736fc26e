"""Records of another message than an Example, in protobuf's JSON mapping or as a table."""

from collections.abc import Iterable, Iterator
from typing import Any

from google.protobuf import json_format
from google.protobuf.message import DecodeError

from tfrtool import fast_json
from tfrtool.errors import ParseError, warn
from tfrtool.formats import table
from tfrtool.formats.frames import StoredFrame
from tfrtool.formats.jsonl import lines
from tfrtool.formats.survey import ColumnSurvey
from tfrtool.formats.writer import WriteJob
from tfrtool.messages.choice import UNKNOWN_FIELDS_HINT
from tfrtool.messages.columns import all_columns
from tfrtool.messages.message_type import MessageType
from tfrtool.messages.unknown import has_unknown_fields
from tfrtool.records.batches import RecordBatch


def write_messages(
    job: WriteJob, batches: Iterable[RecordBatch], message: MessageType, as_table: bool
) -> None:
    parsed = _parsed(batches, message)
    if as_table:
        table.write_stored(job, (_frame(*each) for each in parsed), ColumnSurvey())
    else:
        job.send(piece for each in parsed for piece in _json_lines(message, *each))


def _parsed(
    batches: Iterable[RecordBatch], message: MessageType
) -> Iterator[tuple[RecordBatch, list[Any]]]:
    """Yield each batch with its messages. The records before a bad one still come."""
    has_warned = False
    for batch in batches:
        messages = message.parse_each(batch.items)
        good = next((row for row, each in enumerate(messages) if each is None), len(batch))
        for row in range(0 if has_warned else good):
            if has_warned := has_unknown_fields(messages[row]):
                warn(
                    f"{batch.place(row)}: fields that {message.name} does not declare are left "
                    f"out, here and in any later record. {UNKNOWN_FIELDS_HINT}"
                )
                break
        yield batch, messages[:good]
        if good < len(batch):
            raise message.misfit(batch, good)


def _frame(batch: RecordBatch, messages: list[Any]) -> StoredFrame:
    columns = all_columns(messages)
    with_values = {name: each for name, each in columns.features.items() if each.stored_kinds}
    return StoredFrame(batch.numbers[: len(messages)], columns._replace(features=with_values))


def _json_lines(message: MessageType, batch: RecordBatch, messages: list[Any]) -> Iterator[bytes]:
    texts: list[bytes] = []
    for row, parsed in enumerate(messages):
        try:
            texts.append(_json_text(message, parsed))
        except (json_format.Error, DecodeError, TypeError, ValueError, RecursionError) as error:
            yield lines(texts)
            raise ParseError(
                f"protobuf cannot write it as JSON: {str(error).rstrip('.')}",
                batch.place(row),
                hint="`tfrtool slice --drop` leaves a field out. An Any needs its type in --proto.",
            ) from None
    yield lines(texts)


def _json_text(message: MessageType, parsed: Any) -> bytes:
    pool = parsed.DESCRIPTOR.file.pool  # for the types inside an Any
    text = fast_json.dumps(
        json_format.MessageToDict(parsed, preserving_proto_field_name=True, descriptor_pool=pool)
    )
    # A proto2 string may hold any bytes, which protobuf would write as Python's `b'\xff'`.
    if b"\"b'" in text or b'"b\\"' in text:
        for name, column in all_columns([parsed]).features.items():
            stored = bytes(column.raw.text)
            is_text = stored.decode(errors="ignore").encode() == stored
            if not is_text and message.field(name).type_name == "string":
                raise ValueError(f"the string {name} is not UTF-8")
    return text
