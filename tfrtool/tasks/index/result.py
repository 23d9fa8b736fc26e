"""What `index` wrote, and how its files take their names."""

from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from typing import Any

from tfrtool.records.output import Output


@dataclass(frozen=True)
class Indexed:
    format: str
    shards: int  # the record files that were read
    records: int
    files: list[str]  # the sidecars that were written

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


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
