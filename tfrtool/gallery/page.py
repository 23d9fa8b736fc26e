"""The HTML report: one page with no scripts, and nothing fetched from anywhere."""

import base64
import html
import io
from collections.abc import Iterable, Iterator, Sequence

from tfrtool import __version__
from tfrtool.conventions.boxes import StoredBox
from tfrtool.gallery.charts import Chart, charts_of
from tfrtool.gallery.style import STYLE
from tfrtool.gallery.tiles import Tile, TileGroup, box_colour, fitted, with_label_word
from tfrtool.summary import phrases
from tfrtool.summary.classes import ClassCount, Classes
from tfrtool.summary.result import Summary
from tfrtool.text import counted, percent, printable

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_OPEN_CLASSES, _MOST_CLASSES, _MOST_CHARTS = 20, 2000, 200


class Html(str):
    """Markup. Any other string is text, and is escaped on its way into an element."""


Content = str | Iterable["Content"]


def _markup(content: Content) -> str:
    if isinstance(content, str):
        return content if isinstance(content, Html) else html.escape(printable(content))
    return "".join(map(_markup, content))


def tag(name: str, *content: Content, **attributes: str) -> Html:
    """An element. `div.a.b` gives it classes."""
    name, *classes = name.split(".")
    pairs = {"class": " ".join(classes), **attributes}
    start = name + "".join(f' {key}="{_markup(value)}"' for key, value in pairs.items() if value)
    rest = "" if name in ("img", "meta") else f"{_markup(content)}</{name}>"
    return Html(f"<{start}>{rest}")


def report(summary: Summary, scope: str, groups: Sequence[TileGroup], side: int) -> str:
    """`scope` says which records were chosen, and `groups` has the sample of each class."""
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", **{"http-equiv": "Content-Security-Policy", "content": _POLICY}),
        Html('<meta name="viewport" content="width=device-width, initial-scale=1">'),
        tag("title", summary.name),
        tag("style", Html(STYLE)),
    )
    facts = [*phrases.overview(summary), *([scope] if scope else [])]
    sections = {
        "Samples": _samples(summary, groups, side),
        "Classes": _class_bars(summary.classes) if summary.classes else "",
        "Features": _features(summary),
        "Distributions": _charts(charts_of(summary, 30)),
        "Records": _records(summary) if not groups else "",
    }
    links = [tag("a", title, href=f"#{title.lower()}") for title in sections if sections[title]]
    body = tag(
        "body",
        tag("header", tag("h1", summary.name), tag("p.faint", " · ".join(facts))),
        tag("nav", links) if len(links) > 1 else "",
        [tag("p.notice", _with_code(notice)) for notice in _notices(summary)],
        sections.values(),
        tag("footer", f"Made with tfrtool {__version__}"),
    )
    return f"<!doctype html>\n{tag('html', head, body, lang='en')}\n"


def _notices(summary: Summary) -> Iterator[str]:
    if not summary.complete:
        yield f"This covers the first {summary.records:,} records. `--read-all` reads on."
    yield from (remark.message for remark in summary.remarks)
    if (image := summary.layout.image) and image.guessed:
        shape = "x".join(map(str, image.shape))
        yield f"The pictures' shape, {shape}, is a guess. `--schema` gives another."


def _with_code(text: str) -> Content:
    return [tag("code", part) if n % 2 else part for n, part in enumerate(text.split("`"))]


def _section(title: str, note: str, *content: Content) -> Html:
    return tag("section", tag("h2", title, " ", tag("small", note)), *content, id=title.lower())


def _table(headings: Content, rows: Iterable[Content]) -> Html:
    body = tag("tbody", (tag("tr", row) for row in rows))
    return tag("div.scroll", tag("table", tag("thead", tag("tr", headings)), body))


def _features(summary: Summary) -> Content:
    headings = [tag("th", "feature"), tag("th", "kind"), tag("th.number", "present")]
    rows = []
    for name, kind, present, values in phrases.feature_rows(summary):
        named = tag("td", tag("code", name)), tag("td.kind", tag("code", kind))
        rows.append([*named, tag("td.number", present), tag("td", values)])
    table = _table([*headings, tag("th", "values")], rows)
    return _section("Features", f"{len(rows):,}", table) if rows else ""


def _records(summary: Summary) -> Content:
    names = dict.fromkeys(name for record in summary.head for name in record)
    rows = (
        [tag("td", tag("code", name)), (tag("td", each.get(name, "")) for each in summary.head)]
        for name in names
    )
    headings = [tag("th") for _ in range(len(summary.head) + 1)]
    note = f"the first {len(summary.head)}"
    return _section("Records", note, _table(headings, rows)) if names else ""


