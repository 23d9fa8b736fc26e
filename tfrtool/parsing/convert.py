"""A field's cast, scale and offset."""

from typing import Any

import numpy as np

from tfrtool import kernel
from tfrtool.example.arrays import Array, DType, object_array, part_holding
from tfrtool.example.ragged import Ragged
from tfrtool.parsing.misfits import Misfit, MisfitError
from tfrtool.parsing.recycling import recycled_array
from tfrtool.schema.field import Field

_VECTOR_PIXELS = 256  # per-channel factors are repeated this often, so the kernel can use SIMD


def convert(field: Field, values: Array | Ragged) -> Any:
    """`cast(values) * scale + offset`. A misfit's row is an index along the first axis."""
    dtype = field.converted_dtype
    if dtype is None:
        return values
    if isinstance(values, Ragged):
        try:
            return Ragged(convert(field, values.values), values.row_splits)
        except MisfitError as error:
            raise error.at(part_holding(values.row_splits, error.misfit.row)) from None
    if values.dtype == object:  # arrays of different shapes
        return object_array([_convert_row(field, row, array) for row, array in enumerate(values)])

    scale, offset = (_per_channel(factor, values) for factor in (field.scale, field.offset))
    if dtype.kind in "fc":
        return _convert_to_floats(values, dtype, scale, offset)
    if dtype.kind in "iu" and values.size:
        _check_range(values, dtype, scale, offset)
    result = values.astype(dtype)
    if scale is not None:
        result *= scale.astype(np.int64).astype(dtype)
    if offset is not None:
        result += offset.astype(np.int64).astype(dtype)
    return result


def _convert_row(field: Field, row: int, array: Array) -> Any:
    try:
        if array.dtype == object:
            raise MisfitError(Misfit(0, "decode", "holds text, which cannot be cast"))
        return convert(field, array[None])[0]
    except MisfitError as error:
        raise error.at(row) from None


def _per_channel(factor: float | tuple[float, ...] | None, values: Array) -> Array | None:
    if factor is None:
        return None
    factors = np.atleast_1d(factor)
    if len(factors) > 1 and (values.ndim < 2 or values.shape[-1] != len(factors)):
        raise wrong_channels(0, len(factors))
    return factors


def wrong_channels(row: int, factor_count: int) -> MisfitError:
    reason = f"has no last axis of {factor_count}, as its scale or offset needs"
    return MisfitError(Misfit(row, "shape", reason))


def _convert_to_floats(
    values: Array, dtype: DType, scale: Array | None, offset: Array | None
) -> Array:
    if values.dtype == np.uint8 and dtype == np.float32:  # the kernel does it in one pass
        result = recycled_array(values.shape, dtype)
        kernel.scale(values.ravel(), *kernel_factors(scale, offset), result.ravel())
        return result
    result = values.astype(dtype)
    if scale is not None or offset is not None:
        factors, terms = _factors(scale, offset, dtype)
        result *= factors
        result += terms
    return result


def _factors(scale: Any, offset: Any, dtype: DType) -> tuple[Array, Array]:
    # Adding -0.0 changes nothing, whereas adding 0.0 would turn -0.0 into 0.0.
    scale, offset = 1 if scale is None else scale, -0.0 if offset is None else offset
    return np.atleast_1d(scale).astype(dtype), np.atleast_1d(offset).astype(dtype)


def kernel_factors(scale: Any, offset: Any) -> tuple[Array, Array]:
    """A scale and an offset, each None, a number or one per channel, as the kernel takes them."""
    factors, terms = _factors(scale, offset, np.dtype(np.float32))
    period = _VECTOR_PIXELS * max(len(factors), len(terms))
    return np.tile(factors, period // len(factors)), np.tile(terms, period // len(terms))


def _check_range(values: Array, dtype: DType, scale: Array | None, offset: Array | None) -> None:
    """Refuse a value that the integer cast would silently wrap around to another number."""
    exact = np.trunc(values) if values.dtype.kind == "f" else values
    if scale is not None or offset is not None:
        exact = exact.astype(np.float64) * (1 if scale is None else scale)
        exact += 0 if offset is None else offset
    limits = np.iinfo(dtype)
    if limits.min <= exact.min().item() and exact.max().item() <= limits.max:
        return
    for row, part in enumerate(exact.reshape(len(exact), -1)):
        for value in (part.min().item(), part.max().item()):
            if not limits.min <= value <= limits.max:
                reason = f"the value {value} does not fit {dtype.name}"
                raise MisfitError(Misfit(row, "range", reason, "Cast to a wider type."))
