"""Keeping every intact record of a damaged file."""

from contextlib import closing
from dataclasses import dataclass
from typing import Any

from tfrtool.conventions.tfds_folder import resolve_split
from tfrtool.errors import DataLossError, Place, UsageError
from tfrtool.parallel import Progress
from tfrtool.records.inputs import Files
from tfrtool.records.losses import Loss, LossKind, lost_bytes
from tfrtool.records.reader import FileReader
from tfrtool.records.sniff import SNAPPY_NAMES
from tfrtool.records.writer import WrittenFile, command_writer
from tfrtool.storage import PathArg, StorageOptions, takes_options
from tfrtool.text import counted, listed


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


@takes_options
def repair(
    file: Files,
    output: PathArg,
    *,
    keep_doubtful: bool = False,
    compression: str | None = None,
    force: bool = False,
    from_split: str | None = None,
    max_record_size: int | str | None = None,
    progress: Progress | None = None,
    storage_options: StorageOptions | None = None,
) -> Repaired:
    """Copy each record of `file` whose checksums hold to `output`, and say what was lost.

    Intact frames that may not be records, such as those inside a damaged record's payload, are
    left out and counted, unless `keep_doubtful` is set. `file` is never changed. If all of it is
    lost, DataLossError is raised and nothing is written.
    """
    inputs = resolve_split(
        file,
        from_split,
        several_sets=True,
        allow_gaps=True,
        on_damage="skip",
        max_record_size=max_record_size,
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
            # Snappy leaves some frames as they are, but unpacking the file gives all of them.
            if reader.losses and reader.losses[0].file_type in SNAPPY_NAMES:
                raise _nothing_kept(reader.losses)
            writer.write_many(block.payloads())
        if reader.losses and not reader.records:
            raise _nothing_kept(reader.losses)
    return Repaired(inputs.paths[0], reader.records, reader.losses, writer.files)


def _nothing_kept(losses: list[Loss]) -> DataLossError:
    first = losses[0]
    if first.kind is LossKind.FOREIGN:
        return DataLossError(first.reason, Place(first.path), hint=first.hint)
    hint = "Check that this is a TFRecord file, or copy it again."
    if doubtful := sum(loss.doubtful for loss in losses):
        hint = f"--keep-doubtful keeps {counted(doubtful, 'frame')} that may not be records."
    reason = f"no record could be saved, so nothing was written ({first.reason})"
    return DataLossError(reason, Place(first.path), hint=hint)
