"""The table of formats that `index` writes, and what each writer takes and returns."""

from concurrent.futures import Executor
from dataclasses import dataclass
from importlib import import_module
from typing import Any, NamedTuple

from tfrtool.parallel import Progress
from tfrtool.records.inputs import Inputs
from tfrtool.records.scan import InputFile
from tfrtool.schema.schema import SchemaArg

# Each module has `write(inputs, options) -> Indexed`, and is imported only when it is used.
FORMATS = {
    "dali": "tfrtool.sidecars.dali",
    "tfds": "tfrtool.sidecars.tfds",
    "manifest": "tfrtool.sidecars.manifest",
}


class IndexOptions(NamedTuple):
    output: str | None
    schema: SchemaArg | None
    classes: str | None
    force: bool
    jobs: int | None
    executor: Executor | None
    progress: Progress | None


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


def write_sidecars(format: str, inputs: Inputs, options: IndexOptions) -> Indexed:
    written: Indexed = import_module(FORMATS[format]).write(inputs, options)
    return written
