"""How the schema and the distributions differ between two summaries."""

import math
from collections.abc import Iterator
from typing import Any

from tfrtool.comparison.result import Change
from tfrtool.conventions.describe import with_feature_lists
from tfrtool.stats.census import Extremes
from tfrtool.stats.numbers import NumberStats, rounded
from tfrtool.stats.strings import StringStats, json_value
from tfrtool.summary.record_stats import ValueStats
from tfrtool.summary.result import FeatureSummary, Summary

_MOST_CATEGORIES = 1000
_SHOWN_SHARES = 3
# Any changed record moves a mean a little, so smaller shifts than these are not listed.
_LEAST_SHIFT = 0.01  # in standard deviations
_LEAST_SHARE_SHIFT = 0.001


def schema_changes(a: Summary, b: Summary) -> Iterator[Change]:
    if not (a.records and b.records):
        return
    ours, theirs = (with_feature_lists(each.features, each.feature_lists) for each in (a, b))
    for name in sorted({*ours, *theirs}):
        left, right = _structure(ours.get(name), a), _structure(theirs.get(name), b)
        for aspect in left if name in ours and name in theirs else ["kind"]:
            if left.get(aspect) != right.get(aspect):
                yield Change(name, aspect, left.get(aspect), right.get(aspect))


def _structure(feature: FeatureSummary | None, summary: Summary) -> dict[str, Any]:
    if feature is None:
        return {}
    census = feature.census
    return {
        "kind": " or ".join(sorted(kind.label for kind in census.stored_kinds)) or "none",
        "length": _ends(census.lengths),
        "steps": _ends(census.steps),
        "required": census.present == summary.records,
    }


def _ends(span: Extremes) -> list[int | None] | None:
    return None if span.low is None else [span.low, span.high]


def distribution_changes(a: Summary, b: Summary) -> Iterator[Change]:
    ours, theirs = (with_feature_lists(each.features, each.feature_lists) for each in (a, b))
    for name in sorted(ours.keys() & theirs.keys()):
        left, right = ours[name], theirs[name]
        shares = left.census.present / a.records, right.census.present / b.records
        if abs(shares[0] - shares[1]) >= _LEAST_SHARE_SHIFT:
            yield Change(name, "present", *map(rounded, shares))
        if left.census.kind != right.census.kind:
            continue
        if isinstance(left.values, NumberStats) and isinstance(right.values, NumberStats):
            is_class = name in (a.layout.label, b.layout.label)
            yield from _number_changes(name, left.values, right.values, is_class)
        elif isinstance(left.values, StringStats) and isinstance(right.values, StringStats):
            yield from _string_changes(name, left.values, right.values)


def _number_changes(name: str, a: NumberStats, b: NumberStats, is_class: bool) -> Iterator[Change]:
    for aspect in ("nan", "infinite"):
        if getattr(a, aspect) != getattr(b, aspect):
            yield Change(name, aspect, getattr(a, aspect), getattr(b, aspect))
    if not (a.count and b.count):
        return
    if (a.min, a.max) != (b.min, b.max):
        yield Change(name, "range", [a.min, a.max], [b.min, b.max])
    if a.is_whole and _are_categories(a, b, is_class):
        yield from _share_changes(name, a, b)
        return
    for aspect, left, right in (("mean", a.mean, b.mean), ("std", a.std, b.std)):
        if not math.isclose(left, right, abs_tol=_LEAST_SHIFT * max(a.std, b.std)):
            yield Change(name, aspect, rounded(left), rounded(right))


def _string_changes(name: str, a: StringStats, b: StringStats) -> Iterator[Change]:
    if not (a.count and b.count):
        return
    if a.contents.keys() != b.contents.keys():
        yield Change(name, "content", *(", ".join(sorted(each.contents)) for each in (a, b)))
    if _are_categories(a, b, is_class=False):
        yield from _share_changes(name, a, b)
    elif not math.isclose(a.sizes.mean, b.sizes.mean, abs_tol=_LEAST_SHIFT * a.sizes.std):
        yield Change(name, "mean_bytes", rounded(a.sizes.mean), rounded(b.sizes.mean))


def _are_categories(a: ValueStats, b: ValueStats, is_class: bool) -> bool:
    """Whether values repeat enough for their shares to mean something."""
    if not (a.distinct and b.distinct):
        return False
    most = _MOST_CATEGORIES if isinstance(a, StringStats) else 20
    return is_class or max(a.distinct, b.distinct) <= min(most, max(a.count, b.count) / 2)


def _share_changes(name: str, a: ValueStats, b: ValueStats) -> Iterator[Change]:
    if a.distinct != b.distinct:
        yield Change(name, "distinct", a.distinct, b.distinct)
    ours: dict[Any, float] = {value: count / a.count for value, count in a.commonest()}
    theirs: dict[Any, float] = {value: count / b.count for value, count in b.commonest()}
    shifts = {value: abs(ours.get(value, 0) - theirs.get(value, 0)) for value in {*ours, *theirs}}
    for value in sorted(shifts, key=lambda each: (-rounded(shifts[each]), each))[:_SHOWN_SHARES]:
        if shifts[value] >= _LEAST_SHARE_SHIFT:
            shares = (rounded(side.get(value, 0)) for side in (ours, theirs))
            yield Change(name, "share", *({"value": json_value(value), "share": s} for s in shares))
