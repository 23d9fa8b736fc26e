"""A Selection of records that hold another message than an Example."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from tfrtool.errors import UsageError, check_choice, warn
from tfrtool.example.arrays import Array
from tfrtool.messages.columns import named_columns
from tfrtool.messages.fields import MessageField, fields_of, path_of
from tfrtool.messages.message_type import MessageType
from tfrtool.records.batches import RecordBatch
from tfrtool.selection.names import Mention
from tfrtool.selection.pruning import names_a_field, prune
from tfrtool.selection.selection import Selection
from tfrtool.selection.value_file import ValueFile
from tfrtool.selection.where import Condition
from tfrtool.selection.where_tree import Name

_BOOLS = {"true": 1, "false": 0, "True": 1, "False": 0}


class MessageSelection(Selection):
    """Names are checked against the type, before any record is read.

    It holds no descriptor, so that it can be pickled for another process.
    """

    def __init__(self, message: MessageType, **settings: Any) -> None:
        super().__init__(**settings)
        self._message = message
        if self.condition:
            self.condition.translate(self._translated)
        for flag, patterns in (("--keep", self.keep), ("--drop", self.drop)):
            for pattern in patterns:
                if not names_a_field(self._type, pattern):
                    path_of(self._type, pattern, flag)  # raises, and says which part is wrong

    @property
    def _type(self) -> Any:
        return self._message.descriptor

    def _translated(self, operands: list[Any]) -> list[Any]:
        """Turn `true`, `false` and the names of an enum's values into numbers, in one test."""
        bools = {Name(k): v for k, v in _BOOLS.items() if k not in fields_of(self._type)}
        operands = [bools.get(each, each) if isinstance(each, Name) else each for each in operands]
        for name, function in [each for each in operands if isinstance(each, Name)]:
            field = self._field(name)
            if field.message_type and function != "len":
                raise UsageError(
                    f"--where: {name} is a message, which has no value of its own",
                    hint=f"Name one of its fields, or count it with len({name}).",
                )
            if (enum := field.stored.enum_type) and not function:
                operands = [_enum_number(enum, each) for each in operands]
        return operands

    def _field(self, name: str) -> MessageField:
        try:
            return self._message.field(name, "--where")
        except UsageError as error:
            error.hint = (self.condition and self.condition.hint_for(name)) or error.hint
            raise

    def mentions(self) -> list[Mention]:
        return []

    def _matches(self, batch: Any, condition: Condition) -> Array:
        paths = {name: path_of(self._type, name, "--where") for name in condition.names}
        for name in condition.unspaced:
            with suppress(UsageError):  # only a map's key can have a sign in it
                paths[name] = path_of(self._type, name, "--where")
        return condition.matches(named_columns(self._message.parse(batch), paths), batch.place)

    def _keeping(self, batch: Any) -> tuple[Any, int]:
        payloads, edited = list(batch.items), 0
        for row, message in enumerate(self._message.parse(batch)):
            is_edited = bool(self.keep) and prune(message, self.keep, keeps=True)
            is_edited |= bool(self.drop) and prune(message, self.drop, keeps=False)
            if is_edited:
                payloads[row] = message.SerializePartialToString(deterministic=True)
                edited += 1
        return replace(batch, items=payloads), edited


def _enum_number(enum: Any, operand: Any) -> Any:
    if isinstance(operand, ValueFile):
        return operand.with_words({value.name: value.number for value in enum.values})
    if not isinstance(operand, bytes):
        return operand
    name = operand.decode(errors="replace")
    check_choice(enum.name, name, (value.name for value in enum.values))
    return int(enum.values_by_name[name].number)


def warning_of_required(
    batches: Iterable[RecordBatch], message: MessageType
) -> Iterator[RecordBatch]:
    """Pass edited records on, and warn of the first that lacks a required field."""
    remaining = iter(batches)
    for batch in remaining:
        yield batch
        if faulty := [each for each in message.parse(batch) if not each.IsInitialized()]:
            name = faulty[0].FindInitializationErrors()[0]
            warn(f"the output lacks the required field {name}, so other readers may refuse it.")
            break
    yield from remaining
