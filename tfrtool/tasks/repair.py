"""Keeping every intact record of a damaged file."""

from contextlib import closing
from dataclasses import dataclass
from typing import Any

from tfrtool.errors import DataLossError, Place, UsageError
from tfrtool.parallel import Progress
from tfrtool.records.inputs import Files, resolve_inputs
from tfrtool.records.losses import Loss
from tfrtool.records.reader import FOREIGN, FileReader
from tfrtool.records.storage import PathArg
from tfrtool.records.writer import RecordWriter, WrittenFile
from tfrtool.text import listed


@dataclass(frozen=True)
class Repair:
    path: str
    records: int  # kept
    lost: list[Loss]
    files: list[WrittenFile]

    @property
    def lost_bytes(self) -> int | None:
        """None where a compressed stream broke, since what it held is unknown."""
        sizes = [loss.end - loss.start for loss in self.lost if loss.end is not None]
        return sum(sizes) if len(sizes) == len(self.lost) else None

    @property
    def doubtful(self) -> int:
        return sum(loss.doubtful for loss in self.lost)

    def to_dict(self) -> dict[str, Any]:
        keys = ("start", "end", "reason", "records_before", "doubtful")
        return {
            "path": self.path,
            "records": self.records,
            "lost_bytes": self.lost_bytes,
            "lost": [{key: getattr(loss, key) for key in keys} for loss in self.lost],
            "files": [file._asdict() for file in self.files],
        }


def repair(
    file: Files,
    output: PathArg,
    *,
    keep_doubtful: bool = False,
    compression: str | None = None,
    force: bool = False,
    max_record_size: int | None = None,
    progress: Progress | None = None,
) -> Repair:
    """Copy each record of `file` whose checksums hold to `output`, and say what was lost.

    Intact frames that may not be records, such as those inside a damaged record's payload, are
    left out and counted, unless `keep_doubtful` is set. `file` is never changed.
    """
    inputs = resolve_inputs(
        file, several_sets=True, allow_gaps=True, on_damage="skip", max_record_size=max_record_size
    )
    if len(inputs.paths) != 1:
        raise UsageError(
            f"repair takes one file, not {listed(inputs.paths, 3) or 'none'}",
            hint="`tfrtool validate` shows which are damaged.",
        )
    if progress:
        progress(0, inputs.total_size())
    reader = FileReader(inputs.paths[0], inputs, progress=progress)
    reader.warns, reader.keeps_doubtful = False, keep_doubtful
    with (
        RecordWriter(output, compression, force=force, _inputs=inputs.paths) as writer,
        closing(reader.blocks()) as blocks,
    ):
        for block in blocks:
            writer.write_many(block.payloads())
        if not reader.records and reader.losses and reader.losses[0].reason.startswith(FOREIGN):
            loss = reader.losses[0]
            raise DataLossError(loss.reason, Place(loss.path), hint=loss.hint)
    return Repair(inputs.paths[0], reader.records, reader.losses, writer.files)
