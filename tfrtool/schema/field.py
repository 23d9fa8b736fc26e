"""Field: what a schema says about one feature, checked when it is made."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from tfrtool.decoders.table import DECODERS, Decoder
from tfrtool.errors import DataError, SchemaError, check_choice
from tfrtool.example.arrays import KIND_DTYPES, Array, DType, Shape, as_dtype, filled, fixed_sizes
from tfrtool.example.decoding import feature_values
from tfrtool.example.encoding import to_feature
from tfrtool.images.geometry import Size
from tfrtool.kernel.types import Kind
from tfrtool.schema.transform import Transform
from tfrtool.text import counted

KINDS = {"int64": Kind.INT64, "float": Kind.FLOAT, "bytes": Kind.BYTES}
PICTURE_FORMS = '"decode": "image", or "raw" of uint8 [height, width, 1 to 4 channels]'

_TYPE_ALIASES = {"float32": "float", "string": "bytes"}
_MAX_RANK = 30
_NO_TRANSFORM = Transform()


@dataclass(frozen=True)
class Field:
    """One feature of a schema. The attributes are the keys of its entry in a schema file."""

    type: str
    shape: Shape | None = ()  # after decoding; None only for a tensor of any rank
    default: Any = None
    decode: str | None = None
    dtype: str | None = None
    repeated: bool = False  # decode any number of values, not exactly one
    cast: str | None = None
    scale: float | tuple[float, ...] | None = None
    offset: float | tuple[float, ...] | None = None
    # The rest are checks on the stored values, which `validate` applies.
    required: bool | None = None
    min: float | None = None
    max: float | None = None
    min_len: int | None = None
    max_len: int | None = None
    values: tuple[int | float | str, ...] | None = None
    values_fraction: float | None = None  # the minimum fraction of values that are among `values`
    unique: bool = False
    allow_nan: bool = True
    allow_inf: bool = True
    min_fraction: float | None = None  # the minimum fraction of records that have the feature
    min_count: int | None = None
    description: str | None = None
    transform: Transform = _NO_TRANSFORM
    follows: str | None = None  # the picture whose geometry a mask gets

    @classmethod
    def from_dict(cls, entry: Mapping[str, Any]) -> "Field":
        for key in entry:
            check_choice("key", key, _KEY_TYPES, SchemaError)
        entry = {key: value for key, value in entry.items() if value is not None}
        for key, value in entry.items():
            wanted, types = _KEY_TYPES[key]
            if not isinstance(value, types):
                raise SchemaError(f'"{key}" must be {wanted}, not {value!r}')
        if "decode" in entry:
            check_choice("decode", entry["decode"], DECODERS, SchemaError)
            entry = {"type": "bytes", "shape": DECODERS[entry["decode"]].default_shape, **entry}
        if "type" not in entry:
            raise SchemaError("it has no type", hint='Add "type": int64, float or bytes.')
        entry["type"] = _TYPE_ALIASES.get(entry["type"], entry["type"])
        if entry.get("shape"):  # TOML has no null
            entry["shape"] = [None if size == -1 else size for size in entry["shape"]]
        for key in ("dtype", "cast"):
            if key in entry:
                dtype = as_dtype(entry[key])
                entry[key] = dtype.name if dtype.isnative else dtype.str
        if "transform" in entry:
            entry["transform"] = Transform.from_list(entry["transform"])
        entry.update({key: tuple(v) for key, v in entry.items() if isinstance(v, list)})
        return cls(**entry)

    def to_dict(self) -> dict[str, Any]:
        entry = {}
        for each in fields(self):
            value = getattr(self, each.name)
            is_default = type(value) is type(each.default) and value == each.default
            # A decoder has a default shape of its own, so its shape is always written.
            if value is not None and (not is_default or (each.name == "shape" and self.decode)):
                entry[each.name] = _json_value(value)
        return entry

    def __post_init__(self) -> None:
        if self.type not in KINDS and self.type in np.sctypeDict:
            stored = "float" if "float" in self.type or self.type == "double" else "int64"
            raise SchemaError(
                f"an Example cannot hold {self.type}",
                hint=f'Use the type {stored}, with "cast": "{self.type}" in a schema file. '
                f"If the values are packed into bytes, use raw-{self.type}.",
            )
        check_choice("type", self.type, KINDS, SchemaError)
        self._check_shape()
        self._check_decoding()
        self._check_transform()
        self._check_conversion()
        self._check_rules()
        _ = self.default_values  # raises if the default does not fit

    @cached_property
    def kind(self) -> Kind:
        return KINDS[self.type]

    @cached_property
    def decoder(self) -> Decoder:
        """Only for a field that has `decode`."""
        return DECODERS[str(self.decode)]

    @cached_property
    def is_packed(self) -> bool:
        """Whether each value is numbers packed end to end, with no header."""
        return bool(self.decode and self.decoder.headerless)

    @cached_property
    def is_image_file(self) -> bool:
        return bool(self.decode and self.decoder.is_image_file)

    @cached_property
    def is_mask(self) -> bool:
        return bool(self.decode and self.decoder.holds_ids)

    @cached_property
    def is_picture(self) -> bool:
        """Whether its pixels are rendered: an image, or raw pixels that have a transform."""
        return bool(self.transform) or (self.is_image_file and not self.is_mask)

    @property
    def can_transform(self) -> bool:
        if not self.is_packed:
            return self.is_image_file and not self.is_mask
        shape = self.shape or ()
        is_uint8 = self.decoded_dtype == np.uint8
        return is_uint8 and len(shape) == 3 and not (isinstance(shape[2], int) and shape[2] > 4)

    @cached_property
    def resized_to(self) -> Size | None:
        """The size that the shape gives a picture file, before any transform."""
        sizes = fixed_sizes((self.shape or ())[:2])
        return (sizes[1], sizes[0]) if sizes and self.is_image_file else None

    @cached_property
    def transformed_shape(self) -> Shape:
        """The shape after the transform's geometry, with the channels still last."""
        shape = self.shape or ()
        return self.transform.shape_after(shape) if self.transform.geometry else shape

    @cached_property
    def factors(self) -> tuple[Any, Any]:
        """The scale and the offset, as given or from `normalize`. Either may be None."""
        normalize = self.transform.normalize
        return normalize.factors() if normalize else (self.scale, self.offset)

    @cached_property
    def step_size(self) -> int:
        """The number of values in one item: the product of the shape's fixed sizes."""
        return math.prod(fixed_sizes(self.shape))

    @cached_property
    def count(self) -> int | None:
        """How many stored values a record must have; None when that varies."""
        if self.decode:
            return None if self.repeated else 1
        return None if None in (self.shape or ()) else self.step_size

    @property
    def may_be_missing(self) -> bool:
        return self.count is None or self.default is not None

    @cached_property
    def size_features(self) -> list[str]:
        return [size for size in self.shape or () if isinstance(size, str)]

    @cached_property
    def decoded_dtype(self) -> DType | None:
        """The dtype before any cast. None for a tensor that the schema leaves open."""
        if not self.decode:
            return KIND_DTYPES[self.kind]
        name = self.dtype or self.decoder.default_dtype
        return as_dtype(name) if name else None

    @property
    def has_known_type(self) -> bool:
        """Whether the schema says its dtype and rank. A tensor may leave them to the records."""
        return self.decoded_dtype is not None and self.shape is not None

    @cached_property
    def converted_dtype(self) -> DType | None:
        """The dtype after cast, scale and offset; None when the schema has none of them."""
        if self.cast:
            return as_dtype(self.cast)
        if self.factors == (None, None):
            return None
        dtype = self.decoded_dtype
        keeps_integers = (self.is_mask or not self.decode) and self._has_whole_factors()
        if dtype and (dtype.kind in "fc" or keeps_integers):
            return dtype
        return np.dtype(np.float32)

    @cached_property
    def default_values(self) -> Array | None:
        """The default as a vector of `count` values of the stored kind."""
        if self.default is None:
            return None
        if self.decode or self.count is None:
            hint = "A feature of any length is empty where it is missing."
            raise SchemaError("a default needs a plain feature of fixed shape", hint=hint)
        values = stored_values(self.default, self.kind, "the default")
        if len(values) == self.count:
            return values
        if len(values) == 1:
            return filled([self.count], values[0], values.dtype)
        raise SchemaError(f"the default has {len(values)} values, and the shape {self.count}")

    def wrong_lengths(self, lengths: Array) -> Any:
        """A mask of the counts of stored values that this field does not allow."""
        if self.count is None:
            return lengths % (1 if self.decode else self.step_size) != 0
        return lengths != self.count

    def _has_whole_factors(self) -> bool:
        factors = [np.asarray(each) for each in (self.scale, self.offset) if each is not None]
        return all((factor == np.rint(factor)).all() for factor in factors)

    def _check_shape(self) -> None:
        shape = self.shape or ()
        for size in shape:
            if not (size is None or isinstance(size, str) or (type(size) is int and size > 0)):
                hint = "Give a whole number above 0, or null for any."
                raise SchemaError(f"{size!r} is not a size", hint=hint)
        if len(shape) > _MAX_RANK or self.step_size >= 2**40:
            raise SchemaError("the shape is larger than any record can be")
        if self.size_features and not self.is_packed:
            hint = "Only a raw shape can do that."
            raise SchemaError(f"the shape names the feature {self.size_features[0]!r}", hint=hint)
        if self.is_packed and shape.count(None) > 1:
            raise SchemaError(f"a {self.decode} shape can leave only one size open")
        if self.decode is None and None in shape[1:]:
            raise SchemaError("only the first size of a shape can be open")

    def _check_decoding(self) -> None:
        if self.decode is None:
            if self.dtype or self.repeated:
                raise SchemaError(
                    f'"{"dtype" if self.dtype else "repeated"}" needs "decode"',
                    hint='To convert numbers use "cast", and for any length "shape": [null].',
                )
        elif self.type != "bytes":
            raise SchemaError(f'"decode" needs the type bytes, not {self.type}')
        elif self.repeated and self.size_features:
            raise SchemaError("a repeated feature cannot take its shape from other features")
        elif check := self.decoder.check:
            check(self.shape or (), self.dtype)

    def _check_transform(self) -> None:
        if self.follows is not None and not self.is_mask:
            raise SchemaError('only a mask can have "follows"', hint='Add "decode": "mask".')
        if not self.transform:
            return
        if self.is_mask:
            hint = 'Put the transform on its picture, and name that in "follows".'
            raise SchemaError("a mask has no transform of its own", hint=hint)
        if not self.can_transform:
            raise SchemaError(f'"transform" needs {PICTURE_FORMS}')
        shape = self.transformed_shape  # raises if a crop is larger than the shape
        if self.transform.channels_first and len(shape) < 3:
            raise SchemaError("channels_first needs a shape of [height, width, channels]")
        if not self.transform.normalize:
            return
        for key in ("cast", "scale", "offset"):
            if getattr(self, key) is not None:
                raise SchemaError(f'normalize excludes "{key}"', hint="Keep one of them.")
        count, channels = len(self.factors[0]), (*shape, 1)[2]
        if isinstance(channels, int) and count not in (1, channels):
            raise SchemaError(f"normalize has {count} values for {counted(channels, 'channel')}")

    def _check_conversion(self) -> None:
        channels = self.shape[-1] if self.shape else 1
        for key, factor in (("scale", self.scale), ("offset", self.offset)):
            if factor is None:
                continue
            parts = factor if isinstance(factor, tuple) else (factor,)
            if not parts or not all(map(_is_finite_number, parts)):
                raise SchemaError(f'"{key}" must be a number, or a list with one for each channel')
            if len(parts) > 1 and isinstance(channels, int) and len(parts) != channels:
                raise SchemaError(f'"{key}" has {len(parts)} values for a last axis of {channels}')
        if (dtype := self.converted_dtype) is None:
            return
        if dtype.kind == "O" or self.decoded_dtype == np.dtype(object):
            hint = 'Bytes need "decode" first.'
            raise SchemaError("cast, scale and offset apply to numbers", hint=hint)
        if dtype.kind in "biu" and not self._has_whole_factors():
            hint = "Cast to float32."
            raise SchemaError(f"{dtype.name} cannot take a fractional scale or offset", hint=hint)

    def _check_rules(self) -> None:
        if self.type == "bytes" and (self.min is not None or self.max is not None):
            raise SchemaError('"min" and "max" apply to stored numbers, and this feature is bytes')
        for low, high in ((self.min, self.max), (self.min_len, self.max_len)):
            if low is not None and high is not None and low > high:
                raise SchemaError(f"the minimum {low} is above the maximum {high}")
        for key in ("min_fraction", "values_fraction"):
            if not 0 <= (getattr(self, key) or 0) <= 1:
                raise SchemaError(f'"{key}" must be between 0 and 1')
        if self.values_fraction is not None and not self.values:
            raise SchemaError('"values_fraction" needs "values"')
        if self.values:
            stored_values(self.values, self.kind, '"values"')


