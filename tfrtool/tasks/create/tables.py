"""`create` for tables: survey them, settle one schema, then build."""

from collections.abc import Sequence
from dataclasses import replace

from tfrtool import storage
from tfrtool.building.class_file import ClassFile
from tfrtool.building.picture_plan import plan_pictures
from tfrtool.building.picture_rows import PictureRows
from tfrtool.building.result import Created
from tfrtool.building.table import build_table
from tfrtool.building.table_estimate import estimate_table
from tfrtool.building.table_feed import FedTable, TableFeed
from tfrtool.errors import UsageError, import_extra, warn
from tfrtool.records.split_names import PLACEHOLDER, are_several_splits, named_splits
from tfrtool.sources.tables.opening import table_schema
from tfrtool.sources.tables.settling import Surveyor
from tfrtool.sources.tables.table import Frame
from tfrtool.tasks.create.request import TableRequest
from tfrtool.text import listed


def create_from_tables(request: TableRequest) -> Created:
    to, sources, wanted = request.destination, request.tables.sources, request.pictures
    for archive in dict.fromkeys(filter(None, map(storage.archive_around, request.tables.paths))):
        storage.open_archive(archive)  # for its warnings
    schema = replace(
        table_schema(request.schema),
        partitions=request.tables.partitions,
        converts_pictures=wanted is not None,
    )
    splits = dict(zip(sources, _splits_by_name(request), strict=True))
    pictures = class_file = row_count = None
    label: str | None = "label"
    key = to.split_key
    if sources[1:] or wanted:  # one plain table needs no survey, and may be a pipe
        surveyor = Surveyor(schema, request.encoding, to.jobs, to.executor)
        tables = surveyor.survey([_rereadable(source) for source in sources])
        if wanted:
            if not tables[0].picture_columns:
                raise wanted.refusal
            is_resized = wanted.maker.recipe.size is not None
            plan = plan_pictures(tables, wanted.label_options, surveyor, is_resized)
            pictures = PictureRows(plan, wanted.maker)
            label = None if plan.is_caption else plan.label
            if key.stable and not key.names:
                key = replace(key, names=(f"{plan.picture}/path",))
            class_file = ClassFile(plan.classes, None, wanted.label_options, to)
        if sources[1:]:
            schema, row_count = surveyor.settle(tables), sum(each.row_count for each in tables)
        sources = [table.source for table in tables]
    feed = TableFeed(
        [FedTable(source, number, splits.get(source)) for number, source in enumerate(sources)],
        schema=schema,
        encoding=request.encoding,
        split=request.split,
        split_by=request.split_by,
        stratify=request.stratify,
        key=key,
        seed=to.seed,
        label=label,
        pictures=pictures,
        jobs=to.jobs,
        row_count=row_count,
    )
    created = estimate_table(feed, to) if to.dry_run else build_table(feed, to, class_file)
    if pictures and class_file:
        created.classes, created.classes_file = dict(pictures.plan.classes), class_file.path
    return created


def _rereadable(source: str | Frame) -> str | Frame:
    if isinstance(source, str):
        return source
    import_extra("pyarrow", "parquet", "reading a frame")
    from tfrtool.sources.tables.frame import rereadable

    return rereadable(source)


def _splits_by_name(request: TableRequest) -> Sequence[str | None]:
    """Each table's split, if the output has {split} and no flag says how to fill it."""
    paths = [str(source) for source in request.tables.sources]
    names = named_splits(paths)
    is_split_by_flag = request.split is not None or request.split_by is not None
    if PLACEHOLDER in request.destination.path and not is_split_by_flag and any(names):
        if unnamed := [path for path, name in zip(paths, names, strict=True) if not name]:
            raise UsageError(
                f"there is no split, such as train or test, in the name of {listed(unnamed, 3)}",
                hint="Rename it or leave it out, or pass --split or --split-by.",
            )
        return names
    found = sorted(set(filter(None, names)))
    if are_several_splits(found) and request.split_by is None:
        warn(
            f"tables of the splits {listed(found)} are mixed. To keep them apart, put "
            f"{PLACEHOLDER} in the output's name{', and leave out --split' * is_split_by_flag}."
        )
    return [None] * len(paths)
