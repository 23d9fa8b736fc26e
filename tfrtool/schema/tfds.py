"""Translating TensorFlow Datasets' features.json into a schema for the records it writes."""

from collections.abc import Mapping
from typing import Any, TypeAlias

from tfrtool.errors import SchemaError
from tfrtool.schema.translation import Entry, Translation

_Sizes: TypeAlias = list[int | None]

_MAX_DEPTH = 50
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
        _add_node("", structure, [], result, 0)
    except SchemaError:
        raise
    except (AttributeError, KeyError, TypeError, ValueError, OverflowError) as error:
        raise SchemaError(f"it is not laid out as TFDS writes features.json ({error!r})") from None
    return result


def _add_node(
    name: str, node: Mapping[str, Any], outer: _Sizes, result: Translation, depth: int
) -> None:
    """Add a node's features. `outer` holds the lengths of the sequences that enclose it."""
    if depth > _MAX_DEPTH:
        raise SchemaError("it is nested too deeply")
    if "featuresDict" in node:
        for key, child in node["featuresDict"].get("features", {}).items():
            _add_node(f"{name}/{key}" if name else key, child, outer, result, depth + 1)
    elif "sequence" in node:
        lengths = [*outer, _size(node["sequence"].get("length", -1))]
        _add_node(name, node["sequence"]["feature"], lengths, result, depth + 1)
    elif "translation" in node and not node["translation"].get("variableLanguagesPerExample"):
        for key in node["translation"]["languages"]:
            _add_node(f"{name}/{key}" if name else key, {"text": {}}, outer, result, depth + 1)
    elif (entry := _leaf_entry(name, node, result)) is None:
        kind = str(node.get("pythonClassName")).rpartition(".")[2]
        result.skip_feature(name, f"this kind of {kind} has no counterpart")
    elif len(outer) > 1:
        result.features.append((f"{name}/ragged_flat_values", _repeated(entry, None)))
        for level in range(len(outer) - 1):
            lengths_entry = {"type": "int64", "shape": [None], "min": 0}
            result.features.append((f"{name}/ragged_row_lengths_{level}", lengths_entry))
        result.skip_rule(name, "that the row lengths add up to the values")
    else:
        result.features.append((name, _repeated(entry, outer[0]) if outer else entry))


def _size(size: Any) -> int | None:
    return int(size) if size is not None and int(size) > 0 else None


def _shape(part: Mapping[str, Any]) -> _Sizes:
    return [_size(size) for size in part.get("shape", {}).get("dimensions", [])]


def _repeated(entry: Entry, length: int | None) -> Entry:
    if "decode" in entry:
        return {**entry, "repeated": True, "min_len": length, "max_len": length}
    shape = entry.get("shape", [])
    return {**entry, "shape": [None] if None in shape else [length, *shape]}


def _leaf_entry(name: str, node: Mapping[str, Any], result: Translation) -> Entry | None:
    if "text" in node:
        return {"type": "bytes"}
    if "classLabel" in node:
        classes = int(node["classLabel"].get("numClasses", 0))
        # TFDS gives unlabelled examples the label -1.
        return {"type": "int64", "min": -1, "max": classes - 1 if classes else None}
    if "boundingBox" in node or str(node.get("pythonClassName")).endswith(".BBoxFeature"):
        return {"type": "float", "shape": [4]}
    if "image" in node:
        return _image_entry(name, node["image"], result)
    if "tensor" in node:
        return _tensor_entry(name, node["tensor"], result)
    if "audio" in node and not node["audio"].get("lazyDecode"):
        return _tensor_entry(name, {"dtype": "int64", **node["audio"]}, result)
    return None


def _image_entry(name: str, image: Mapping[str, Any], result: Translation) -> Entry:
    if (dtype := image.get("dtype", "uint8")) != "uint8":
        result.skip_rule(name, f"decoding as an image of {dtype}")
        return {"type": "bytes"}
    height, width, channels = _shape(image) or (None, None, 3)
    if height or width:
        result.skip_rule(name, "the image's height and width (parsing resizes to them)")
    sizes = [height, width] if height and width else [None, None]
    return {"decode": "image", "shape": [*sizes, channels]}


def _tensor_entry(name: str, tensor: Mapping[str, Any], result: Translation) -> Entry | None:
    dtype, shape = tensor["dtype"], _shape(tensor)
    encoding = tensor.get("encoding", "none").lower()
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
    if dtype in ("string", "str", "object"):
        return {"type": "bytes", "shape": shape}
    if "float" in dtype:
        return {"type": "float", "shape": shape}
    if dtype == "bool":
        return {"type": "int64", "shape": shape, "cast": "bool", "min": 0, "max": 1}
    return {"type": "int64", "shape": shape, "cast": dtype if dtype in _INTEGERS else None}
