"""The one reading of TensorFlow Datasets' features.json, in each form that TFDS has written.

Class names in the file are only compared. Nothing is imported.
"""

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple, TypeAlias

from tfrtool.errors import DataError
from tfrtool.example.arrays import shape_text
from tfrtool.textio.json_node import Node
from tfrtool.textio.json_text import parse_json

Sizes: TypeAlias = tuple[int | None, ...]  # None is an open size

_MAX_DEPTH = 50
_OWN_CLASSES = "tensorflow_datasets.core.features."


@dataclass(frozen=True, repr=False)
class Feature:
    """One leaf. The sequences around it are in `lengths`, the outermost first."""

    path: tuple[str, ...] = ()
    class_name: str = ""
    lengths: Sizes = ()
    kind: str = "unknown"  # or tensor, text, label, box, image, video, audio or sound_file
    dtype: str = "bytes"
    shape: Sizes = ()
    encoding: str = "none"
    optional: bool = False
    class_count: int | None = None  # 0 where a label's classes are not counted

    @property
    def name(self) -> str:
        """The key in the records."""
        return "/".join(self.path)

    @property
    def short_class_name(self) -> str:
        return self.class_name.rpartition(".")[2]

    @property
    def is_custom(self) -> bool:
        return self.kind == "unknown" or _is_foreign(self.class_name)

    @property
    def is_picture(self) -> bool:
        return self.kind in ("image", "video") and not self.is_custom

    def __repr__(self) -> str:
        if self.is_custom:
            return f"{self.short_class_name}(as stored)"
        return f"{self.short_class_name}({self.dtype}{shape_text(self.lengths + self.shape)})"


class Features(dict[str, "Feature | Features"]):
    """Features by name, nested as a dataset's elements are."""

    def __init__(self, members: Any, own: Feature) -> None:
        super().__init__(members)
        self.own = own  # the group's path and class

    def leaves(self, prefix: str = "") -> Iterator[tuple[str, Feature]]:
        """Each leaf, with its keys from this group joined by `/`."""
        for key, member in self.items():
            if isinstance(member, Features):
                yield from member.leaves(f"{prefix}{key}/")
            else:
                yield prefix + key, member

    def custom(self) -> Iterator[Feature]:
        """The leaves and groups whose class is not one of TFDS's own."""
        if _is_foreign(self.own.class_name):
            yield self.own
        for member in self.values():
            if isinstance(member, Features):
                yield from member.custom()
            elif member.is_custom:
                yield member

    def only(self, is_kept: Callable[[Feature], bool]) -> "Features":
        """The leaves that pass, without the groups that become empty."""
        kept: dict[str, Feature | Features] = {}
        for key, member in self.items():
            if isinstance(member, Features):
                if part := member.only(is_kept):
                    kept[key] = part
            elif is_kept(member):
                kept[key] = member
        return Features(kept, self.own)

    def map(self, function: Callable[[Feature], Any]) -> dict[str, Any]:
        """Nested dicts of what the function makes of each leaf."""
        return {
            key: member.map(function) if isinstance(member, Features) else function(member)
            for key, member in self.items()
        }

    def to_dict(self) -> dict[str, Any]:
        return {name: asdict(leaf) for name, leaf in self.leaves()}


def stored_keys(name: str, sequences: int) -> list[str]:
    """A feature's keys in the records. Its values are under the last one.

    Inside nested sequences, the lengths of each inner level come before that.
    """
    levels = [f"{name}/ragged_row_lengths_{level}" for level in range(sequences - 1)]
    return [*levels, f"{name}/ragged_flat_values"] if levels else [name]


def _is_foreign(class_name: str) -> bool:
    return "." in class_name and not class_name.startswith(_OWN_CLASSES)


class _Visit(NamedTuple):
    """A node that is being read."""

    feature: Feature  # with the path, class and lengths
    content: Node
    is_early: bool  # whether the content has the form from before TFDS used protobuf
    reads_early: bool
    depth: int

    def child(self, node: Node, **changes: Any) -> Feature | Features:
        return _read(node, replace(self.feature, **changes), self.reads_early, self.depth + 1)

    def leaf(self, kind: str, dtype: str, shape: Sizes = (), **more: Any) -> Feature:
        return replace(self.feature, kind=kind, dtype=dtype, shape=shape, **more)

    def shape(self) -> Sizes:
        shape = self.content.get("shape")
        sizes = (shape if self.is_early else shape.get("dimensions")).items()
        return tuple(size if (size := each.integer(-1)) >= 0 else None for each in sizes)

    def dtype(self, default: str | None) -> str:
        name = self.content.get("dtype").text(default)
        return "bytes" if name in ("string", "str", "object") else name


def read_features(structure: Any, *, reads_early: bool = True) -> Feature | Features:
    """The file's features, or a DataError that names a key.

    Without `reads_early`, a feature in an early form is of the kind `unknown`.
    """
    return _read(Node(structure), Feature(), reads_early, 0)


