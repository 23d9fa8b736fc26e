"""`create`: settle the arguments, then list the images, plan, build and commit."""

from collections.abc import Sequence
from concurrent.futures import Executor
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, Protocol

from tfrtool.building.build import Build
from tfrtool.building.class_file import ClassFile
from tfrtool.building.destination import Destination
from tfrtool.building.estimate import estimate_images
from tfrtool.building.maker import RecordMaker
from tfrtool.building.parts import joining_parts
from tfrtool.building.plan import Plan, make_plan
from tfrtool.building.result import Created
from tfrtool.errors import UsageError, check_choice
from tfrtool.images.recipe import Colour, SizeArg
from tfrtool.packing.splits import SplitArg, check_template, parse_split, split_key
from tfrtool.parallel import Progress, worker_count
from tfrtool.records.compression import choose_compression
from tfrtool.records.inputs import as_names
from tfrtool.records.output import claiming
from tfrtool.schema.schema import SchemaArg
from tfrtool.selection.keys import key_names
from tfrtool.selection.names import Names
from tfrtool.sizes import parse_part, parse_size
from tfrtool.sources.images.kinds import list_images
from tfrtool.sources.images.label_source import LabelSource
from tfrtool.sources.images.listing import Listing
from tfrtool.storage import PathArg, StorageOptions, takes_options
from tfrtool.tasks.create.journal import Journal, claim_journal, undo_interrupted_commit
from tfrtool.tasks.create.meaning import meaning_of
from tfrtool.tasks.create.request import ImageFlags, ImageRequest, settle


class ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


