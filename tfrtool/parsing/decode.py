"""Running a field's decoder over a column."""

from collections.abc import Mapping

import numpy as np

from tfrtool.decoders.table import DECODERS
from tfrtool.errors import DataError
from tfrtool.example.arrays import Array, object_array
from tfrtool.example.columns import Column
from tfrtool.example.ragged import Ragged
from tfrtool.parsing.misfits import Misfit, MisfitError
from tfrtool.schema.field import Field


def decode_column(field: Field, column: Column, sizes: Mapping[str, Array]) -> Array | Ragged:
    """Decode each bytes value. `sizes` holds the features that the shape names.

    Results of one shape are stacked. Otherwise they come as an object vector of arrays, or as a
    Ragged from the decoder's fast path. A misfit's row is the index of the value.
    """
    decoder, shape, stated = DECODERS[str(field.decode)], field.shape, field.shape or ()
    if decoder.decode_all and not field.size_features:
        decoded = decoder.decode_all(column, stated, field.dtype)
        if decoded is not None:
            return decoded
    arrays = []
    for index, value in enumerate(column.strings()):
        if field.size_features:
            shape = tuple([int(sizes[s][index]) if isinstance(s, str) else s for s in stated])
        try:
            arrays.append(decoder.decode(value, shape, field.dtype))
        except DataError as error:
            problem = "shape" if decoder.headerless else "decode"
            raise MisfitError(Misfit(index, problem, error.reason, error.hint)) from error
    if not arrays:
        known = [size if isinstance(size, int) else 0 for size in stated]
        return np.zeros((0, *known), field.decoded_dtype)
    if len({(array.shape, array.dtype) for array in arrays}) > 1:
        return object_array(arrays)
    return np.stack(arrays)
