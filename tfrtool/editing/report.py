"""What became of the records, and the warnings that can be given only once all are read."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from tfrtool.editing.relabel import Relabelling
from tfrtool.errors import warn
from tfrtool.records.losses import Loss
from tfrtool.stats.class_names import ClassNames
from tfrtool.text import counted, listed


@dataclass
class EditReport:
    """What became of the records of some files."""

    read: int = 0
    edited: int = 0
    dropped: Counter[str] = field(default_factory=Counter)
    seen_names: set[str] = field(default_factory=set)  # to check the names that flags mention
    # For each relabelled feature, how often each pair of its mapping matched.
    matches: dict[str, Counter[int]] = field(default_factory=lambda: defaultdict(Counter))
    lost: list[Loss] = field(default_factory=list)
    class_names: ClassNames = field(default_factory=ClassNames)  # of the records as written
    stale_names: dict[str, str] = field(default_factory=dict)  # dropped, by relabelled feature
    pictures: int = 0  # the records in which the picture flags found one
    picture_notes: Counter[str] = field(default_factory=Counter)  # records, by warning

    def merge(self, other: "EditReport") -> None:
        self.class_names.merge(other.class_names, self.read)
        self.stale_names |= other.stale_names
        self.pictures += other.pictures
        self.picture_notes += other.picture_notes
        self.read += other.read
        self.edited += other.edited
        self.dropped += other.dropped
        self.seen_names |= other.seen_names
        self.lost += other.lost
        for feature, matches in other.matches.items():
            self.matches[feature] += matches


def warn_of_edits(report: EditReport, relabellings: Sequence[Relabelling]) -> None:
    _warn_of_unused_pairs(report, relabellings)
    _warn_of_class_names(report)
    for note, count in sorted(report.picture_notes.items()):
        warn(f"in {counted(count, 'record')}, {note}")


def _warn_of_unused_pairs(report: EditReport, relabellings: Sequence[Relabelling]) -> None:
    for each in relabellings:
        used = {each.pairs[number].old for number in report.matches[each.feature]}
        if unused := dict.fromkeys(pair.old for pair in each.pairs if pair.old not in used):
            warn(f"--relabel: no record's {each.feature!r} is {listed(map(repr, unused), 5)}")


def _warn_of_class_names(report: EditReport) -> None:
    for label, text in report.stale_names.items():
        warn(
            f"--relabel: dropped {text!r}, which named the old values of {label!r}. "
            f"--relabel {text}=FILE maps it too, and --rename {text}={text} keeps it as it is."
        )
    if conflicts := report.class_names.conflicts():
        (feature, value), first, second = conflicts[0]
        warn(
            f"the output has {counted(len(conflicts), 'label')} with two names: "
            f"{feature!r} {value} is {first.quoted} in {first.place.path}, "
            f"but {second.quoted} in {second.place.path}. "
            "Build the sets from one list of classes. Or first renumber one of them by itself, "
            "with --relabel FILE and a --rename NAME=NAME that keeps its names."
        )
