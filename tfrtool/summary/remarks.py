"""Notes on what is legal in a dataset but could spoil training, such as sorted labels."""

from collections.abc import Iterator
from typing import NamedTuple

from tfrtool.messages.choice import UNKNOWN_FIELDS_HINT
from tfrtool.records import shards
from tfrtool.records.scan import InputFile
from tfrtool.stats.numbers import NumberStats
from tfrtool.summary.classes import Classes
from tfrtool.summary.record_stats import LabelOrder, RecordStats
from tfrtool.text import counted, listed, shorten

_IMBALANCE = 10  # the largest class against the smallest
_UNEVENNESS = 3  # the largest shard against the smallest
_LEAST_RECORDS = 20  # with fewer, a ratio says little


class Remark(NamedTuple):
    code: str
    message: str


def remarks_on(found: RecordStats, classes: Classes | None) -> Iterator[Remark]:
    yield from _on_payloads(found)
    yield from _on_contents(found)
    if classes:
        # A condition may choose one class, which then says nothing of the records after a limit.
        if message := _sign_of_sorting(found.order, classes, found.complete or found.selected):
            yield Remark("sorted_by_label", message)
        yield from _on_balance(classes)
    if found.complete and not found.selected:
        yield from _on_shards(found.files)


def _on_payloads(found: RecordStats) -> Iterator[Remark]:
    census, message = found.census, found.message
    others, total = census.other_records, census.records
    if others and (message or others < total):
        fault = f"do not parse as {message.name}" if message else "are not Examples"
        text = f"{others:,} of {total:,} records {fault}. `tfrtool validate` shows where."
        yield Remark("other_records", text)
    if found.has_other_messages and census.payload == "other":
        yield Remark(
            "other_messages",
            "These look like other protobuf messages. `tfrtool inspect --proto FILE "
            "--message NAME` shows their fields by name.",
        )
    if found.with_unknown_fields:
        yield Remark(
            "unknown_fields",
            f"{found.with_unknown_fields:,} of {total:,} records have unknown fields, which are "
            f"not shown. {UNKNOWN_FIELDS_HINT}",
        )


def _on_contents(found: RecordStats) -> Iterator[Remark]:
    census = found.census
    tables = (*census.features.items(), *census.feature_lists.items())
    if mixed := sorted(name for name, each in tables if len(each.stored_kinds) > 1):
        yield Remark(
            "mixed_kinds",
            f"Stored as more than one kind: {listed(mixed, 5)}. The values shown are those of the "
            "commonest kind. `tfrtool validate` shows where.",
        )
    if spoiled := sorted(
        f"{name} ({stats.nan + stats.infinite:,})"
        for (name, _), stats in (*found.features.items(), *found.feature_lists.items())
        if isinstance(stats, NumberStats) and stats.nan + stats.infinite
    ):
        yield Remark("not_finite", f"NaN or infinite values in {listed(spoiled, 5)}.")
    if wrapped := found.wrapped:
        yield Remark(
            "unsigned",
            f"uint64 values from 2^63 up in {listed(wrapped, 5)}. They are stored as int64, so "
            "`parse`, --where and schemas see them as negative. `tfrtool.load` restores them.",
        )
    if unreadable := found.channels.unreadable:
        yield Remark(
            "unreadable_pictures",
            f"The pixel statistics leave out {counted(unreadable, 'missing or broken picture')}. "
            "`tfrtool validate --images` shows where.",
        )
    if unreadable := found.masks.unreadable:
        yield Remark(
            "unreadable_masks",
            f"The counts of pixels leave out {counted(unreadable, 'mask')} that cannot be read as "
            "a PNG of class ids.",
        )


def _sign_of_sorting(order: LabelOrder, classes: Classes, complete: bool) -> str | None:
    label, total = classes.feature, classes.total
    if order.records != total:  # order means nothing with several labels per record
        return None
    shuffled_changes = total - sum(each.total**2 for each in classes.counts) / total
    advice = "A shuffle buffer mixes only nearby records; `tfrtool repack --shuffle` mixes all."
    if order.changes == len(classes.counts) - 1 and shuffled_changes - order.changes >= 4:
        return f"The records are sorted by {label}. {advice}"
    if shuffled_changes >= _LEAST_RECORDS and order.changes < shuffled_changes / 4:
        return (
            f"The records are largely sorted by {label}: it changes "
            f"{counted(order.changes, 'time')}, where shuffling would give about "
            f"{shuffled_changes:,.0f}. {advice}"
        )
    if not complete and len(classes.counts) == 1 and total >= _LEAST_RECORDS:
        return f"The first {total:,} records have the same {label}, so they may be sorted."
    return None


def _on_balance(classes: Classes) -> Iterator[Remark]:
    by_size = classes.by_size()
    most, least = by_size[0], by_size[-1]
    if most.total >= max(_LEAST_RECORDS, _IMBALANCE * least.total):
        yield Remark(
            "class_imbalance",
            f"The classes are imbalanced, {most.total / least.total:,.0f} to 1: class "
            f"{shorten(most.title, 40)} has {most.total:,}, and class "
            f"{shorten(least.title, 40)} has {least.total:,}.",
        )


def _on_shards(files: list[InputFile]) -> Iterator[Remark]:
    sets: dict[object, list[int]] = {}
    for each in files:
        if shard := shards.parse_shard(each.path):
            sets.setdefault(shard[0].identity, []).append(each.records)
    for counts in sets.values():
        # Writers that fill each shard in turn leave the last one short, which does no harm.
        least, most = min(counts[:-1] or counts), max(counts)
        if most >= max(_LEAST_RECORDS, _UNEVENNESS * least):
            yield Remark(
                "uneven_shards",
                f"The shards are uneven, from {min(counts):,} to {most:,} records, so workers "
                f"would finish at different times. `tfrtool repack -o NAME@{len(counts)}` "
                "evens them.",
            )
