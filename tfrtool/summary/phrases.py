"""A summary in words, for the terminal and the HTML report alike. Nothing here is escaped."""

import math
from collections.abc import Iterator

import numpy as np

from tfrtool.conventions.describe import content_name, describe_bytes, quoted
from tfrtool.conventions.image_feature import ImageFeature
from tfrtool.kernel.types import Kind
from tfrtool.stats.census import Extremes
from tfrtool.stats.numbers import NumberStats
from tfrtool.stats.strings import StringStats
from tfrtool.summary.result import FeatureSummary, Summary, all_features
from tfrtool.text import counted, format_size, percent

CHANNEL_NAMES = {1: ["grey"], 2: ["grey", "alpha"], 3: ["red", "green", "blue"]}
CHANNEL_NAMES[4] = [*CHANNEL_NAMES[3], "alpha"]

_NOUNS = {"example": "Example", "sequence_example": "SequenceExample", "other": "record"}


def number(value: float, digits: int = 4) -> str:
    """An integer in full, and a float to `digits` figures."""
    if isinstance(value, int):
        return f"{value:,}" if 10_000 <= abs(value) < 10**12 else str(value)
    if 10 ** (digits - 1) <= abs(value) < 1e12:
        return number(round(value))
    return f"{value:.{digits}g}"


def digits_for(stats: NumberStats) -> int:
    """How many figures tell the values apart. Close ones, such as latitudes, need more."""
    size, spread = max(abs(stats.min), abs(stats.max)), stats.max - stats.min
    most = 15 if stats.lows.dtype == np.float64 else 7
    return min(most, max(4, 3 + int(math.log10(max(1, size / spread))))) if spread else most


def size_range(sizes: NumberStats) -> str:
    low, high = format_size(sizes.min), format_size(sizes.max)
    if low == high:
        return low
    number_of_low, unit = low.split()
    return f"{number_of_low if high.endswith(f' {unit}') else low} to {high}"


def overview(summary: Summary) -> list[str]:
    """`60 Examples`, `3.0 MB in 2 files`, `gzip`, `49.3 kB a record`."""
    noun = f"{summary.message} record" if summary.message else _NOUNS[summary.payload]
    records = counted(summary.records, f"chosen {noun}" if summary.selected else noun)
    if not summary.complete:
        records = f"the first {records}"
    if summary.payload == "other" and summary.records:
        mostly = "" if summary.census.other_records == summary.records else "mostly "
        records += f" ({mostly}not {'Examples' if summary.records > 1 else 'an Example'})"
    files = f" in {len(summary.files):,} files" if len(summary.files) > 1 else ""
    kinds = {"plain" if each.compression == "none" else each.compression for each in summary.files}
    size = ("from " if summary.selected else "") + format_size(summary.bytes)
    parts = [records, size + files] if summary.files else [records]
    if kinds - {"plain"}:
        parts.append(" and ".join(sorted(kinds)))
    if summary.records > 1:
        parts.append(f"{size_range(summary.record_sizes)} a record")
    return parts


def feature_rows(summary: Summary) -> Iterator[tuple[str, str, str, str]]:
    """The feature table of the HTML report and the chart sheet: name, kind, presence, values."""
    for name, each in all_features(summary):
        present = percent(each.census.present, summary.records)
        yield name, kind_text(each), present, ", ".join(value_phrases(each)[:4])


def _span(span: Extremes) -> str:
    return str(span.low or 0) if span.low == span.high else f"{span.low}..{span.high}"


def kind_text(feature: FeatureSummary) -> str:
    """Such as `int64`, `float[4]` or `bytes[0..3]`. A feature list's steps come first."""
    census = feature.census
    kinds = feature.type or "|".join(kind.label for kind in census.stored_kinds)
    sizes = [] if census.steps.low is None else [_span(census.steps)]
    if kinds and (sizes or _span(census.lengths) != "1"):
        sizes.append(_span(census.lengths))
    return (kinds or Kind.NONE.label) + (f"[{', '.join(sizes)}]" if sizes else "")


