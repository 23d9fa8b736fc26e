"""The faults that show only once all the records have been counted."""

import math
from typing import Any

from tfrtool.checks.content import NO_FIT
from tfrtool.checks.findings import FindingCount, FindingKey, Findings
from tfrtool.checks.report import Occurrence
from tfrtool.conventions.pictures import must_be_encoded
from tfrtool.conventions.raw_pixels import guess_square_shape, is_named_raw
from tfrtool.schema.schema import Schema, named_fields
from tfrtool.text import counted


def judge_payloads(findings: Findings, schema: Schema | None) -> Findings:
    """Judge one file or shard set. Non-Examples are fine if they are the majority."""
    variants = findings.take_variants("not_example")[None]
    if schema or variants["other"].count <= variants["example"].count:
        _blame(findings, FindingKey("not_example"), variants["other"])
        return findings
    kept = Findings(findings.max_places)  # the other findings came from chance parses
    _blame(kept, FindingKey("mixed_payloads"), variants["example"])
    return kept


def judge_dataset(findings: Findings, schema: Schema | None, records: int) -> None:
    for group in ("feature_kind", "list_kind"):
        for name, variants in findings.take_variants(group).items():
            usual = _commonest(variants)
            ending = f", but as {usual.label} in {counted(variants.pop(usual).count, 'record')}"
            for found in variants.values():
                _blame(findings, FindingKey("mixed_kinds", name), found, ending)
    for name, variants in findings.take_variants("pixel_size").items():
        _judge_pixels(findings, name, variants)
    for name, variants in findings.take_variants("square_size").items():
        _judge_square_sizes(findings, name, variants)
    for name, variants in findings.take_variants("broken_image").items():
        holds_images = must_be_encoded(name, variants["image"].count, variants["other"].count)
        if holds_images and FindingKey("decode", name) not in findings.counts:
            _blame(findings, FindingKey("broken_image", name), variants["other"])
            _blame(findings, FindingKey("empty_image", name), variants["empty"])
    if schema:
        _judge_fractions(findings, schema, records)


def _judge_pixels(findings: Findings, name: str, variants: dict[int, FindingCount]) -> None:
    fitting = {size: found for size, found in variants.items() if size != NO_FIT}
    mostly_fits = sum(found.count for found in fitting.values()) >= variants[NO_FIT].count
    if mostly_fits or is_named_raw(name):
        usual = _commonest(fitting) if fitting else None
        for size, found in variants.items():
            if size != usual:
                _blame(findings, FindingKey("pixel_size", name), found)


def _judge_square_sizes(findings: Findings, name: str, variants: dict[int, FindingCount]) -> None:
    """Where most values are square RGB pictures, blame those that fit other channels."""
    usual = _commonest(variants)
    side, _, usual_channels = guess_square_shape(usual) or (0, 0, 0)
    if usual_channels == 3:
        for channels in (1, 2, 4):
            fits = counted(channels, "channel")
            ending = f", but most have {usual:,} ({side}x{side}x3): that fits {fits}"
            _blame(findings, FindingKey("pixel_size", name), variants[side**2 * channels], ending)


def _judge_fractions(findings: Findings, schema: Schema, records: int) -> None:
    presence, values = findings.take_variants("presence"), findings.take_variants("value")
    for name, field, is_list in named_fields(schema):
        present = presence[name][is_list].count
        needed = max(field.min_count or 0, _fraction_of(field.min_fraction or 0, records))
        if present < needed and FindingKey("missing", name) not in findings.counts:
            message = f"in {present:,} of {counted(records, 'record')}, and {needed:,} must have it"
            findings.add(FindingKey("presence", name), 1, [Occurrence(message)])
        if field.values_fraction is not None:
            total, outside = (values[name][k].count for k in ("values", "outside"))
            if total - outside < _fraction_of(field.values_fraction, total):
                ending = f" ({outside:,} of {total:,} values are not among the allowed)"
                _blame(findings, FindingKey("value", name), values[name]["records"], ending)


def _fraction_of(fraction: float, total: int) -> int:
    return math.ceil(round(fraction * total, 6))  # rounded, since 0.07 * 100 is just above 7


def _blame(findings: Findings, key: FindingKey, found: FindingCount, ending: str = "") -> None:
    """Report a variant's records as faults under `key`, adding `ending` to each message."""
    places = [each._replace(message=each.message + ending) for each in found.places]
    findings.include(key, found.count, places)


def _commonest(variants: dict[Any, FindingCount]) -> Any:
    """The variant with the most records. A tie goes to the one that was seen first."""

    def rank(variant: Any) -> tuple[int, int]:
        first = min((each.place.record or 0 for each in variants[variant].places), default=0)
        return -variants[variant].count, first

    return min(variants, key=rank)
