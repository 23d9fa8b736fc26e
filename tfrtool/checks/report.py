"""What validation found."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from tfrtool.checks.junit import Case, junit_xml
from tfrtool.errors import Place
from tfrtool.messages.choice import UNKNOWN_FIELDS_HINT
from tfrtool.records import commits
from tfrtool.records.scan import InputFile
from tfrtool.text import counted

ERROR, WARNING = "error", "warning"


class Check(NamedTuple):
    title: str
    hint: str = ""
    unit: str = "record"
    severity: str = ERROR


_REFETCH = "Copy or download the file again, or keep its intact records with `tfrtool repair`."

# By kind, in the order of a report.
CHECKS = {
    "missing_shard": Check("missing shard", "Restore the set, or write it again.", "shard"),
    "unfinished_write": Check("unfinished write", commits.ADVICE, "file"),
    "not_tfrecord": Check("not a TFRecord file", unit="file"),
    "damage": Check("damaged data", _REFETCH, "place"),
    "truncated": Check("cut short", _REFETCH, "file"),
    "record_size": Check("record over the size limit", "If it is right, raise --max-record-size."),
    "manifest": Check("differs from the manifest", unit="file"),
    "tfds_info": Check("differs from dataset_info.json", unit="file"),
    "record_count": Check("wrong number of records", unit=""),
    "not_example": Check("not an Example"),
    "not_message": Check("not the stated message", "Check --proto and --message."),
    "mixed_kinds": Check("stored as different kinds"),
    "class_names": Check(
        "label with two names",
        "Build the sets from one list of classes, or renumber one with `tfrtool repack --relabel`.",
        "label",
    ),
    "pixel_size": Check("raw pixels of the wrong size"),
    "box_lists": Check("box lists of different lengths"),
    "box_range": Check("box outside 0..1", "Corners are fractions of the width and height."),
    "box_order": Check("box whose min is not below its max"),
    "missing": Check("missing"),
    "presence": Check("in too few records", unit=""),
    "kind": Check("wrong kind"),
    "shape": Check("wrong shape or length"),
    "decode": Check("cannot be decoded"),
    "range": Check("out of range"),
    "value": Check("value not allowed"),
    "duplicate": Check("not unique"),
    "broken_image": Check("broken image"),
    "image_format": Check("image of another format than stated"),
    "image_size": Check("image of another size than stated"),
    "mask_size": Check("mask of another size than its picture"),
    "unexpected": Check("not in the schema", severity=WARNING),
    "unknown_field": Check("unknown fields", UNKNOWN_FIELDS_HINT, severity=WARNING),
    "not_finite": Check("NaN or infinity", severity=WARNING),
    "empty_image": Check("empty image", severity=WARNING),
    "mixed_payloads": Check("Examples among other payloads", severity=WARNING),
    "unchecked_folder": Check("subfolder not checked", "Name it too.", "folder", WARNING),
    "tfds_info_unread": Check("dataset_info.json not checked", unit="", severity=WARNING),
    "empty": Check("no records", unit="", severity=WARNING),
}


class Occurrence(NamedTuple):
    message: str
    place: Place = Place()
    filename: str | None = None  # as the record stores it

    def to_dict(self) -> dict[str, Any]:
        path, record, offset, record_in_file, _ = self.place
        where = {"path": path, "record": record, "record_in_file": record_in_file, "offset": offset}
        return {**where, "filename": self.filename, "message": self.message}

    def __str__(self) -> str:
        where = f"{self.place} ({self.filename})" if self.filename else str(self.place)
        return f"{where}: {self.message}" if where else self.message


@dataclass(frozen=True)
class Problem:
    """All the findings of one kind for one feature, with the first few places."""

    kind: str
    feature: str | None
    count: int
    places: list[Occurrence]

    @property
    def severity(self) -> str:
        return CHECKS[self.kind].severity

    @property
    def hint(self) -> str:
        return CHECKS[self.kind].hint

    def heading(self) -> str:
        check = CHECKS[self.kind]
        feature = "" if self.feature is None else f"feature {self.feature!r}: "
        count = f" ({counted(self.count, check.unit)})" if check.unit else ""
        return feature + check.title + count

    def details(self) -> list[str]:
        if self.kind == "unexpected":  # every place has the same message
            return [f"first in {self.places[0].place}"]
        rest = self.count - len(self.places)
        more = [f"and {rest:,} more"] if rest else []
        return [*map(str, self.places), *more, *filter(None, [self.hint])]

    def to_dict(self) -> dict[str, Any]:
        return {
            "kind": self.kind,
            "severity": self.severity,
            "feature": self.feature,
            "count": self.count,
            "places": [each.to_dict() for each in self.places],
        }


@dataclass(frozen=True)
class Validation:
    """`ok` is false when there is an error or, with `strict`, a warning."""

    files: list[InputFile]
    problems: list[Problem]
    not_applied: list[str]
    strict: bool

    @property
    def records(self) -> int:
        return sum(file.records for file in self.files)

    @property
    def errors(self) -> int:
        return sum(problem.count for problem in self.problems if problem.severity == ERROR)

    @property
    def warnings(self) -> int:
        return sum(problem.count for problem in self.problems if problem.severity == WARNING)

    @property
    def ok(self) -> bool:
        return not any(map(self._fails, self.problems))

    def __bool__(self) -> bool:
        return self.ok  # otherwise `assert validate(...)` would always pass

    def _fails(self, problem: Problem) -> bool:
        return self.strict or problem.severity == ERROR

    def summary(self) -> str:
        found = [(self.errors, "error"), (self.warnings, "warning")]
        counts = " and ".join(counted(*each) for each in found if each[0]) or "no problems"
        checked = f"{counted(self.records, 'record')} in {counted(len(self.files), 'file')}"
        return f"{'OK' if self.ok else 'FAILED'}: {counts}; checked {checked}."

    def to_dict(self) -> dict[str, Any]:
        return {
            "ok": self.ok,
            "records": self.records,
            "errors": self.errors,
            "warnings": self.warnings,
            "files": [file._asdict() for file in self.files],
            "problems": [problem.to_dict() for problem in self.problems],
            "not_applied": self.not_applied,
        }

    def to_junit(self) -> bytes:
        """JUnit XML, with one test case for the dataset and one per problem."""
        cases = [Case("dataset", self.summary(), self.not_applied, not self.ok)]
        for problem in self.problems:
            name = problem.kind if problem.feature is None else f"{problem.kind}: {problem.feature}"
            cases.append(Case(name, problem.heading(), problem.details(), self._fails(problem)))
        return junit_xml(cases)