def _class_bars(classes: Classes) -> Html:
    is_few = len(classes.counts) <= _OPEN_CLASSES
    counts = classes.counts if is_few else classes.by_size()
    most, total = max(each.total for each in counts), classes.total
    bars = [
        (
            tag("span", each.title),
            tag("span.number", f"{each.total:,}"),
            tag("span.number.faint", percent(each.total, total)),
            tag("i", style=f"width:{each.total / most:.2%}"),
        )
        for each in counts[:_MOST_CLASSES]
    ]
    first, rest = bars[:_OPEN_CLASSES], bars[_OPEN_CLASSES:]
    more = tag("details", tag("summary", f"The next {len(rest):,}"), tag("div.balance", rest))
    note = f"{len(counts):,} in {classes.feature}" + ("" if is_few else ", the largest first")
    return _section("Classes", note, tag("div.balance", first), more if rest else "")


def _charts(charts: list[Chart]) -> Content:
    note = f"the first {_MOST_CHARTS} of {len(charts):,}" if len(charts) > _MOST_CHARTS else ""
    cards = (
        tag("div.chart", tag("h3", chart.feature), tag("small", chart.note), _bars(chart))
        for chart in charts[:_MOST_CHARTS]
    )
    return _section("Distributions", note, tag("div.charts", cards)) if charts else ""


def _bars(chart: Chart) -> Iterator[Html]:
    most, pairs = max(chart.counts), list(zip(chart.labels, chart.counts, strict=True))
    if chart.ends is None:
        for label, count in pairs:
            cells = tag("span", label), tag("span", percent(count, chart.total))
            tip = f"{label}: {count:,}"
            yield tag("div.row", cells, style=f"--share:{count / most:.1%}", title=tip)
        return
    bins = []
    for label, count in pairs:
        bar = tag("i", style=f"height:max(1px,{count / most:.1%})") if count else ""
        bins.append(tag("span", bar, title=f"{label}: {count:,}"))
    yield tag("div.bins", bins, role="img", **{"aria-label": f"Histogram of {chart.feature}"})
    yield tag("div.ends", (tag("span", end) for end in chart.ends))


def _samples(summary: Summary, groups: Sequence[TileGroup], side: int) -> Content:
    if not groups or not summary.layout.image:
        return ""
    unit = "record" if summary.layout.label or not summary.layout.boxes else "object"
    blocks = []
    for group, tiles in groups:
        heading = tag("h3", "no class") if len(groups) > 1 else ""
        if group:
            total = tag("small", counted(group.total, unit))
            heading = tag("h3", with_label_word(group.title), " ", total)
        figures = (_figure(tile, side, group) for tile in tiles)
        blocks.append(tag("div.group", heading, tag("div.tiles", figures)))
    note = f"from {summary.layout.image.name}"
    if summary.classes and groups[0][0] and len(groups) < len(summary.classes.counts):
        note += f", for the first {len(groups):,} classes to occur"
    return _section("Samples", note, tag("div.groups", blocks, style=f"--side:{side}px"))


def _figure(tile: Tile, side: int, group: ClassCount | None) -> Html:
    title = tile.caption if group and tile.title == with_label_word(group.title) else tile.title
    where = f"{tile.number} {tile.name}".strip()
    size = "x".join(map(str, tile.size or ()))
    tip = " · ".join(filter(None, (where, tile.label, tile.caption, size, tile.problem)))
    caption = tag("figcaption", tag("span", title) if title else "", tag("small", where))
    return tag("figure", tag("div.mat", _picture(tile, side)), caption, title=tip)


def _picture(tile: Tile, side: int) -> Html:
    if (thumbnail := tile.thumbnail) is None:
        return tag("span.problem", tile.problem or "")
    is_small = 2 * max(thumbnail.size) <= side
    kind = "png" if is_small else "jpeg"
    thumbnail.save(stream := io.BytesIO(), kind, quality=85, subsampling=0)
    source = f"data:image/{kind};base64,{base64.b64encode(stream.getvalue()).decode()}"
    width, height = fitted(thumbnail.size, 1000)
    return tag(
        "div.picture.small" if is_small else "div.picture",
        tag("img", src=source, alt=f"Record {tile.record}"),
        map(_box, tile.visible_boxes()),
        style=f"width:{width / 10}%;height:{height / 10}%",
    )


def _box(box: StoredBox) -> Html:
    style = (
        f"left:{box.xmin:.2%};top:{box.ymin:.2%};width:{box.xmax - box.xmin:.2%};"
        f"height:{box.ymax - box.ymin:.2%};--colour:rgb{box_colour(box)}"
    )
    name = "div.box" + (".top" if box.ymin < 0.1 else "") + (".right" if box.xmin > 0.6 else "")
    return tag(name, tag("span", box.name) if box.name else "", style=style)
