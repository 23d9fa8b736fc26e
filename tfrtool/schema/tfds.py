"""Translating TensorFlow Datasets' features.json into a schema for the records it writes."""

from collections.abc import Mapping
from typing import Any

from tfrtool.errors import DataError, SchemaError
from tfrtool.schema.tfds_features import Feature, Features, read_features, stored_keys
from tfrtool.schema.translation import Entry, Translation

_INTEGERS = ("int8", "int16", "int32", "uint8", "uint16", "uint32")


def is_tfds_features(structure: Any) -> bool:
    return isinstance(structure, Mapping) and (
        "pythonClassName" in structure or "tensorflow_datasets" in str(structure.get("type"))
    )


def translate_tfds(structure: Mapping[str, Any]) -> Translation:
    if "pythonClassName" not in structure:
        hint = "`tfrtool inspect --write-schema FILE` makes a schema from the records."
        raise SchemaError("this features.json is in an early layout of TFDS", hint=hint)
    result = Translation()
    try:
        _add(read_features(structure, reads_early=False), result)
    except DataError as error:
        raise SchemaError(
            f"it is not laid out as TFDS writes features.json ({error.reason})"
        ) from None
    return result


def _add(feature: Feature | Features, result: Translation) -> None:
    if isinstance(feature, Features):
        if feature.own.kind == "dict":
            for member in feature.values():
                _add(member, result)
            return
        feature = feature.own
    name, outer = feature.name, feature.lengths
    if (entry := _leaf_entry(feature, result)) is None:
        result.skip_feature(name, f"this kind of {feature.short_class_name} has no counterpart")
    elif len(outer) > 1:
        *length_keys, value_key = stored_keys(name, len(outer))
        result.features.append((value_key, _repeated(entry, None)))
        for key in length_keys:
            result.features.append((key, {"type": "int64", "shape": [None], "min": 0}))
        result.skip_rule(name, "that the row lengths add up to the values")
    else:
        result.features.append((name, _repeated(entry, outer[0]) if outer else entry))


def _repeated(entry: Entry, length: int | None) -> Entry:
    if "decode" in entry:
        return {**entry, "repeated": True, "min_len": length, "max_len": length}
    shape = entry.get("shape", [])
    return {**entry, "shape": [None] if None in shape else [length, *shape]}


def _leaf_entry(feature: Feature, result: Translation) -> Entry | None:
    if feature.kind == "text":
        return {"type": "bytes"}
    if feature.kind == "label":
        classes = feature.class_count
        # TFDS gives unlabelled examples the label -1.
        return {"type": "int64", "min": -1, "max": classes - 1 if classes else None}
    if feature.kind == "image":
        return _image_entry(feature, result)
    return _tensor_entry(feature, result) if feature.kind in ("tensor", "box", "audio") else None


def _image_entry(image: Feature, result: Translation) -> Entry:
    if image.dtype != "uint8":
        result.skip_rule(image.name, f"decoding as an image of {image.dtype}")
        return {"type": "bytes"}
    if len(image.shape) != 3:
        raise DataError(f"the shape of {image.name!r} must have 3 sizes")
    height, width, channels = image.shape
    if height or width:
        result.skip_rule(image.name, "the image's height and width (parsing resizes to them)")
    sizes = [height, width] if height and width else [None, None]
    return {"decode": "image", "shape": [*sizes, channels or None]}


def _tensor_entry(tensor: Feature, result: Translation) -> Entry | None:
    name, dtype, encoding = tensor.name, tensor.dtype, tensor.encoding
    shape = [size or None for size in tensor.shape]
    if shape.count(None) > 1:
        return None
    if encoding == "bytes":
        return {"decode": "raw", "dtype": dtype, "shape": shape}
    if encoding != "none":
        result.skip_rule(name, f"decoding from {encoding}")
        return {"type": "bytes"}
    if None in shape[1:]:
        result.skip_rule(name, "the shape, whose open size is not the first")
        shape = [None]
    if dtype == "bytes":
        return {"type": "bytes", "shape": shape}
    if "float" in dtype:
        return {"type": "float", "shape": shape}
    if dtype == "bool":
        return {"type": "int64", "shape": shape, "cast": "bool", "min": 0, "max": 1}
    return {"type": "int64", "shape": shape, "cast": dtype if dtype in _INTEGERS else None}