def value_phrases(feature: FeatureSummary) -> list[str]:
    """What a feature holds, most important first, so that a narrow view can drop the end."""
    values, census = feature.values, feature.census
    if feature.type and not values:  # messages, whose fields have rows of their own
        return []
    unset = census.kinds[Kind.NONE]
    if isinstance(values, NumberStats) and values.count + values.nan + values.infinite:
        phrases = _number_phrases(values)
        if feature.is_label and (values.distinct or 0) > 2:
            phrases[1:] = [f"{values.distinct:,} classes"]
    elif isinstance(values, StringStats) and values.count:
        phrases = _string_phrases(values)
    else:
        return ["always unset" if unset and not values else "always empty"]
    if feature.image and (feature.image.storage != "encoded" or feature.image.base64):
        rest = [size_range(values.sizes)] if isinstance(values, StringStats) else phrases
        phrases = _picture_phrases(feature.image, feature.shape) + rest
    if unset:
        phrases.insert(1, f"{percent(unset, census.kinds.total())} unset")
    return phrases


def _picture_phrases(image: ImageFeature, shape: tuple[object, ...]) -> list[str]:
    noun = {"raw": "raw pixels", "numbers": "pixels", "tensor": "pictures as tensors"}
    words = noun.get(image.storage, "image files")
    if any(isinstance(size, str) for size in shape):
        words += " of several sizes"
    elif shape:
        words += f" {'x'.join(map(str, shape))}"
    if image.dtype not in (None, "uint8"):
        words += f" {image.dtype}"
    if image.guessed:
        words += " (a guess)"
    notes = {
        "in base64": image.base64,
        "channels first": image.planar,
        "dtype in doubt": bool(image.doubt),
    }
    return [words, *(note for note in notes if notes[note])]


def _always(value: str, count: int) -> str:
    return f"always {value}" if count > 1 else value


def _number_phrases(stats: NumberStats) -> list[str]:
    counts = {"NaN": stats.nan, "infinite": stats.infinite}
    not_finite = [f"{count:,} {name}" for name, count in counts.items() if count]
    if not stats.count:
        return not_finite
    digits = digits_for(stats)
    low, high = number(stats.min, digits), number(stats.max, digits)
    if stats.distinct == 1:
        return [*not_finite, f"otherwise {low}"] if not_finite else [_always(low, stats.count)]
    if stats.distinct == 2:
        pair = [f"{number(v, digits)} ({percent(n, stats.count)})" for v, n in stats.commonest()]
        return [", ".join(pair), *not_finite]
    moments = [f"mean {number(stats.mean, digits)}", f"std {number(stats.std, 3)}"]
    return [f"{low} to {high}", *not_finite, *(moments if math.isfinite(stats.std) else [])]


def _string_phrases(stats: StringStats) -> list[str]:
    contents = sorted(stats.contents.items(), key=lambda item: (-item[1], item[0]))
    commonest = stats.commonest(6)
    if stats.distinct == 1:
        return [_always(describe_bytes(commonest[0][0]), stats.count)]
    if stats.contents.keys() - {"text", "empty"}:
        if len(contents) == 1:
            return [content_name(contents[0][0]), size_range(stats.sizes)]
        shares = [f"{percent(n, stats.count)} {content_name(name)}" for name, n in contents]
        return [*shares, size_range(stats.sizes)]
    if stats.long_values:
        return ["text", size_range(stats.sizes), f"like {quoted(stats.first, 32)}"]
    if stats.distinct == stats.count:
        return ["all different", f"like {quoted(stats.first, 32)}"]
    about = "" if stats.exact else "~"
    shares = [f"{quoted(v, 24)} {about}{percent(n, stats.count)}" for v, n in commonest]
    distinct = f"{stats.distinct:,}" if stats.distinct else f"over {stats.capacity:,}"
    return [f"{distinct} distinct", *(shares or [f"like {quoted(stats.first, 32)}"])]
