"""Opening a folder that TensorFlow Datasets has prepared, RLDS datasets included."""

from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from tfrtool.conventions.tfds_content import class_names_in, features_in
from tfrtool.conventions.tfds_folder import Folder, open_folder
from tfrtool.dataset.arguments import seeding_argument
from tfrtool.dataset.dataset import Dataset
from tfrtool.dataset.steps.files import Records
from tfrtool.dataset.steps.tfds_parse import ParseFeatures
from tfrtool.dataset.steps.tfds_shards import CYCLE_LENGTH, Shards
from tfrtool.dataset.structure import leaves
from tfrtool.errors import UsageError, warn
from tfrtool.parsing.tfds import FeatureParser
from tfrtool.schema.tfds_features import Feature, Features
from tfrtool.selection.names import Names, matches_pattern, parse_names
from tfrtool.storage import PathArg, StorageOptions, takes_options
from tfrtool.text import listed, suggestion


@dataclass(frozen=True)
class DatasetInfo:
    name: str
    version: str
    splits: dict[str, int]  # each one's number of records
    features: Features
    classes: dict[str, list[str]]  # each label's names, from 0 up


@takes_options
def dataset_info(folder: PathArg, *, storage_options: StorageOptions | None = None) -> DatasetInfo:
    """What a prepared TFDS folder says of itself. No shard is opened.

    The result has `name`, `version`, `splits` (name to count), `features`, which are nested as
    the elements of `load` are, and `classes` (feature to names).
    """
    path, info = open_folder(folder)
    features = features_in(path)
    splits = {name: sum(each.length for each in shards) for name, shards in info.splits.items()}
    return DatasetInfo(info.name, info.version, splits, features, class_names_in(path, features))


@takes_options
def load(
    folder: PathArg,
    split: str | None = None,
    *,
    as_supervised: bool = False,
    shuffle_files: bool = False,
    seed: int | None = None,
    keep: Names = None,
    decode: bool = True,
    storage_options: StorageOptions | None = None,
) -> Dataset:
    """A prepared TFDS folder as a Dataset of nested dicts, with TFDS's values and order.

    `folder` is a version's, or one above it. `split` is as in TFDS, such as `"train[:95%]"`, and
    defaults to `train` or the only split. `keep` names the features to parse, as in
    `["steps/action"]`. `decode=False` leaves pictures as bytes, for `Dataset.decode`.
    `shuffle_files` reads the shards in a new order on each pass, which follows from `seed`.
    """
    if decode not in (True, False):
        hint = "For decoders or transforms of your own, pass decode=False and call Dataset.decode."
        raise UsageError(f"decode must be True or False, not {type(decode).__name__}", hint=hint)
    found = open_folder(folder)
    if shuffle_files and found.info.keeps_order:
        raise UsageError(
            f"{found.path} is an ordered dataset, whose files must not be shuffled",
            hint="Leave out shuffle_files.",
        )
    records = Records(found.inputs(split))
    features = _kept(features_in(found.path), parse_names("keep", keep, "['steps/action']"))
    keys = None
    if as_supervised:
        keys = _supervised_keys(found, features)
        features = features.only(lambda feature: feature.path[0] in leaves(keys))
    if custom := [f"{each.name!r} ({each.class_name})" for each in features.custom()]:
        warn(f"a feature of a custom class comes as it is stored: {listed(custom, 5)}.")
    shuffling = seeding_argument(seed) if shuffle_files else None
    shards = Shards(records, 1 if found.info.keeps_order else CYCLE_LENGTH, shuffling)
    return Dataset(ParseFeatures(shards, FeatureParser(features, bool(decode)), keys))


def _kept(features: Features, patterns: tuple[str, ...]) -> Features:
    """A pattern keeps the features that it matches, and all within the groups that it matches."""

    def matches(feature: Feature, pattern: str) -> bool:
        names = accumulate(feature.path, lambda group, key: f"{group}/{key}")
        return any(matches_pattern(name, pattern) for name in names)

    by_name = dict(features.leaves())
    for pattern in patterns:
        if not any(matches(feature, pattern) for feature in by_name.values()):
            hint = f"{suggestion(pattern, by_name)}The dataset has {listed(by_name, 30)}."
            raise UsageError(f"keep names {pattern!r}, which is no feature", hint=hint)
    return features.only(lambda each: not patterns or any(matches(each, p) for p in patterns))


def _supervised_keys(folder: Folder, features: Features) -> Any:
    if (keys := folder.info.supervised_keys) is None:
        hint = "Leave out as_supervised, and make the pairs with map."
        raise UsageError(f"{folder.path} has no supervisedKeys in dataset_info.json", hint=hint)
    if absent := [key for key in leaves(keys) if key not in features]:
        raise UsageError(
            f"supervisedKeys in dataset_info.json names {absent[0]!r}, which is not among the "
            f"features to read: {listed(features, 20)}",
            hint="Check keep, or leave out as_supervised.",
        )
    return keys
