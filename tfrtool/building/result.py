"""What `create` reports."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tfrtool.sources.images.listing import Skipped


class CreatedFile(NamedTuple):
    path: str
    split: str | None
    records: int
    bytes: int | None  # on disk, or expected in a dry run; None for a stream


@dataclass
class Created:
    """The files that were written or, in a dry run, would be."""

    files: list[CreatedFile]
    dry_run: bool = False
    features: list[str] = field(default_factory=list)
    classes: dict[int, str] = field(default_factory=dict)
    classes_file: str | None = None
    conversions: dict[str, int] = field(default_factory=dict)  # how many images had each
    skipped: list[Skipped] = field(default_factory=list)
    resumed_shards: int = 0

    @property
    def records(self) -> int:
        return sum(file.records for file in self.files)

    def to_dict(self) -> dict[str, Any]:
        return {
            "records": self.records,
            "files": [file._asdict() for file in self.files],
            "features": self.features,
            "classes": [{"id": number, "name": name} for number, name in self.classes.items()],
            "classes_file": self.classes_file,
            "conversions": self.conversions,
            "skipped": [each._asdict() for each in self.skipped],
            "resumed_shards": self.resumed_shards,
            "dry_run": self.dry_run,
        }
