"""What `index` wrote, and how its files take their names."""

from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from tfrtool.records.output import Output
from tfrtool.records.scan import InputFile


@dataclass(frozen=True)
class Indexed:
    format: str
    files: list[InputFile]
    sidecars: list[str]

    @property
    def records(self) -> int:
        return sum(file.records for file in self.files)

    def to_dict(self) -> dict[str, Any]:
        return {
            "format": self.format,
            "records": self.records,
            "files": [file._asdict() for file in self.files],
            "sidecars": self.sidecars,
        }


def write_together(contents: Mapping[str, bytes], force: bool, inputs: Iterable[str]) -> list[str]:
    """Write small files, none of which appears before all are complete."""
    with ExitStack() as stack:
        outputs = [
            stack.enter_context(Output(path, force=force, inputs=inputs, sharded=False))
            for path in contents
        ]
        for output, data in zip(outputs, contents.values(), strict=True):
            with output.open() as stream:
                stream.write(data)
        return [path for output in outputs for path in output.commit()]
