"""A frame's header: the length of its payload, and that length's checksum."""

from tfrtool import kernel
from tfrtool.kernel.types import HEADER_SIZE


def declared_length(head: bytes) -> int | None:
    """The payload's length, or None unless these bytes start with a header whose checksum holds."""
    if len(head) < HEADER_SIZE or kernel.find_header(head[:HEADER_SIZE], 0) != 0:
        return None
    return int.from_bytes(head[:8], "little")


def starts_with_record(head: bytes) -> bool:
    return declared_length(head) is not None
