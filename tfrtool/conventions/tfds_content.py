"""What a TFDS folder says of its records: features, class names and pictures."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace

from tfrtool import storage
from tfrtool.conventions.image_feature import ImageFeature
from tfrtool.conventions.pictures import ranked
from tfrtool.conventions.roles import FeatureRoles, find_label
from tfrtool.conventions.tfds_info import INFO_NAME, read_document
from tfrtool.errors import DataError, MissingFileError, StorageError, warn
from tfrtool.parsing.tfds import check_feature
from tfrtool.records.inputs import Inputs
from tfrtool.records.spans import span_of
from tfrtool.schema.tfds_features import Feature, Features, read_features, stored_keys

FEATURES_NAME = "features.json"

_TFDS_SHARD = re.compile(r"\.tfrecord-[0-9]+-of-[0-9]+$")
_MOST_NUMBERED_CLASSES = 1_000_000


def features_in(folder: str) -> Features:
    if not storage.probe(path := storage.join(folder, FEATURES_NAME)):
        hint = "Without it, read the shards with TFRecordDataset and a schema."
        raise MissingFileError(f"{path}: no such file", hint=hint)
    with read_document(path) as root:
        if not (isinstance(features := read_features(root.value), Features) and features):
            raise DataError("featuresDict is missing, or has no features")
        for _, feature in features.leaves():
            check_feature(feature)
    return features


def class_names_in(folder: str, features: Features) -> dict[str, list[str]]:
    """Each label's names, from 0 up. As in TFDS, classes with no names go by their numbers."""
    classes = {}
    for name, feature in features.leaves():
        if (count := feature.class_count) is not None:
            stem = "-".join(re.sub(r"[/\\\0]", ".", key) for key in feature.path)
            if storage.probe(path := storage.join(folder, f"{stem}.labels.txt")):
                lines = storage.read_bytes(path).decode("utf-8-sig", "backslashreplace").split("\n")
                classes[name] = [line.strip() for line in lines if line.strip()]
            elif 0 < count <= _MOST_NUMBERED_CLASSES:
                classes[name] = list(map(str, range(count)))
    return classes


@dataclass(frozen=True)
class Declared:
    """A folder's features and class names, which `inspect` and `preview` prefer to guesses."""

    features: list[Feature]
    classes: dict[str, list[str]]

    @classmethod
    def beside(cls, inputs: Inputs) -> "Declared | None":
        """None unless the inputs are a folder, or shards named as TFDS does, with features.json."""
        first, folders = inputs.paths[0], {storage.split(path)[0] for path in inputs.paths}
        is_likely = inputs.folders or span_of(first) or _TFDS_SHARD.search(first)
        if not is_likely or len(folders) > 1:
            return None
        folder = storage.split(first)[0]
        try:
            features = features_in(folder)
            classes = class_names_in(folder, features)
        except MissingFileError:
            return None
        except (DataError, StorageError) as error:
            if storage.probe(storage.join(folder, INFO_NAME)):  # or it is some other tool's file
                warn(f"{error} Until then, pictures and labels are guessed.")
            return None
        return cls([leaf for _, leaf in features.leaves()], classes)

    def applied_to(self, roles: FeatureRoles, names: Collection[str]) -> FeatureRoles:
        """`roles` were guessed from records that have the features `names`."""
        present = {key: each for each in self.features if (key := _values_key(each)) in names}
        # A picture may be kept in a Tensor, but never in a label, a box or a list of samples.
        images = {
            each.name: each
            for each in roles.images
            if not each.guessed or each.name not in present or len(present[each.name].shape) != 1
        }
        for key, feature in present.items():
            if feature.is_picture:
                dtype = "float32" if feature.dtype == "float32" else None
                images[key] = ImageFeature(key, "encoded", dtype=dtype)
        labels = {key: each for key, each in present.items() if each.kind == "label"}
        label = roles.label
        if label not in labels:
            # The labels of boxes have a role already.
            own = [key for key, each in labels.items() if not (each.lengths and roles.boxes)]
            label = find_label(own) or min(
                own, key=lambda key: len(labels[key].lengths), default=label
            )
        classes = {key: self.classes.get(each.name, []) for key, each in labels.items()}
        unsigned = frozenset(_values_key(each) for each in self.features if each.dtype == "uint64")
        pictures = tuple(ranked(images.values()))
        return replace(roles, images=pictures, label=label, classes=classes, unsigned=unsigned)


def _values_key(feature: Feature) -> str:
    return stored_keys(feature.name, len(feature.lengths) + (feature.kind == "video"))[-1]
