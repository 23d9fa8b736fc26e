"""Checking one file: read it to its end, past any damage, and apply the checks."""

import hashlib
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tfrtool import storage
from tfrtool.checks import content
from tfrtool.checks.boxes import check_boxes
from tfrtool.checks.findings import CheckedBlock, Findings
from tfrtool.checks.images import check_images
from tfrtool.checks.rules import FieldRule, check_unexpected, rules_of
from tfrtool.checks.unique import fingerprints
from tfrtool.errors import DataLossError, Place
from tfrtool.example.arrays import Array
from tfrtool.records.losses import LossKind
from tfrtool.records.reader import FileReader
from tfrtool.records.stream import CHUNK_SIZE
from tfrtool.schema.schema import Schema
from tfrtool.stats.class_names import ClassNames, class_name_features
from tfrtool.text import counted

if TYPE_CHECKING:
    from tfrtool.messages.message_type import MessageType


class FileFindings(NamedTuple):
    of_framing: Findings
    of_content: Findings
    numbered: int  # intact records, plus damaged stretches that are known to be one record
    fingerprints: dict[str, Array]
    sha256: str
    class_names: ClassNames


@dataclass(frozen=True)
class FileChecks:
    """What to check in each file."""

    schema: Schema | None
    images: bool
    max_pixels: int | None
    image_jobs: int | None
    max_places: int
    digests: bool
    message: "MessageType | None" = None  # None for Examples

    def check_file(self, reader: FileReader) -> FileFindings:
        framing, found = Findings(self.max_places), Findings(self.max_places)
        rules = rules_of(self.schema) if self.schema else []
        unique = {rule: [np.zeros((0, 4), np.int64)] for rule in rules if rule.field.unique}
        digest, lost, names = hashlib.sha256(), 0, ClassNames()
        reader.warns = False  # its losses become findings
        reader.stream.observer = digest.update if self.digests else None
        try:
            for stored in reader.blocks():
                lost = _report_losses(reader, framing, lost)
                number = stored.first + lost
                numbered = replace(stored, first=number, first_in_file=number)
                if self.message:
                    from tfrtool.checks.messages import check_messages

                    check_messages(numbered, found, self.message)
                    continue
                block = CheckedBlock(numbered, found)
                self._check_block(block, rules)
                names.add(block.columns, class_name_features(block.columns), block.stored.place)
                for rule, parts in unique.items():
                    parts.append(fingerprints(block, rule))
        except DataLossError as error:  # an oversized record; other damage is skipped
            framing.add_one("record_size", f"{error.reason}; the rest was not read", error.place)
        lost = _report_losses(reader, framing, lost)
        if self.digests and framing.counts and storage.size_of(reader.path):
            digest = hashlib.sha256()  # start again, since recovery reads out of order
            for chunk in storage.read_chunks(reader.path, CHUNK_SIZE):
                digest.update(chunk)
        joined = {rule.name: np.concatenate(parts) for rule, parts in unique.items()}
        return FileFindings(
            framing, found, reader.records + lost, joined, digest.hexdigest(), names
        )

    def _check_block(self, block: CheckedBlock, rules: list[FieldRule]) -> None:
        fields = self.schema.features if self.schema else {}
        lists = self.schema.feature_lists if self.schema else {}
        content.check_payloads(block)
        for name, column in block.columns.features.items():
            if name not in fields:
                content.check_kinds(block, name, column, is_list=False)
            if name not in fields or not fields[name].decode:
                content.check_pixels(block, name, column)
            content.check_finite(block, name, column)
        for name, column in block.columns.feature_lists.items():
            if name not in lists:
                content.check_kinds(block, name, column, is_list=True)
            content.check_finite(block, name, column)
        check_boxes(block)
        for rule in rules:
            rule.check(block)
        if self.schema:
            check_unexpected(block, self.schema)
        if self.images:
            check_images(block, self.max_pixels, self.image_jobs)


def _report_losses(reader: FileReader, findings: Findings, lost: int) -> int:
    """Turn the reader's losses into findings, and return the new total of lost records."""
    for loss in reader.losses:
        number = loss.records_before + lost
        place, message = Place(loss.path, number, loss.start, number), loss.reason
        if loss.kind is LossKind.FOREIGN:
            message = f"this is {loss.file_type}. {loss.hint}"
            findings.add_one("not_tfrecord", message, Place(loss.path))
        elif loss.kind is LossKind.TRUNCATED:
            findings.add_one("truncated", message, place)
        else:
            if loss.end is not None and not loss.is_one_record:
                message += f" ({counted(loss.end - loss.start, 'byte')} unreadable)"
            findings.add_one("damage", message, place)
        lost += loss.is_one_record
    reader.losses.clear()
    return lost
