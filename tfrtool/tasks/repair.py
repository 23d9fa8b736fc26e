"""Keeping every intact record of a damaged file."""

from contextlib import closing
from dataclasses import dataclass
from typing import Any

from tfrtool.errors import DataLossError, Place, UsageError
from tfrtool.parallel import Progress
from tfrtool.records.inputs import Files, resolve_inputs
from tfrtool.records.losses import Loss, LossKind, lost_bytes
from tfrtool.records.reader import FileReader
from tfrtool.records.writer import WrittenFile, command_writer
from tfrtool.storage import PathArg
from tfrtool.text import listed


@dataclass(frozen=True)
class Repaired:
    path: str
    records: int  # kept
    lost: list[Loss]
    files: list[WrittenFile]

    @property
    def lost_bytes(self) -> int | None:
        return lost_bytes(self.lost)

    @property
    def doubtful(self) -> int:
        return sum(loss.doubtful for loss in self.lost)

    def to_dict(self) -> dict[str, Any]:
        return {
            "path": self.path,
            "records": self.records,
            "lost_bytes": self.lost_bytes,
            "lost": [loss.to_dict() for loss in self.lost],
            "files": [file._asdict() for file in self.files],
        }


def repair(
    file: Files,
    output: PathArg,
    *,
    keep_doubtful: bool = False,
    compression: str | None = None,
    force: bool = False,
    max_record_size: int | str | None = None,
    progress: Progress | None = None,
) -> Repaired:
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
        command_writer(output, compression, force=force, inputs=inputs) as writer,
        closing(reader.blocks()) as blocks,
    ):
        for block in blocks:
            writer.write_many(block.payloads())
        if not reader.records and reader.losses and reader.losses[0].kind is LossKind.FOREIGN:
            loss = reader.losses[0]
            raise DataLossError(loss.reason, Place(loss.path), hint=loss.hint)
    return Repaired(inputs.paths[0], reader.records, reader.losses, writer.files)
