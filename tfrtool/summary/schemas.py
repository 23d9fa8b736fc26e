"""The schema that a summary's records fit."""

from dataclasses import replace

from tfrtool.errors import warn
from tfrtool.schema.field import Field
from tfrtool.schema.schema import Schema
from tfrtool.stats.channels import ChannelStats
from tfrtool.stats.numbers import NumberStats
from tfrtool.summary.result import FeatureSummary, Summary


def schema_of(summary: Summary, ranges: bool) -> Schema:
    """If the summary has pixel statistics, the schema decodes and normalises the pictures."""
    schema = summary.census.schema()
    features, lists = dict(schema.features), dict(schema.feature_lists)
    if not summary.complete:
        warn(f"the schema fits the first {summary.records:,} records; later ones may differ")
    elif summary.selected:
        warn("the schema fits the chosen records; others may differ")
    for fields, found in ((features, summary.features), (lists, summary.feature_lists)):
        for name, each in found.items():
            if ranges and isinstance(each.values, NumberStats) and each.values.count:
                # Exact values: float32's shortest spelling could exclude the extremes.
                low, high = each.values.lows[0].item(), each.values.highs[-1].item()
                # A schema sees a large uint64 as stored, where these are not the extremes.
                if not (each.values.is_whole and high >= 2**63):
                    fields[name] = replace(fields[name], min=low, max=high)
            if summary.pixels and summary.pixels.pictures and each.image is summary.layout.image:
                fields[name] = _normalised(name, fields[name], each, summary.pixels)
    return Schema(features, lists)


def _normalised(name: str, field: Field, found: FeatureSummary, pixels: ChannelStats) -> Field:
    scale, offset = pixels.normalisation()
    if not (decoded := field if field.decode else _decoded(field, found, len(scale))):
        warn(f"a schema cannot decode {name!r} as it is stored, so it has no scale and offset")
        return field
    return replace(decoded, cast="float32", scale=tuple(scale), offset=tuple(offset))


def _decoded(field: Field, found: FeatureSummary, channels: int) -> Field | None:
    image = found.image
    if not image or image.base64 or image.planar or image.holds_floats:
        return None
    if image.storage == "encoded":
        return replace(
            field, decode="image", shape=(None, None, channels), repeated=field.count != 1
        )
    shape = (*found.shape[:2], channels)
    if image.storage == "numbers" and field.count and all(isinstance(n, int) for n in shape):
        return replace(field, shape=shape)
    if image.storage == "raw" and image.dtype and field.count == 1:
        return replace(field, decode="raw", dtype=image.dtype, shape=shape)
    return None
