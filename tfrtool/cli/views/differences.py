"""The report of `tfrtool diff`, for people."""

import json
from collections.abc import Sequence
from typing import Any

from tfrtool.cli.console import print_line, print_table
from tfrtool.comparison.result import Change, Difference, Overlap, RecordDifference
from tfrtool.errors import Place
from tfrtool.text import counted, percent, shorten
from tfrtool.textio.widths import padded, width_of

_MOST_CHANGES = 40
_MOST_FEATURES = 12
_TITLES = {"mean_bytes": "mean bytes", "nan": "NaN", "required": "in every record"}


def show(result: Difference | Overlap, names: Sequence[str], feature: str | None) -> None:
    if isinstance(result, Difference) and result.ok:
        order = "" if result.mode == "ordered" else ", order aside"
        print_line(f"Equal{order}: {counted(result.same, 'record')}.", fg="green")
        return
    for side, name, count in zip("AB", names, result.records, strict=True):
        print_line(f"{side}: {Place(name)}, {counted(count, 'record')}")
    if isinstance(result, Overlap):
        print_line(_overlap_verdict(result, feature), fg="green" if result.ok else "red", bold=True)
    else:
        print_line(_verdict(result), fg="red", bold=True)
        if result.mode == "ordered" and result.changed and (result.only_a or result.only_b):
            advice = "A missing record shifts all after it: try --unordered or --key."
            print_line(advice, dim=True)
        _show_changes("Schema", result.schema)
        _show_changes("Distribution", result.distribution)
    if result.head:
        print_line()
    for record in result.head:
        _show_record(record)


def _verdict(result: Difference) -> str:
    if result.reordered:
        return "Different: the same records, in another order. --unordered ignores that."
    counts = {
        "changed": result.changed,
        "only in A": result.only_a,
        "only in B": result.only_b,
        "the same": result.same,
    }
    return f"Different: {', '.join(f'{n:,} {what}' for what, n in counts.items() if n)}."


def _overlap_verdict(result: Overlap, feature: str | None) -> str:
    judged = f", judged by {feature}" if feature else ""
    finding = "similar pictures" if result.mode == "similar" else "overlap"
    if result.ok:
        return f"No {finding}{judged}."
    shared, share = result.shared, percent(result.shared.b / result.records.b, tenths=True)
    return (
        f"{finding.capitalize()}{judged}: {counted(shared.b, 'record')} of B ({share}) "
        f"{'matches' if shared.b == 1 else 'match'} {shared.a:,} of A."
    )


def _show_changes(heading: str, changes: Sequence[Change]) -> None:
    if not changes:
        return
    print_line()
    rows = []
    for index, change in enumerate(changes[:_MOST_CHANGES]):
        title = _TITLES.get(change.aspect, change.aspect)
        if change.aspect == "share":
            title = f"share of {shorten(json.dumps(change.a['value'], ensure_ascii=False), 40)}"
        is_repeat = index and changes[index - 1].feature == change.feature
        rows.append(["" if is_repeat else change.feature, title, *_sides(change)])
    print_table([heading, "", "A", "B"], rows)
    if rest := changes[_MOST_CHANGES:]:
        print_line(f"and {len(rest):,} more, which --json lists", dim=True)


def _sides(change: Change) -> list[str]:
    """Format both sides, with as many digits as it takes to tell them apart."""
    for digits in (4, 7, 12):
        a, b = (_text(change.aspect, value, digits) for value in (change.a, change.b))
        if a != b:
            break
    return [a, b]


def _text(aspect: str, value: Any, digits: int) -> str:
    if value is None:
        return "absent" if aspect == "kind" else "none"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if aspect in ("share", "present"):
        return percent(value["share"] if aspect == "share" else value, tenths=True)
    if isinstance(value, list):
        return " to ".join(dict.fromkeys(_text(aspect, end, digits) for end in value))
    if isinstance(value, float):
        return f"{value:,.0f}" if 10**digits <= abs(value) < 1e15 else f"{value:,.{digits}g}"
    return f"{value:,}" if isinstance(value, int) else str(value)


def _show_record(record: RecordDifference) -> None:
    if record.b is None:
        title = f"Record {record.a} only in A"
    elif record.a is None:
        title = f"Record {record.b} only in B"
    elif record.a == record.b:
        title = f"Record {record.a}"
    else:
        title = f"Record {record.a} of A and {record.b} of B"
    print_line(f"{title} ({record.key})" if record.key else title, bold=True)
    shown = record.features[:_MOST_FEATURES]
    width = max((width_of(change.feature or "") for change in shown), default=0)
    for change in shown:
        name = padded("payload" if change.feature is None else change.feature, width)
        values = f"{change.a or 'absent'} -> {change.b or 'absent'}"
        if record.a is None or record.b is None:
            values = change.a or change.b or ""
        print_line(f"  {name}  {values}{f' ({change.detail})' if change.detail else ''}")
    if rest := record.features[_MOST_FEATURES:]:
        print_line(f"  and {counted(len(rest), 'more feature')}", dim=True)
