"""A dataset's features in the terms of TFDS's features.json."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from tfrtool.errors import DataError, ParseError, warn
from tfrtool.example.columns import parse_columns
from tfrtool.records.inputs import Inputs
from tfrtool.records.reader import FileReader
from tfrtool.records.scan import scan_files
from tfrtool.schema.field import Field
from tfrtool.sidecars.formats import IndexOptions
from tfrtool.stats.strings import StringStats
from tfrtool.summary.result import FeatureSummary, Summary

Json: TypeAlias = dict[str, Any]

_PACKAGE = "tensorflow_datasets.core.features"
_DTYPES = {"bytes": "string", "float": "float32", "int64": "int64"}
_DECODABLE = {"jpeg", "png", "gif", "bmp"}
_ONE_CHANNEL = {"1", "L", "I;16"}


@dataclass
class PictureHeaders:
    """The modes and sizes of one feature's pictures. Two sizes are enough to show they vary."""

    modes: set[str] = field(default_factory=set)
    sizes: set[tuple[int, int]] = field(default_factory=set)

    def add(self, modes: Iterable[str], sizes: Iterable[tuple[int, int]]) -> None:
        self.modes.update(modes)
        self.sizes = set(sorted({*self.sizes, *sizes})[:2])


def picture_headers(
    inputs: Inputs, summary: Summary, options: IndexOptions
) -> dict[str, PictureHeaders]:
    """Read those features that hold, in every record, one picture that TensorFlow decodes."""
    headers = {
        name: PictureHeaders()
        for name, feature in summary.features.items()
        if _is_one_string_of(_DECODABLE, feature, summary)
    }
    if headers:
        work = partial(_read_headers, list(headers))
        for result in scan_files(inputs, work, jobs=options.jobs, executor=options.executor):
            for name, found in result.value.items():
                headers[name].add(found.modes, found.sizes)
    return headers


def _read_headers(names: Sequence[str], reader: FileReader) -> dict[str, PictureHeaders]:
    from tfrtool.images.decode import open_image

    found = {name: PictureHeaders() for name in names}
    for block in reader.blocks():
        for name, column in parse_columns(block.payloads(), names, ()).features.items():
            for row, data in zip(column.rows.tolist(), column.strings(), strict=True):
                try:
                    image = open_image(data)
                except DataError:
                    hint = "`tfrtool validate --images` finds all such."
                    raise ParseError(
                        "the picture cannot be read", block.place(row), feature=name, hint=hint
                    ) from None
                found[name].add([image.mode], [image.size])
    return found


def describe_features(
    summary: Summary,
    given: Mapping[str, Field],
    headers: Mapping[str, PictureHeaders],
    class_counts: Mapping[str, int],
) -> Json:
    features = {}
    for name, feature in summary.features.items():
        kinds = [kind.label for kind in feature.census.stored_kinds]
        if len(kinds) > 1:
            raise ParseError(
                f"TFDS needs one kind, and it is stored as {' and '.join(kinds)}",
                feature=name,
                hint="`tfrtool validate` shows where.",
            )
        if name in given and not given[name].is_image_file:
            features[name] = _as_given(name, given[name], feature, summary)
        elif name in headers:
            features[name] = _image(headers[name], feature)
        elif name in class_counts:
            count = {"numClasses": str(class_counts[name])}
            features[name] = _tfds_feature("class_label_feature.ClassLabel", "classLabel", count)
        elif kinds:
            features[name] = _inferred(name, feature, summary)
        else:
            warn(f"the feature {name!r} never has a kind, and was left out")
    return _tfds_feature("features_dict.FeaturesDict", "featuresDict", {"features": features})


def _tfds_feature(python_class: str, key: str, content: Json) -> Json:
    return {"pythonClassName": f"{_PACKAGE}.{python_class}", key: content}


def _shape(sizes: Iterable[object]) -> Json:
    return {"dimensions": [str(size if isinstance(size, int) else -1) for size in sizes]}


def _tensor(shape: Iterable[object], dtype: str, encoding: str = "none") -> Json:
    content = {"shape": _shape(shape), "dtype": dtype, "encoding": encoding}
    return _tfds_feature("tensor_feature.Tensor", "tensor", content)


def fixed_length(feature: FeatureSummary, summary: Summary) -> int | None:
    """The number of values per record, or None if it varies or is 0."""
    census = feature.census
    is_fixed = census.present == summary.records and census.lengths.low == census.lengths.high
    return census.lengths.low or None if is_fixed else None


def _is_one_string_of(contents: set[str], feature: FeatureSummary, summary: Summary) -> bool:
    fits = isinstance(feature.values, StringStats) and feature.values.contents.keys() <= contents
    return fits and fixed_length(feature, summary) == 1


def _image(headers: PictureHeaders, feature: FeatureSummary) -> Json:
    """Declare enough channels for every picture, since TensorFlow converts all to them."""
    is_png = isinstance(feature.values, StringStats) and set(feature.values.contents) == {"png"}
    has_alpha = is_png and bool(headers.modes & {"RGBA", "LA"})
    channels = 1 if headers.modes <= _ONE_CHANNEL else 4 if has_alpha else 3
    (width, height), *others = headers.sizes
    content = {
        "shape": _shape([None, None, channels] if others else [height, width, channels]),
        "dtype": "uint16" if "I;16" in headers.modes and is_png else "uint8",
        **({"encodingFormat": "png"} if is_png else {}),
    }
    return _tfds_feature("image_feature.Image", "image", content)


def _inferred(name: str, feature: FeatureSummary, summary: Summary) -> Json:
    length, pixels = fixed_length(feature, summary), summary.census.pixel_field(name)
    if pixels and feature.image and all(isinstance(size, int) for size in pixels.shape or ()):
        return _tensor(pixels.shape or (), pixels.dtype or "uint8", "bytes")
    if feature.image and feature.image.storage == "raw":
        advice = "" if pixels else f" Give it as in --schema '{name}:raw-uint8[128,128,3]'."
        warn(f"{name!r} stays bytes: TFDS needs one known shape for raw pixels.{advice}")
    if _is_one_string_of({"text", "empty"}, feature, summary):
        return _tfds_feature("text_feature.Text", "text", {})
    return _tensor(() if length == 1 else [length], _DTYPES[feature.census.kind.label])


def _as_given(name: str, given: Field, feature: FeatureSummary, summary: Summary) -> Json:
    """Describe a feature as the user's schema does, or refuse if the records do not fit it."""
    shape = given.shape or ()
    known = [size for size in shape if isinstance(size, int)]
    unit, is_open = int(np.prod(known)), len(known) < len(shape)
    fits = given.type == feature.census.kind.label and len(shape) - len(known) <= 1
    if given.is_packed and isinstance(feature.values, StringStats):
        dtype, sizes = np.dtype(given.dtype), feature.values.sizes
        is_sized = is_open or sizes.min == sizes.max == unit * dtype.itemsize
        if fits and is_sized and dtype.isnative and fixed_length(feature, summary) == 1:
            return _tensor(shape, dtype.name, "bytes")
    elif fits and not given.decode and (is_open or fixed_length(feature, summary) == unit):
        return _tensor(shape, _DTYPES[given.type])
    raise ParseError(
        "the records do not fit the schema, or TFDS has no such feature",
        feature=name,
        hint="`tfrtool validate --schema` shows any misfit. Leave it out to have it inferred.",
    )
