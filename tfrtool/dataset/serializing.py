"""tf.io's serialize_tensor. It lies here since it takes whatever an element's component may be."""

from typing import Any

import numpy as np

from tfrtool.dataset.structure import to_tensor
from tfrtool.decoders.tensor import encode_tensor
from tfrtool.errors import StructureError


def serialize_tensor(tensor: Any, name: str | None = None) -> bytes:
    """An array as the bytes that TensorFlow writes for it. `parse_tensor` reads them back.

    As in TensorFlow, Python's numbers become int32 or float32, and text becomes UTF-8.
    """
    if isinstance(tensor, dict):
        raise StructureError("a dict is not one tensor", hint="Serialize each of its values.")
    value = to_tensor(tensor)
    return encode_tensor(np.asarray(value, object if isinstance(value, bytes) else None))
