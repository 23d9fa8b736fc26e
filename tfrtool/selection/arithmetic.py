"""`+ - * /` in `--where`. Whole numbers become Python's, which neither overflow nor round."""

import operator

import numpy as np

from tfrtool.example.arrays import Array

_OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}


def calculate(sign: str, left: Array, right: Array) -> Array:
    """Combine two arrays of one length. No divisor may be 0.

    A float array sets the precision, as it does in NumPy. Otherwise the result holds Python's
    numbers, and a division without a remainder gives a whole one.
    """
    with np.errstate(all="ignore"):  # floats overflow to infinity, as usual
        if "f" in (left.dtype.kind, right.dtype.kind):
            dtype = np.result_type(_precision(left), _precision(right))
            return np.asarray(_OPERATORS[sign](left.astype(dtype), right.astype(dtype)))
        left, right = left.astype(object), right.astype(object)
        if sign == "/":
            return np.asarray(_divide(left, right))
        return np.asarray(_OPERATORS[sign](left, right))


def _precision(values: Array) -> type[np.floating]:
    return np.float32 if values.dtype in (np.float16, np.float32) else np.float64


def _quotient(left: float, right: float) -> float:
    is_whole = type(left) is type(right) is int and not left % right
    return left // right if is_whole else left / right


_divide = np.frompyfunc(_quotient, 2, 1)