def _read(node: Node, outer: Feature, reads_early: bool, depth: int) -> Feature | Features:
    if depth > _MAX_DEPTH:
        raise DataError("it is nested too deeply")
    class_name = node.get("pythonClassName").text(node.get("type").text(""))
    feature = replace(outer, class_name=class_name)
    key = next((key for key in _READERS if node.get(key).exists), None)
    if feature.short_class_name == "BBoxFeature":
        return _box(_Visit(feature, node, False, reads_early, depth))
    if key:
        return _READERS[key](_Visit(feature, node.get(key), False, reads_early, depth))
    if not reads_early:
        return feature
    if not class_name:
        raise node.get("pythonClassName").error("a class's name")
    if _is_foreign(class_name) or not (key := _KEYS_BY_CLASS.get(feature.short_class_name)):
        return feature
    content = (
        node.get("content") if node.get("type").exists else node.get("jsonFeature").get("json")
    )
    if not content.exists:
        raise (content if node.get("type").exists else node.get(key)).error("an object")
    if isinstance(content.value, str):
        try:
            content = content._replace(value=parse_json(content.value))
        except DataError:
            raise content.error("JSON") from None
    is_early = not node.get("protoCls").text("")
    return _READERS[key](_Visit(feature, content, is_early, reads_early, depth))


def _dict(visit: _Visit) -> Features:
    members = (visit.content if visit.is_early else visit.content.get("features")).members()
    path = visit.feature.path
    children = {key: visit.child(node, path=(*path, key)) for key, node in members.items()}
    return Features(children, replace(visit.feature, kind="dict"))


def _sequence(visit: _Visit) -> Feature | Features:
    """A `Sequence` or a `Dataset`, which are stored alike."""
    if not (inner := visit.content.get("feature")).exists:
        raise inner.error("an object")
    length = visit.content.get("length").integer(-1)
    return visit.child(inner, lengths=(*visit.feature.lengths, length if length > 0 else None))


def _translation(visit: _Visit) -> Features:
    kind, lengths = "dict", visit.feature.lengths
    is_variable = visit.content.get("variableLanguagesPerExample").flag()
    if is_variable or visit.feature.short_class_name == "TranslationVariableLanguages":
        kind, lengths, keys = "translations", (*lengths, None), ["language", "translation"]
    elif not (keys := [each.text() for each in visit.content.get("languages").items()]):
        raise visit.content.get("languages").error("a list of languages")
    texts = {key: Feature((*visit.feature.path, key), "Text", lengths, "text") for key in keys}
    return Features(texts, replace(visit.feature, kind=kind))


def _text(visit: _Visit) -> Feature:
    # An early Text with an encoder holds token numbers.
    return visit.feature if visit.content.get("useEncoder").flag() else visit.leaf("text", "bytes")


def _label(visit: _Visit) -> Feature:
    return visit.leaf("label", "int64", class_count=visit.content.get("numClasses").integer(0))


def _box(visit: _Visit) -> Feature:
    return visit.leaf("box", "float32", (4,))


def _image(visit: _Visit) -> Feature:
    labels = visit.content.get("label")
    count = labels.get("numClasses").integer(0) if labels.exists else None
    shape = visit.shape() or (None, None, 3)
    return visit.leaf("image", visit.dtype("uint8"), shape, class_count=count)


def _video(visit: _Visit) -> Feature:
    return visit.leaf("video", visit.dtype("uint8"), visit.shape())


def _tensor(visit: _Visit, kind: str = "tensor", dtype: str | None = None) -> Feature:
    encoding = visit.content.get("encoding").text("").lower() or "none"
    optional = visit.content.get("optional").flag()
    return visit.leaf(kind, visit.dtype(dtype), visit.shape(), encoding=encoding, optional=optional)


def _audio(visit: _Visit) -> Feature:
    if visit.content.get("lazyDecode").flag():
        return visit.leaf("sound_file", "bytes")
    return _tensor(visit, "audio", "int64")


# A row per kind: its key in today's form, its reader, and its classes, which early forms go by.
_KINDS: tuple[tuple[str, Callable[[_Visit], Feature | Features], str], ...] = (
    ("featuresDict", _dict, "FeaturesDict"),
    ("sequence", _sequence, "Sequence Dataset"),
    ("translation", _translation, "Translation TranslationVariableLanguages"),
    ("text", _text, "Text"),
    ("classLabel", _label, "ClassLabel"),
    ("boundingBox", _box, "BBoxFeature"),
    ("image", _image, "Image LabeledImage"),
    ("video", _video, "Video"),
    ("tensor", _tensor, "Tensor Scalar"),
    ("audio", _audio, "Audio"),
)
_READERS = {key: reader for key, reader, _ in _KINDS}
_KEYS_BY_CLASS = {name: key for key, _, names in _KINDS for name in names.split()}
