"""What changed between two datasets, and what leaked from one to the other."""

from collections.abc import Iterable

from tfrtool.comparison.compare import Comparison
from tfrtool.comparison.rereading import rereadable
from tfrtool.comparison.result import Difference, Overlap
from tfrtool.conventions.tfds_folder import resolve_split
from tfrtool.errors import UsageError
from tfrtool.parallel import Progress, worker_count
from tfrtool.records.inputs import Files
from tfrtool.selection.keys import key_names
from tfrtool.storage import StorageOptions, takes_options


@takes_options
def diff(
    a: Files,
    b: Files,
    *,
    unordered: bool = False,
    key: str | Iterable[str] | None = None,
    overlap: bool | str | Iterable[str] = False,
    similar: bool = False,
    head: int = 5,
    from_split: str | None = None,
    on_damage: str | None = None,
    max_record_size: int | str | None = None,
    jobs: int | None = None,
    progress: Progress | None = None,
    storage_options: StorageOptions | None = None,
) -> Difference | Overlap:
    """Compare two datasets by content, whatever their compression, sharding or key order.

    Records are paired by position, or by content with `unordered`, or by the features in `key`.
    `overlap` instead finds the records that are in both: True compares whole records, and names
    compare those features. `similar` finds pictures that are in both but for size or compression,
    and `overlap` may then name their feature. The result's `ok` says that the datasets are equal,
    or share nothing, and `head` is how many of the differing or shared records to describe.
    """
    overlapping = similar or overlap not in (False, None)
    if overlapping and (unordered or key is not None):
        flag = "--similar" if similar else "--overlap"
        raise UsageError(
            f"{flag} cannot be combined with --unordered or --key",
            hint="It ignores order anyway, and takes its own feature: --overlap FEATURE.",
        )
    if head < 0:
        raise UsageError(f"head is {head}", hint="Give 0 or more.")
    names = key_names("--overlap", overlap) if overlapping else key_names("--key", key)
    jobs = worker_count(jobs)
    a, b = (
        resolve_split(s, from_split, on_damage=on_damage, max_record_size=max_record_size)
        for s in (a, b)
    )
    with rereadable(a, b) as (left, right):
        comparison = Comparison(left, right, head, jobs, progress)
        if similar:
            return comparison.similar(names)
        return comparison.overlap(names) if overlapping else comparison.difference(names, unordered)
