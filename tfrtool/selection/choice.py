"""Which kind of Selection suits the records."""

from typing import TYPE_CHECKING, Any

from tfrtool.selection.selection import Selection

if TYPE_CHECKING:
    from tfrtool.messages.message_type import MessageType


def selection_of(message: "MessageType | None", **settings: Any) -> Selection:
    """A Selection of these messages, or of Examples if there is no type."""
    if message is None:
        return Selection(**settings)
    from tfrtool.selection.messages import MessageSelection

    return MessageSelection(message, **settings)
