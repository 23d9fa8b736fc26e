"""The summary of a dataset, as people and programs get it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from tfrtool.conventions.describe import RecordDescription
from tfrtool.conventions.image_feature import ImageFeature
from tfrtool.conventions.roles import FeatureRoles
from tfrtool.example.arrays import Dimension
from tfrtool.kernel.types import Kind
from tfrtool.records.scan import InputFile
from tfrtool.stats.census import Census, FeatureCensus
from tfrtool.stats.channels import ChannelStats
from tfrtool.stats.numbers import NumberStats
from tfrtool.stats.strings import size_dict
from tfrtool.summary.classes import Classes
from tfrtool.summary.masks import MaskStats
from tfrtool.summary.record_stats import ValueStats
from tfrtool.summary.remarks import Remark


@dataclass(frozen=True)
class FeatureSummary:
    census: FeatureCensus
    values: ValueStats | None  # of its commonest kind
    image: ImageFeature | None = None
    # Of raw pictures. A size that varies between records is the name of the feature that holds it.
    shape: tuple[Dimension, ...] = ()
    is_label: bool = False
    type: str | None = None  # of a message's field, such as `double`, or TFDS's `uint64`

    def to_dict(self) -> dict[str, Any]:
        census, steps = self.census, self.census.steps
        image = self.image and {
            "storage": self.image.storage,
            "shape": list(self.shape) or None,
            "guessed": self.image.guessed,
        }
        return {
            "kind": census.kind.label,
            **({"type": self.type} if self.type else {}),
            "present": census.present,
            **({} if steps.low is None else {"min_steps": steps.low, "max_steps": steps.high}),
            "min_len": census.lengths.low or 0,
            "max_len": census.lengths.high or 0,
            "kindless": census.kinds[Kind.NONE],
            "kinds": {kind.label: census.kinds[kind] for kind in census.stored_kinds},
            "values": self.values and self.values.to_dict(),
            "image": image,
        }


@dataclass(frozen=True)
class Summary:
    """What `summarize` found. With several sets, it is their total, and `sets` has each."""

    name: str
    files: list[InputFile]
    complete: bool  # false when `limit` left records unread
    census: Census = field(repr=False)
    record_sizes: NumberStats = field(repr=False)
    features: dict[str, FeatureSummary] = field(repr=False)  # a SequenceExample's context too
    feature_lists: dict[str, FeatureSummary] = field(repr=False)
    layout: FeatureRoles = field(repr=False)
    classes: Classes | None
    pixels: ChannelStats | None
    remarks: list[Remark]
    head: list[RecordDescription] = field(repr=False)
    sets: Sequence["Summary"] = ()
    message: str | None = None  # the full name of the records' type, if one was given
    head_numbers: Sequence[int] = ()  # of the records in `head`, among all those of the input
    selected: bool = False  # whether `range` or `where` chose the records
    masks: MaskStats | None = None  # of the feature `layout.mask`

    @property
    def records(self) -> int:
        return self.census.records

    @property
    def payload(self) -> str:
        return "message" if self.message else self.census.payload

    @property
    def bytes(self) -> int:
        return sum(each.bytes for each in self.files)

    def to_dict(self) -> dict[str, Any]:
        tables = {"features": self.features}
        if self.payload == "sequence_example":
            tables = {"context": self.features, "feature_lists": self.feature_lists}
        image = self.layout.image
        return {
            "name": self.name,
            "records": self.records,
            "complete": self.complete,
            "payload": self.payload,
            **({"message": self.message} if self.message else {}),
            "other_records": self.census.other_records,
            "bytes": self.bytes,
            "record_sizes": size_dict(self.record_sizes),
            "files": [each._asdict() for each in self.files],
            **{
                key: {name: each.to_dict() for name, each in table.items()}
                for key, table in tables.items()
            },
            "classes": self.classes and self.classes.to_dict(),
            "pixels": self.pixels and image and {"feature": image.name, **self.pixels.to_dict()},
            "masks": self.masks and {"feature": self.layout.mask, **self.masks.to_dict()},
            "remarks": [each._asdict() for each in self.remarks],
            "head": self.head,
            **({"head_numbers": list(self.head_numbers)} if self.selected else {}),
            "sets": [each.to_dict() for each in self.sets],
        }


def all_features(summary: Summary) -> list[tuple[str, FeatureSummary]]:
    """The features and then the feature lists. A name may occur in both."""
    return [*summary.features.items(), *summary.feature_lists.items()]
