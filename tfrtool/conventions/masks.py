"""Which features are masks: pictures whose pixels are the class ids of another picture's."""

import re
from collections.abc import Sequence

from tfrtool.conventions.features import Record
from tfrtool.images.formats import is_one_channel_png
from tfrtool.schema.schema import Schema

# DeepLab's keys, which `create` writes.
MASK = "image/segmentation/class/encoded"
MASK_FORMAT = "image/segmentation/class/format"

_MASK_WORD = re.compile(r"(?<![a-z])(masks?|seg|segmentations?|trimaps?)(?![a-z])", re.IGNORECASE)


def is_named_as_mask(name: str) -> bool:
    return _MASK_WORD.search(name) is not None


def find_masks(records: Sequence[Record], schema: Schema | None = None) -> tuple[str, ...]:
    """The features that hold masks in these records, the likeliest to have class ids first.

    They are those that `schema` decodes as masks, and one-channel PNGs with a mask's name.
    """
    found = set()
    for record in records:
        for name, values in record.items():
            field = schema.field_named(name) if schema else None
            if field and field.decode:
                is_mask = field.is_mask
            else:
                is_bytes = values.dtype == object
                is_mask = is_bytes and is_named_as_mask(name) and is_one_channel_png(values[0])
            if is_mask:
                found.add(name)
    return tuple(sorted(found, key=lambda name: (not _has_classes(name), name != MASK, name)))


def _has_classes(name: str) -> bool:
    """Other masks number the objects, or there is one per object."""
    return not re.search("instance|object", name)
