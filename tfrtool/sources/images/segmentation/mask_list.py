"""A list with a picture and its mask on each line, or with only the stems of the pictures."""

import re
from dataclasses import replace
from itertools import islice

from tfrtool.errors import DataError, Place, warn
from tfrtool.sources.images.collector import Collector
from tfrtool.sources.images.compact_strings import AMBIGUOUS, batches
from tfrtool.sources.images.folder import IMAGE_EXTENSION, NO_EXTENSION, has_image_name
from tfrtool.sources.images.label_source import LabelSource
from tfrtool.sources.images.listing import LabelledImages
from tfrtool.sources.images.lists.columns import LABEL_WORD, key_columns
from tfrtool.sources.images.lists.dialect import COMMENT_MARKS, dialect_guesses
from tfrtool.sources.images.lists.header import LABEL_HEADINGS, ListHead, bare_heading, cell_at
from tfrtool.sources.images.lists.key_notes import with_key_columns
from tfrtool.sources.images.segmentation.mask_classes import mask_classes
from tfrtool.sources.images.segmentation.mask_folder import masks_folder, with_masks
from tfrtool.sources.images.segmentation.mask_notes import MaskNoteReader, Unlabelled, mask_note
from tfrtool.sources.images.segmentation.mask_pairs import MaskPairs
from tfrtool.text import listed

_SAMPLE_LINES = 200
_PATH_END = re.compile(rf"""{IMAGE_EXTENSION}(?![^\s,;|"'])""")
_MASK_WORD = re.compile("mask|seg|annot|label|trimap|gtfine|(?<![a-z])gt(?![a-z])", re.IGNORECASE)


def matches(source: LabelSource) -> bool:
    """Unless masks are asked for, a list with a label beside its two paths is a label list."""
    options = source.options
    if not _has_pairs(source):
        return options.wants_masks and source.head.width == 1
    if options.wants_masks:
        return True
    if options.type or options.wants_boxes:
        return False
    head = _head(source)
    paths = _path_columns(head)
    if len(paths) < 2:
        return False
    if options.label_column:
        return any(options.label_column in (head.heading(c), str(c + 1)) for c in paths)
    taken = {*paths, head.split_column, *key_columns(head).values()}
    others = [column for column in range(head.width) if column not in taken]
    headings = [bare_heading(head.heading(column)) for column in others]
    if any(_MASK_WORD.search(head.heading(column)) for column in paths):
        return not any(each in LABEL_HEADINGS or LABEL_WORD.search(each) for each in headings)
    return set(headings) <= {"id", "index", "split"}


def _sample(source: LabelSource) -> list[str]:
    lines = (line for line in source.text.lines() if line.strip(" \t,;"))
    rows = (line for line in lines if not line.startswith(COMMENT_MARKS))
    return list(islice(rows, _SAMPLE_LINES))


def _has_pairs(source: LabelSource) -> bool:
    counts = [count for line in _sample(source) if (count := len(_PATH_END.findall(line)))]
    return 2 * sum(count > 1 for count in counts) >= max(1, len(counts))


def _head(source: LabelSource, collector: Collector | None = None) -> ListHead:
    """The list's first lines. A path column is named, since both would fit equally well."""
    column = dialect_guesses(_sample(source), source.folder)[0].column
    options = replace(source.options, path_column=source.options.path_column or str(column + 1))
    return ListHead(source.text, collector or Collector(source.folder, source.path, True), options)


def _path_columns(head: ListHead) -> list[int]:
    columns = {column: head.values(column) for column in range(max(map(len, head.rows)))}
    return [
        c for c, values in columns.items() if 2 * sum(map(has_image_name, values)) > len(values)
    ]


def read(source: LabelSource) -> LabelledImages:
    return _read_pairs(source) if _has_pairs(source) else _read_stems(source)


def _read_stems(source: LabelSource) -> LabelledImages:
    head, collector, options = source.head, source.collector, source.options
    classes = mask_classes(source)
    collector.rule = head.rule
    collector.expected.add(NO_EXTENSION)
    for batch in batches(head.data_rows()):
        stems = [" ".join(cells) for _, cells in batch]
        collector.add(stems, [line for line, _ in batch], [""] * len(batch))
    listing = collector.checked_listing(Unlabelled())
    collector.report_repeats(listing)
    pairs = MaskPairs(source.folder, masks_folder(source, options.masks), options.mask_suffix)
    return with_masks(LabelledImages(listing, {}, collector.skipped), pairs, classes, source)


def _read_pairs(source: LabelSource) -> LabelledImages:
    collector, options = source.collector, source.options
    head, classes = _head(source, collector), mask_classes(source)
    masks = masks_folder(source, options.masks)
    picture, mask = _choose_columns(head, source)
    split = head.split_column
    used = picture, mask, split, *key_columns(head).values()
    if unused := [column for column in range(head.width) if column not in used]:
        warn(f"{source.path}: left out {listed(map(head.describe, unused))}.")
    collector.rule = source.folder.choose_rule(head.values(picture))
    rule = masks.choose_rule(head.values(mask))
    for batch in batches(head.data_rows()):
        written = [[cell_at(cells, c) for _, cells in batch] for c in (picture, mask)]
        files = source.folder.find(written[0], collector.rule), masks.find(written[1], rule)
        paths, lines, notes = [], [], []
        for (line, cells), path, mask_path, file, found in zip(
            batch, *written, *files, strict=True
        ):
            part = "" if split is None else cell_at(cells, split)
            if not (path and mask_path):
                collector.refuse(line, "no mask" if path else "no path", path or None)
            elif split is not None and not part:
                collector.refuse(line, "no split", path)
            elif found == AMBIGUOUS:
                collector.refuse(line, f"several files match its mask {mask_path}", path)
            elif found < 0 or (masks is source.folder and found == file):
                hint = f"Masks are looked up in {masks.root}, and --masks names another folder."
                collector.refuse(line, f"there is no mask {mask_path}", path, hint)
            else:
                paths.append(path)
                lines.append(line)
                notes.append(mask_note(masks.names[found], part))
        collector.add(paths, lines, notes)
    listing = collector.checked_listing(MaskNoteReader(masks.root, classes, Unlabelled()))
    collector.report_repeats(listing)
    has_splits = split is not None
    images = LabelledImages(listing, classes.names, collector.skipped, has_splits, "segmentation")
    return with_key_columns(images, head, picture)


def _choose_columns(head: ListHead, source: LabelSource) -> tuple[int, int]:
    """The picture's column and the mask's. The picture comes first, unless words say otherwise."""

    def looks_like_masks(column: int) -> bool:
        return any(map(_MASK_WORD.search, [head.heading(column), *head.values(column)[:1]]))

    options = source.options
    picture, mask = (
        None if name is None else head.column(name)
        for name in (options.path_column, options.label_column)
    )
    free = [column for column in _path_columns(head) if column not in (picture, mask)]
    if picture is None and free:
        picture = min(free, key=looks_like_masks)
        free.remove(picture)
    if suffix := options.mask_suffix:
        free = [column for column in free if suffix in head.values(column)[0]]
    if mask is None and len(free) == 1:
        mask = free[0]
    if picture is None or mask is None or picture == mask:
        hint = "Name the images' column in --path-column, and the masks' in --label-column."
        raise DataError("cannot tell which column has the masks", Place(source.path), hint=hint)
    if not options.label_column:
        head.assumed.append(f"masks are in {head.describe(mask)}")
    return picture, mask
