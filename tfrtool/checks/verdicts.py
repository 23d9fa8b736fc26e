"""The faults that show only once all the records have been counted."""

import math
from collections.abc import Hashable
from typing import Any

from tfrtool.checks.content import NO_FIT, RAW_PIXELS_NAME
from tfrtool.checks.findings import FindingCount, FindingKey, Findings
from tfrtool.checks.report import Occurrence
from tfrtool.checks.rules import rules_of
from tfrtool.schema.schema import Schema
from tfrtool.text import counted

_NOTHING = FindingCount()


def _blame(findings: Findings, key: FindingKey, tally: FindingCount, ending: str = "") -> None:
    places = [each._replace(message=each.message + ending) for each in tally.places]
    findings.include(key, tally.count, places)


def _commonest(tallies: dict[Any, FindingCount]) -> Any:
    """Among equals, the one that was seen first."""

    def rank(variant: Hashable) -> tuple[int, int]:
        first = min((each.place.record or 0 for each in tallies[variant].places), default=0)
        return -tallies[variant].count, first

    return min(tallies, key=rank)


def judge_payloads(findings: Findings, schema: Schema | None) -> Findings:
    """For one file or shard set. Payloads of another type are no fault where they are the rule."""
    tallies = findings.take_variants("not_example")[None]
    others, examples = (tallies.get(variant, _NOTHING) for variant in ("other", "example"))
    if schema or others.count <= examples.count:
        _blame(findings, FindingKey("not_example"), others)
        return findings
    kept = Findings(findings.max_places)  # what else was found came from chance parses
    _blame(kept, FindingKey("mixed_payloads"), examples)
    return kept


def judge_dataset(findings: Findings, schema: Schema | None, records: int) -> None:
    _judge_kinds(findings)
    for name, tallies in findings.take_variants("pixel_size").items():
        _judge_pixels(findings, str(name), {k: v for k, v in tallies.items() if type(k) is int})
        sizes = {k[1]: v for k, v in tallies.items() if isinstance(k, tuple)}
        _judge_square_sizes(findings, str(name), sizes)
    for name, tallies in findings.take_variants("broken_image").items():
        others, images, empty = (tallies.get(k, _NOTHING) for k in ("other", "image", "empty"))
        holds_images = images.count >= max(1, others.count) or name == "image/encoded"
        if holds_images and FindingKey("decode", name) not in findings.tallies:
            _blame(findings, FindingKey("broken_image", name), others)
            _blame(findings, FindingKey("empty_image", name), empty)
    if schema:
        _judge_shares(findings, schema, records)


def _judge_kinds(findings: Findings) -> None:
    for name, variants in findings.take_variants("mixed_kinds").items():
        tallies: dict[Any, FindingCount] = variants
        for is_list in {variant[0] for variant in tallies}:
            kinds = {kind: tally for (where, kind), tally in tallies.items() if where == is_list}
            usual = _commonest(kinds)
            ending = f", but as {usual.label} in {counted(kinds.pop(usual).count, 'record')}"
            for tally in kinds.values():
                _blame(findings, FindingKey("mixed_kinds", name), tally, ending)


def _judge_pixels(findings: Findings, name: str, tallies: dict[int, FindingCount]) -> None:
    fitting = {variant: tally for variant, tally in tallies.items() if variant != NO_FIT}
    mostly_fits = (
        sum(tally.count for tally in fitting.values()) >= tallies.get(NO_FIT, _NOTHING).count
    )
    if mostly_fits or RAW_PIXELS_NAME.fullmatch(name):
        usual = _commonest(fitting) if fitting else None
        for variant, tally in tallies.items():
            if variant != usual:
                _blame(findings, FindingKey("pixel_size", name), tally)


def _judge_square_sizes(findings: Findings, name: str, tallies: dict[int, FindingCount]) -> None:
    if not tallies or not (usual := _commonest(tallies)):
        return
    side = math.isqrt(usual // 3)
    if side < 8 or side * side * 3 != usual:
        return
    for channels in (1, 2, 4):
        ending = (
            f", but most have {usual:,} ({side}x{side}x3): that fits {counted(channels, 'channel')}"
        )
        tally = tallies.get(side * side * channels, _NOTHING)
        _blame(findings, FindingKey("pixel_size", name), tally, ending)


def _judge_shares(findings: Findings, schema: Schema, records: int) -> None:
    presence, values = findings.take_variants("presence"), findings.take_variants("value")
    for rule in rules_of(schema):
        name, field = rule.name, rule.field
        present = presence[name].get(rule.is_list, _NOTHING).count
        needed = max(field.min_count or 0, _share(field.min_fraction or 0, records))
        if present < needed and FindingKey("missing", name) not in findings.tallies:
            message = f"in {present:,} of {counted(records, 'record')}, and {needed:,} must have it"
            findings.add(FindingKey("presence", name), 1, [Occurrence(message)])
        if field.values_fraction is not None:
            total, outside = (values[name].get(k, _NOTHING).count for k in ("values", "outside"))
            if total - outside < _share(field.values_fraction, total):
                ending = f" ({outside:,} of {total:,} values are not among the allowed)"
                _blame(findings, FindingKey("value", name), values[name]["records"], ending)


def _share(fraction: float, total: int) -> int:
    return math.ceil(round(fraction * total, 6))  # 0.1 of 30 is 3, not a shade more
