"""Reading the small text files that hold one picture's caption, class or boxes."""

from collections.abc import Callable, Sequence

from tfrtool import storage
from tfrtool.errors import DataError


def read_each(
    read: Callable[[str], str], paths: Sequence[str | None]
) -> list[str | DataError | None]:
    """The text of each file, or None for a path that is None. Remote files are read at once.

    A bad file gives its error in place of its text, so that its picture alone can be skipped.
    """

    def text_or_error(path: str) -> str | DataError:
        try:
            return read(path)
        except DataError as error:
            return error

    results = iter(storage.side_by_side(text_or_error, list(filter(None, paths))))
    return [next(results) if path else None for path in paths]
