"""Iterating over batches while saving the position to a state file, so that a run can resume."""

import json
import time
from collections.abc import Generator
from itertools import islice
from typing import Any

from tfrtool import storage
from tfrtool.dataset.dataset import Dataset
from tfrtool.dataset.iterator import Iterator
from tfrtool.errors import DataError, StateError
from tfrtool.records.output import write_file
from tfrtool.textio.json_text import parse_json

_SAVE_EVERY_SECONDS = 5
_MAX_STATE_SIZE = 64 << 20


def numbered_batches(
    dataset: Dataset, take: int | None, state_path: str | None
) -> Generator[tuple[int, Any], None, None]:
    """The batches, numbered from 0 across all the runs that share a state file.

    A batch counts as delivered when the next is asked for, so one that was being written when the
    run stopped comes again.
    """
    with iter(dataset) as iterator:
        if state_path is None:
            yield from enumerate(islice(iterator, take))
            return
        first = _resume(iterator, state_path) if storage.exists(state_path) else 0
        state = {**iterator.get_state(), "batches": first}
        saved_at = _save(state, state_path)  # an unwritable path should fail before any output
        try:
            for number, batch in enumerate(islice(iterator, take), first):
                yield number, batch
                state = {**iterator.get_state(), "batches": number + 1}
                if time.monotonic() - saved_at > _SAVE_EVERY_SECONDS:
                    saved_at = _save(state, state_path)
        finally:
            _save(state, state_path)


def _resume(iterator: Iterator, path: str) -> int:
    try:
        state = parse_json(storage.read_bytes(path, _MAX_STATE_SIZE), make_object=None)
    except DataError:
        state = None  # which set_state refuses
    try:
        iterator.set_state(state)
    except StateError as error:
        hint = "Use the flags and files of the first run, or name a new state file."
        raise StateError(f"{path}: {error.reason}", details=error.details, hint=hint) from error
    batches = state.get("batches")
    return batches if isinstance(batches, int) else 0


def _save(state: dict[str, Any], path: str) -> float:
    with write_file(path, force=True) as stream:
        stream.write(json.dumps(state).encode() + b"\n")
    return time.monotonic()
