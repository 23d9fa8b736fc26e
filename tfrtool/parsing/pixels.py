"""A short cut from the raw pixels in records to a batch of floats, with no batch of bytes."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from tfrtool import kernel
from tfrtool.example.arrays import Array, fixed_sizes
from tfrtool.parsing.convert import kernel_factors
from tfrtool.parsing.recycling import recycled_array
from tfrtool.records.block_rows import BlockRows
from tfrtool.schema.field import Field
from tfrtool.schema.schema import Schema

# The records are gone through once more for each such feature, which pays only for large ones.
_FEWEST_PIXELS = 2048

_factors = lru_cache(kernel_factors)


def scaled_pixels(schema: Schema, payloads: Sequence[bytes]) -> dict[str, Array]:
    """The features that the short cut could make. One that any record does not fit is left out."""
    found: dict[str, Array] = {}
    if schema.inferred or not isinstance(payloads, BlockRows) or not payloads:
        return found
    for name, field in schema.features.items():
        if _is_scaled_picture(field) and not _is_followed(name, schema):
            shape = fixed_sizes(field.shape)
            if math.prod(shape) > len(payloads[0]):  # a wrong shape must not take all memory
                continue
            out = recycled_array([len(payloads), *shape], np.float32)
            factors = _factors(field.scale, field.offset)
            key = name.encode(errors="replace")
            if kernel.scale_feature(payloads.sources, payloads.rows, key, *factors, out.ravel()):
                found[name] = out
    return found


def _is_followed(name: str, schema: Schema) -> bool:
    """A mask needs the column of the picture that it follows."""
    return any(each.follows == name for each in schema.all_fields())


def _is_scaled_picture(field: Field) -> bool:
    shape = fixed_sizes(field.shape)
    return (
        field.is_packed
        and not field.transform
        and field.decoded_dtype == np.uint8
        and field.converted_dtype == np.float32
        and not field.repeated
        and tuple(shape) == field.shape
        and math.prod(shape) >= _FEWEST_PIXELS
        and all(np.size(each or 0) in (1, shape[-1]) for each in (field.scale, field.offset))
    )
