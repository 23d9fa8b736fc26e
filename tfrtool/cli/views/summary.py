"""Drawing a summary: fitted to the window on a terminal, and plain ASCII lines in a pipe."""

import json
import textwrap

from tfrtool import storage
from tfrtool.cli import console
from tfrtool.cli.console import ACCENT, BOLD, DIM, NOTICE, PLAIN, StyledText
from tfrtool.conventions.describe import RecordDescription
from tfrtool.records.scan import InputFile
from tfrtool.stats.channels import ChannelStats
from tfrtool.stats.numbers import NumberStats
from tfrtool.summary import phrases
from tfrtool.summary.classes import ClassCount, Classes
from tfrtool.summary.masks import MaskStats
from tfrtool.summary.result import FeatureSummary, Summary
from tfrtool.text import counted, format_size, percent, printable
from tfrtool.textio.widths import as_many_as_fit, clipped, padded, width_of

_MOST_SETS, _MOST_FILES, _MOST_FEATURES, _MOST_CLASSES = 6, 6, 60, 12
_LONGEST_NAME = 32  # a longer one gets a line to itself
_SPARK_WIDTH = 8
_LEVELS = " ▁▂▃▄▅▆▇█"


class SummaryView:
    def __init__(self, *, everything: bool = False, sparks: bool = True) -> None:
        self.everything, self.sparks = everything, sparks
        self.fancy = console.is_terminal() and console.can_print(_LEVELS + "·━╸")
        self.width = max(40, min(console.window_size()[0], 120))
        self.table_width = self.width if console.is_terminal() else 120

    def show(self, summary: Summary) -> None:
        if not summary.sets:
            self._dataset(summary)
            return
        sets = summary.sets if self.everything else summary.sets[:_MOST_SETS]
        for each in sets:
            self._dataset(each)
            console.print_line()
            if self.fancy:
                console.print_line("━" * self.width, **DIM)
        self.heading(summary)
        self._left_out(len(summary.sets) - len(sets), "set")

    def _dataset(self, summary: Summary) -> None:
        self.heading(summary)
        self._files(summary.files)
        self.features(summary)
        if summary.classes:
            self.classes(summary.classes)
        if summary.masks and summary.masks.masks:
            self._masks(str(summary.layout.mask), summary.masks)
        if summary.pixels and summary.pixels.pictures and summary.layout.image:
            self._pixels(summary.layout.image.name, summary.pixels)
        self.records(summary)
        self.remarks(summary)

    def heading(self, summary: Summary) -> None:
        console.print_line(summary.name, **BOLD)
        console.print_line((" · " if self.fancy else ", ").join(phrases.overview(summary)))

    def _left_out(self, count: int, noun: str, plural: str | None = None) -> None:
        if count > 0:
            more = counted(count, f"more {noun}", plural and f"more {plural}")
            console.print_line(f"... {more}; --all lists them", **DIM)

    def _files(self, files: list[InputFile]) -> None:
        if len(files) < 2:
            return
        console.print_line()
        if len(files) > _MOST_FILES and not self.everything:
            counts = sorted(each.records for each in files)
            least = f"{counts[0]:,} to " if counts[0] < counts[-1] else ""
            spread = least + counted(counts[-1], "record")
            console.print_spans([(f"{spread} a file", PLAIN), ("; --all lists them", DIM)])
            return
        in_one_folder = len({storage.split(each.path)[0] for each in files}) == 1
        names = [storage.split(each.path)[1] if in_one_folder else each.path for each in files]
        width = max(map(width_of, [*names, "file"]))
        console.print_line(f"{'file':{width}}  {'records':>11}  {'size':>8}", **DIM)
        for name, each in zip(names, files, strict=True):
            size = format_size(each.bytes)
            console.print_line(f"{padded(name, width)}  {each.records:>11,}  {size:>8}")

    def features(self, summary: Summary) -> None:
        tables = {"feature": summary.features}
        if summary.feature_lists:
            tables = {"context": summary.features, "feature list": summary.feature_lists}
        for heading, table in tables.items():
            if table:
                shown = list(table.items())[: None if self.everything else _MOST_FEATURES]
                self._feature_table(heading, dict(shown), summary.records)
                self._left_out(len(table) - len(shown), "feature")

    def _feature_table(self, heading: str, table: dict[str, FeatureSummary], records: int) -> None:
        longest = min(_LONGEST_NAME, self.table_width * 2 // 5)
        name_width = 2 + max(w for w in map(width_of, [heading, *table]) if w <= longest)
        kinds = {name: phrases.kind_text(each) for name, each in table.items()}
        kind_width = 2 + max(map(len, ["kind", *kinds.values()]))
        has_gaps = any(each.census.present < records for each in table.values())
        present_title = "present  " if has_gaps else ""
        room = max(16, self.table_width - name_width - kind_width - len(present_title))
        sparks = {name: self._spark(each) for name, each in table.items() if room >= 38}
        words = {
            name: as_many_as_fit(
                phrases.value_phrases(each), room - _SPARK_WIDTH - 2 if sparks.get(name) else room
            )
            for name, each in table.items()
        }
        spark_column = 2 + max((len(words[name]) for name in sparks if sparks[name]), default=0)
        console.print_line()
        titles = f"{heading:{name_width}}{'kind':{kind_width}}{present_title}values"
        console.print_line(titles, **DIM)
        for name, each in table.items():
            label, spark = name, sparks.get(name, "")
            if width_of(name) > longest:
                console.print_line(name)
                label = ""
            present = percent(each.census.present, records)
            spans = [
                (padded(label, name_width), PLAIN),
                (padded(kinds[name], kind_width), ACCENT),
                (f"{present:>7}  " if has_gaps else "", DIM if present == "100%" else PLAIN),
                (padded(words[name], spark_column), PLAIN),
            ]
            console.print_spans([*spans, (spark, ACCENT)])

    def _spark(self, feature: FeatureSummary) -> str:
        stats = feature.values
        if not self.fancy or not isinstance(stats, NumberStats) or len(stats.counts) < 3:
            return ""
        if feature.image or feature.is_label or not self.sparks:
            return ""
        return bar_chart(stats.histogram(_SPARK_WIDTH, stats.bulk()).counts)[0]

    def _masks(self, name: str, masks: MaskStats) -> None:
        counts = [ClassCount(label, None, total) for label, total in sorted(masks.pixels.items())]
        self.classes(Classes(name, counts), f", by their pixels in {counted(masks.masks, 'mask')}")

    def classes(self, classes: Classes, measure: str = "") -> None:
        shown, hidden = classes.counts, len(classes.counts) - _MOST_CLASSES
        if hidden > 1 and not self.everything:
            by_size = classes.by_size()
            shown = by_size[: _MOST_CLASSES - 4] + by_size[-4:]
        titles = [clipped(each.title, self.width // 3) for each in shown]
        title_width = max(map(width_of, titles))
        most, total = max(each.total for each in shown), classes.total
        count_width = len(f"{most:,}")
        room = min(36, self.width - title_width - count_width - 12)
        console.print_line()
        heading = f"{classes.feature}: {counted(len(classes.counts), 'class', 'classes')}"
        console.print_line(heading + measure, **DIM)
        for row, (title, each) in enumerate(zip(titles, shown, strict=True)):
            if shown is not classes.counts and row == _MOST_CLASSES - 4:
                self._left_out(hidden, "class", "classes")
            share = percent(each.total, total)
            text = f"{padded(title, title_width)}  {each.total:>{count_width},}"
            bar = self._bar(room * each.total / most)
            console.print_spans([(text, PLAIN), (f" {share:>6}  ", DIM), (bar, ACCENT)])

    def _bar(self, length: float) -> str:
        if not self.fancy:
            return "#" * max(1, round(length))
        whole, half = divmod(max(1, round(2 * length)), 2)
        return "━" * whole + "╸" * half

    def _pixels(self, name: str, pixels: ChannelStats) -> None:
        (mean, std), (scale, offset) = pixels.moments(), pixels.normalisation()
        console.print_line()
        console.print_line(f"{name}: the pixels of {counted(pixels.pictures, 'picture')}", **DIM)
        names = phrases.CHANNEL_NAMES[len(mean)]
        console.print_line("    " + "".join(f"{each:>10}" for each in names), **DIM)
        for title, values in (("mean", mean), ("std", std)):
            console.print_line(f"{title:4}" + "".join(f"{value:>10.5g}" for value in values))
        advice = "These keys of a schema normalise by them, and --write-schema adds them:"
        console.print_line(advice, **DIM)
        console.print_line('  "cast": "float32",')
        console.print_line(f'  "scale": {json.dumps(scale)},')
        console.print_line(f'  "offset": {json.dumps(offset)}')

    def records(self, summary: Summary) -> None:
        for number, record in zip(summary.head_numbers, summary.head, strict=True):
            self._record(number, record)

    def _record(self, number: int, record: RecordDescription) -> None:
        console.print_line()
        console.print_line(f"record {number}", **DIM)
        line: list[StyledText] = []
        used = 0
        shown = list(record.items())[: None if self.everything else _MOST_FEATURES]
        for name, words in shown:
            if console.is_terminal():
                words = clipped(words, max(20, self.width - width_of(name) - 4))
            needed = width_of(f"  {name}: {words}")
            if line and used + needed > self.width:
                console.print_spans(line)
                line, used = [], 0
            line += [(f"  {name}: ", ACCENT), (words, PLAIN)]
            used += needed
        console.print_spans(line or [("  no features", DIM)])
        self._left_out(len(record) - len(shown), "feature")

    def remarks(self, summary: Summary) -> None:
        if summary.remarks:
            console.print_line()
        for remark in summary.remarks:
            lines = [printable(remark.message)]
            if console.is_terminal():
                lines = textwrap.wrap(lines[0], self.width - 6, break_on_hyphens=False)
            for row, line in enumerate(lines):
                console.print_spans([("      " if row else "note: ", NOTICE), (line, PLAIN)])


def bar_chart(counts: list[int], rows: int = 1) -> list[str]:
    """A bar chart as lines of text, top first. Any count above zero shows."""
    top = 8 * rows - 1  # a full block would run into the line above
    heights = [max(count > 0, round(top * count / max(counts))) for count in counts]
    return [
        "".join(_LEVELS[min(8, max(0, height - 8 * row))] for height in heights)
        for row in reversed(range(rows))
    ]
