"""Which errors cost only one element, so that a cursor goes on and `ignore_errors` may drop them.

They are those of parsing and of the user's functions. Damage to a file and a failure of the
system are never among them, even where such a function meets them.
"""

import errno

from tfrtool.dataset.items import WHOLE_BATCH, Item
from tfrtool.errors import NOWHERE, DataError, DataLossError, Place, StorageError

_PLACE = "_tfrtool_element"  # the attribute of such an error that says where its element is from


def failure_at(item: Item, error: Exception) -> Exception:
    """The error to raise when a function fails on `item`. A DataError gets the record's place."""
    if isinstance(error, StopIteration):  # it would look like the end of the data
        cause, error = error, RuntimeError("a dataset's function raised StopIteration")
        error.__cause__ = cause
    _, origin, row = item
    unplaced = error if isinstance(error, DataError) and error.path is None else None
    if unplaced and row == WHOLE_BATCH and unplaced.record is not None:
        row = unplaced.record
    place = NOWHERE if origin is None else origin.place(row)
    if unplaced and place != NOWHERE:
        unplaced.place = place
    if not _reaches_further(error):
        vars(error)[_PLACE] = place
    return error


def _reaches_further(error: Exception) -> bool:
    if isinstance(error, DataLossError | StorageError | MemoryError):
        return True
    # Pillow raises OSError with no number for a bad picture, and a record may name a missing file.
    return isinstance(error, OSError) and error.errno not in (None, errno.ENOENT)


def is_element_failure(error: BaseException | None) -> bool:
    return hasattr(error, _PLACE)


def place_of_element(error: Exception) -> Place:
    place: Place = getattr(error, _PLACE)
    return place


def make_final(error: BaseException) -> None:
    """Note that the error has ended its iterator, which another pipeline's generator may read."""
    vars(error).pop(_PLACE, None)
