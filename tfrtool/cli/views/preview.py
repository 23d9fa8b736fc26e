"""Showing a preview that goes to no file: thumbnails, a list in a pipe, or a table with charts."""

from itertools import zip_longest

from tfrtool.cli import console
from tfrtool.cli.console import ACCENT, BOLD, DIM, PLAIN, StyledText
from tfrtool.cli.views.summary import SummaryView, bar_chart
from tfrtool.cli.views.thumbnails import Grid, print_grid
from tfrtool.gallery.charts import Chart, charts_of
from tfrtool.gallery.render import Preview
from tfrtool.summary.result import Summary
from tfrtool.text import percent
from tfrtool.textio.widths import clipped, padded

_CHART_WIDTH, _CHART_ROWS, _GAP = 24, 4, 4
_MOST_CHARTS = 24


def show_preview(result: Preview, grid: Grid | None) -> None:
    if result.summary:
        _show_statistics(result.summary)
    elif grid:
        console.print_spans([(result.name, BOLD), (f"  {result.description}", DIM)])
        print_grid(result.tiles, grid)
    else:
        rows = []
        for tile in result.tiles:
            size, label = "x".join(map(str, tile.size or "-")), tile.label or tile.caption
            rows.append((str(tile.record), size, label or "-", tile.name or "-"))
        console.print_table(("record", "size", "label", "name"), rows, right=("record",))
        console.note(f"{result.description}. To see them, use a terminal or -o sheet.png.")


def _show_statistics(summary: Summary) -> None:
    view = SummaryView(sparks=False)
    view.heading(summary)
    view.features(summary)
    if summary.classes:
        view.classes(summary.classes)
    charted = summary.classes and summary.classes.feature
    charts = [chart for chart in charts_of(summary, _CHART_WIDTH) if chart.feature != charted]
    blocks = [_chart_lines(chart, view.fancy) for chart in charts[:_MOST_CHARTS]]
    across = max(1, (view.width + _GAP) // (_CHART_WIDTH + _GAP))
    for start in range(0, len(blocks), across):
        console.print_line()
        for parts in zip_longest(*blocks[start : start + across], fillvalue=("", PLAIN)):
            spans = [(padded(text, _CHART_WIDTH + _GAP), style) for text, style in parts[:-1]]
            console.print_spans([*spans, parts[-1]])
    if len(charts) > _MOST_CHARTS:
        console.print_line(f"... {len(charts) - _MOST_CHARTS:,} more in -o report.html", **DIM)
    if not summary.features and not summary.feature_lists:
        view.records(summary)
    view.remarks(summary)


def _chart_lines(chart: Chart, fancy: bool) -> list[StyledText]:
    lines: list[StyledText] = [(clipped(chart.feature, _CHART_WIDTH), BOLD)]
    if chart.ends is None:
        for label, count in zip(chart.labels, chart.counts, strict=True):
            share = percent(count, chart.total)
            lines.append((f"{share:>5} {clipped(label, _CHART_WIDTH - 6)}", PLAIN))
        return lines
    thickness = _CHART_WIDTH // len(chart.counts)
    counts = [count for count in chart.counts for _ in range(thickness)]
    plain = str.maketrans("▁▂▃▄▅▆▇█", "__..::##")
    rows = bar_chart(counts, _CHART_ROWS)
    lines += [(row if fancy else row.translate(plain), ACCENT) for row in rows]
    low, high = chart.ends
    if len(low + high) >= _CHART_WIDTH:
        return [*lines, (low, DIM), (high.rjust(len(counts)), DIM)]
    return [*lines, (f"{low} {high.rjust(len(counts) - len(low) - 1)}", DIM)]