@takes_options
def create(
    source: PathArg | Sequence[PathArg] | ArrowStream,
    labels: PathArg | None = None,
    output: PathArg | None = None,
    *,
    # Labels
    encoding: str | None = None,
    path_column: str | int | None = None,
    label_column: str | int | Sequence[str | int] | None = None,
    label_type: str | None = None,
    label_separator: str | None = None,
    classes: PathArg | None = None,
    box_frame: str | None = None,
    masks: PathArg | None = None,
    mask_suffix: str | None = None,
    # Images
    size: SizeArg | None = None,
    fit: str = ImageFlags.fit,
    resample: str = ImageFlags.resample,
    mode: str | None = None,
    threshold: int = ImageFlags.threshold,
    background: str | Colour = ImageFlags.background,
    dtype: str = ImageFlags.dtype,
    encode: str | None = None,
    quality: int = ImageFlags.quality,
    max_pixels: int = ImageFlags.max_pixels,
    on_error: str = ImageFlags.on_error,
    # Records
    schema: SchemaArg | None = None,
    layout: str | None = None,
    image_key: str | None = None,
    label_key: str | None = None,
    # Order and output
    shuffle: bool | None = None,
    seed: int = 0,
    split: SplitArg | None = None,
    stratify: str | None = None,
    split_by: str | int | None = None,
    group: str | int | None = None,
    stable: bool = False,
    key: Names = None,
    compression: str | None = None,
    shard_size: int | str | None = None,
    part: str | tuple[int, int] | None = None,
    force: bool = False,
    resume: bool = False,
    dry_run: bool = False,
    jobs: int | None = None,
    executor: Executor | None = None,
    progress: Progress | None = None,
    storage_options: StorageOptions | None = None,
) -> Created:
    """Build records: `create(images, labels, output)`, or `create(source, output)`.

    `source` may be a table, arrays or `-`, whose rows keep their order unless `shuffle` is true.
    A table is a file, a pandas or Polars frame, or any other object with `__arrow_c_stream__`.
    A list of files, a glob or a folder of tables is read as one table. With `size`, `encode` or
    `layout`, a Hugging Face image column is converted as the images of a folder are.

    `labels` is a label list, COCO JSON, a folder of Pascal VOC XML, or a CSV of boxes. Without it,
    each subfolder of `images` is a class. By default the images are shuffled, resized to 128x128
    and stored as raw RGB. The keywords are the flags of `tfrtool create`, and None stands for a
    flag's default; `size="none"` keeps each image's size. With an `executor`, each shard is a task
    that reads its images and writes its file where it runs, on `jobs` threads.

    With `split`, `group` keeps the records with one value of a column in one split, and `stable`
    splits by a hash of `group`, `key` or the path.
    """
    if output is None:
        labels, output = None, labels
    if output is None:
        raise UsageError("no output is named", hint="Give IMAGES, LABELS if any, and OUTPUT.")
    (output,) = as_names([output])
    classes, masks = (None if path is None else as_names(path)[0] for path in (classes, masks))
    check_choice("--on-error choice", on_error, ("raise", "skip"))
    worker_count(jobs)
    if split is not None and split_by is not None:
        raise UsageError("--split and --split-by cannot be combined", hint="Choose one.")
    if split is not None or split_by is not None:
        check_template(output, splitting=True)
    if key is not None and (group is not None or not stable):
        raise UsageError("--key is for --stable without --group", hint="Leave it out.")

    destination = Destination(
        path=output,
        inputs=[path for path in (classes, masks) if path],
        compression=choose_compression(output, compression),
        shard_size=None if shard_size is None else parse_size(shard_size),
        split_shares=None if split is None else parse_split(split),
        split_key=split_key(split, stratify, group, stable, key_names("--key", key)),
        shuffle=shuffle,
        seed=seed,
        part=None if part is None else parse_part(part),
        force=force,
        resume=resume,
        dry_run=dry_run,
        jobs=jobs,
        executor=executor,
        progress=progress,
    )
    flags = ImageFlags(
        path_column=path_column,
        label_column=label_column,
        label_type=label_type,
        label_separator=label_separator,
        classes=classes,
        box_frame=box_frame,
        masks=masks,
        mask_suffix=mask_suffix,
        size=size,
        fit=fit,
        resample=resample,
        mode=mode,
        threshold=threshold,
        background=background,
        dtype=dtype,
        encode=encode,
        quality=quality,
        max_pixels=max_pixels,
        on_error=on_error,
        layout=layout,
        image_key=image_key,
        label_key=label_key,
    )
    given = meaning_of(source, labels, schema is not None)
    destination = replace(destination, inputs=[*given.paths, *destination.inputs])
    if resume and not dry_run:  # first, or its renamed shards would be refused as existing
        undo_interrupted_commit(destination)
    request = settle(given, flags, destination, encoding, schema, split, stratify, split_by)
    if isinstance(request, ImageRequest):
        return _create_from_images(request)
    from tfrtool.tasks.create.tables import create_from_tables

    return create_from_tables(request)


def _create_from_images(request: ImageRequest) -> Created:
    destination = request.destination
    images = list_images(LabelSource(request.roots, request.labels, request.label_options))
    maker = request.maker_for(images.layout)
    plan = make_plan(images, destination)
    class_file = ClassFile(images.classes, images.layout, request.label_options, destination)
    if destination.dry_run:
        created = estimate_images(plan, images.listing, maker, destination)
    else:
        created = _build(plan, images.listing, maker, class_file, destination)
    created.classes, created.classes_file = dict(images.classes), class_file.path
    skipped = [*images.skipped, *created.skipped]
    created.skipped = sorted(skipped, key=lambda each: (each.line or 0, each.path or ""))
    return created


def _build(
    plan: Plan, listing: Listing, maker: RecordMaker, class_file: ClassFile, to: Destination
) -> Created:
    journal = Journal(to, listing.digest(), maker)
    outputs = {split: to.output(split, journal.token(split)) for split in plan}
    with ExitStack() as stack:
        resuming = False
        if not any(output.is_stream for output in outputs.values()):
            stack.enter_context(claiming(outputs.values()))
            stack.enter_context(claim_journal(to))
            resuming = journal.begin(list(plan))
        build = Build(plan, maker, to, outputs, resuming)
        stack.enter_context(journal.clearing_up(build))
        build.write_shards(listing.origin)
        class_file.write()
        with joining_parts(to, list(outputs.values()), journal.build_id()):
            files = build.commit()
    return build.report(files)
