"""All the values of a column, whatever its nesting."""

from tfrtool.example.arrays import Array
from tfrtool.example.ragged import Ragged


def flat_values(column: Array | Ragged) -> Array:
    while isinstance(column, Ragged):
        column = column.values
    return column.ravel()