_NUMBER, _LIST = (int, float), (list, tuple)
_KEY_TYPES: dict[str, tuple[str, tuple[type, ...]]] = {
    **dict.fromkeys(("type", "decode", "description", "follows"), ("a string", (str,))),
    **dict.fromkeys(("shape", "values", "transform"), ("a list", _LIST)),
    **dict.fromkeys(("default", "dtype", "cast"), ("anything", (object,))),
    **dict.fromkeys(("scale", "offset"), ("a number or a list", _NUMBER + _LIST)),
    **dict.fromkeys(
        ("repeated", "required", "unique", "allow_nan", "allow_inf"), ("true or false", (bool,))
    ),
    **dict.fromkeys(("min", "max", "min_fraction", "values_fraction"), ("a number", _NUMBER)),
    **dict.fromkeys(("min_len", "max_len", "min_count"), ("a whole number", (int,))),
}


def _is_finite_number(value: Any) -> bool:
    return isinstance(value, _NUMBER) and abs(value) < 1e300


def _json_value(value: Any) -> Any:
    if isinstance(value, Transform):
        return value.to_list()
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, _LIST):
        return [_json_value(item) for item in value]
    return value.decode() if isinstance(value, bytes) else value


def stored_values(value: Any, kind: Kind, what: str) -> Array:
    """A value from a schema as a vector of the stored kind. Integers may stand for floats."""
    try:
        found, stored = to_feature(what, value)
    except DataError as error:
        raise SchemaError(f"{what} cannot be stored: {error.reason}") from None
    values = feature_values((found, stored))
    if values is None or not (found == kind or (found, kind) == (Kind.INT64, Kind.FLOAT)):
        raise SchemaError(f"{what} {value!r} is not of the type {kind.label}")
    return values.astype(KIND_DTYPES[kind])
