"""Making the two sides of `diff` fit to be read more than once."""

import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from tfrtool import storage
from tfrtool.errors import DataError, UsageError, holding_warnings
from tfrtool.records import losses
from tfrtool.records.inputs import Inputs
from tfrtool.records.stream import CHUNK_SIZE


@contextmanager
def rereadable(a: Inputs, b: Inputs) -> Iterator[tuple[Inputs, Inputs]]:
    """Copy pipes to temporary files, and warn once of damage that every pass meets."""
    pipes = [path for path in (*a.paths, *b.paths) if storage.size_of(path) is None]
    if len(pipes) > len(set(pipes)):
        raise UsageError("a stream can be read only once", hint="Name a file for one side.")
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory()) if pipes else ""
        copies = {pipe: storage.join(folder, str(number)) for number, pipe in enumerate(pipes)}
        for pipe, copy in copies.items():
            with storage.open_write(copy) as stream:
                stream.writelines(storage.read_chunks(pipe, CHUNK_SIZE))
        left, right = (side.only(copies.get(p, p) for p in side.paths) for side in (a, b))
        pipe_of = {copy: pipe for pipe, copy in copies.items()}
        met: list[losses.Loss] = []
        try:
            with holding_warnings(), losses.collecting_losses(met):
                yield left, right
        except DataError as error:
            error.place = error.place._replace(path=pipe_of.get(error.path or "", error.path))
            raise
        finally:
            _warn_of(list(dict.fromkeys(met)), pipe_of)


def _warn_of(met: list[losses.Loss], pipe_of: dict[str, str]) -> None:
    """Warn as a single pass would have, naming each pipe in place of its copy."""
    totals = Counter(loss.path for loss in met)
    by_file: dict[str, list[losses.Loss]] = defaultdict(list)
    for loss in met:
        so_far = by_file[loss.path]
        so_far.append(loss._replace(path=pipe_of.get(loss.path, loss.path)))
        losses.warn_of_latest(so_far)
        if len(so_far) == totals[loss.path]:
            losses.warn_of_rest(so_far)
