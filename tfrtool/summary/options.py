"""What a summary is asked to cover."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from tfrtool.conventions.tfds_content import Declared
from tfrtool.schema.schema import Schema
from tfrtool.selection.selection import Selection

if TYPE_CHECKING:
    from tfrtool.messages.message_type import MessageType


@dataclass(frozen=True)
class SummaryOptions:
    head: int = 0
    limit: int | None = None
    pixels: bool = False
    schema: Schema | None = None
    label: str | None = None
    image: str | None = None
    jobs: int = 1
    message: "MessageType | None" = None
    declared: Declared | None = None
    selection: Selection | None = None  # it has the same `limit`
    counts_masks: bool = False  # whether to decode the masks, and count their classes' pixels
