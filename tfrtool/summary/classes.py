"""How many records, or boxes, each class has."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from tfrtool.kernel.types import Kind
from tfrtool.stats.strings import json_value
from tfrtool.summary.record_stats import RecordStats


class ClassCount(NamedTuple):
    label: float | bytes
    name: str | None
    total: int

    @property
    def title(self) -> str:
        return class_title(self.label, self.name)


def class_title(label: object, name: str | None) -> str:
    """`3 cat`, or `3` where the class has no name."""
    text = label.decode(errors="backslashreplace") if isinstance(label, bytes) else str(label)
    return f"{text} {name}" if name and name != text else text or '""'


@dataclass(frozen=True)
class Classes:
    feature: str
    counts: list[ClassCount]  # in the order of their labels

    @property
    def total(self) -> int:
        return sum(each.total for each in self.counts)

    def by_size(self) -> list[ClassCount]:
        return sorted(self.counts, key=lambda each: -each.total)

    def to_dict(self) -> dict[str, Any]:
        counts = [
            {"label": json_value(label), "name": name, "count": total}
            for label, name, total in self.counts
        ]
        return {"feature": self.feature, "counts": counts}


def classes_of(found: RecordStats) -> Classes | None:
    """Count the classes. None if there is no label, or it has too many values to be a class."""
    if (name := found.label) is None or name not in found.census.features:
        return None
    kind = found.census.features[name].kind
    stats = found.features.get((name, kind))
    if kind == Kind.FLOAT or not stats or not stats.distinct:
        return None
    names = {key: text.decode(errors="backslashreplace") for key, text in found.class_names.items()}
    counts = [
        ClassCount(label, names.get(label) or found.roles.class_name(name, label), count)
        for label, count in stats.commonest()
    ]
    return Classes(name, sorted(counts))
