"""The files that make a folder of shards a TFDS dataset."""

import json
import re
from collections.abc import Container, Sequence
from contextlib import ExitStack

from tfrtool import storage
from tfrtool.conventions.tfds_splits import Split, find_splits
from tfrtool.errors import DataError, ParseError, Place, UsageError
from tfrtool.kernel.types import Kind
from tfrtool.parallel import worker_count
from tfrtool.records.compression import detect_compression
from tfrtool.records.inputs import Inputs
from tfrtool.records.output import Output
from tfrtool.schema.field import Field
from tfrtool.schema.schema import load_schema
from tfrtool.sidecars import tfds_features
from tfrtool.sidecars.formats import Indexed, IndexOptions
from tfrtool.sidecars.tfds_features import Json, fixed_length
from tfrtool.sources.classes import read_classes
from tfrtool.summary.options import SummaryOptions
from tfrtool.summary.result import Summary
from tfrtool.summary.summarize import summarize_inputs
from tfrtool.text import suggestion

_MOST_CLASSES = 1_000_000  # a larger label is taken for an id


def write(inputs: Inputs, options: IndexOptions) -> Indexed:
    folder, name, splits = find_splits(inputs.paths)
    features_path = storage.join(folder, "features.json")
    info_path = storage.join(folder, "dataset_info.json")
    for path in (features_path, info_path):  # a refusal should come before the work
        Output(path, force=options.force, sharded=False)
    _require_plain(inputs)
    loaded = load_schema(options.schema)
    given = dict(loaded.features) if loaded else {}
    names = None if options.classes is None else _read_names(options.classes)

    summary_options = SummaryOptions(jobs=worker_count(options.jobs))
    summary = summarize_inputs(inputs, summary_options, options.executor, options.progress)
    _require_examples(summary)
    headers = tfds_features.picture_headers(inputs, summary, options)
    _check_given(given, summary, headers)
    class_counts, contents = _class_labels(summary, names, folder)
    # A plain `label:int64` in a schema adds nothing to a ClassLabel.
    for label in class_counts.keys() & given.keys():
        if (given[label].type, given[label].shape) == ("int64", ()):
            del given[label]
    features = tfds_features.describe_features(summary, given, headers, class_counts)
    info = _dataset_info(name, splits, summary)
    for path, content in ((features_path, features), (info_path, info)):
        contents[path] = (json.dumps(content, indent=2) + "\n").encode()
    return Indexed("tfds", summary.files, _write_together(contents, options.force, inputs.paths))


def _write_together(contents: dict[str, bytes], force: bool, inputs: Sequence[str]) -> list[str]:
    """Write small files, none of which appears before all are complete."""
    with ExitStack() as stack:
        outputs = [
            stack.enter_context(Output(path, force=force, inputs=inputs, sharded=False))
            for path in contents
        ]
        for output, data in zip(outputs, contents.values(), strict=True):
            with output.open() as stream:
                stream.write(data)
        return [path for output in outputs for path in output.commit()]


def _require_plain(inputs: Inputs) -> None:
    for path in inputs.paths:
        if (compression := detect_compression(storage.read_bytes(path, 12))) != "none":
            raise UsageError(
                f"TFDS reads only uncompressed files, and {path} is {compression}",
                hint="Make a plain copy: tfrtool repack FILES -o NAME-train@N.tfrecord",
            )


def _require_examples(summary: Summary) -> None:
    if summary.feature_lists:
        found = "these are SequenceExamples"
    elif summary.census.other_records:
        found = "some records are not"
    elif not summary.features:
        found = "there are no features"
    else:
        return
    raise ParseError(f"TFDS reads Examples, and {found}", hint="`tfrtool inspect` shows more.")


def _check_given(given: dict[str, Field], summary: Summary, pictures: Container[str]) -> None:
    for name, field in given.items():
        if name not in summary.features:
            hint = suggestion(name, summary.features)
            raise ParseError("no record has it", feature=name, hint=hint)
        if field.is_image_file and name not in pictures:
            raise ParseError("TFDS needs one JPEG, PNG, GIF or BMP in each record", feature=name)


def _read_names(path: str) -> dict[int, str]:
    return read_classes(path, 0).names()


def _class_labels(
    summary: Summary, given: dict[int, str] | None, folder: str
) -> tuple[dict[str, int], dict[str, bytes]]:
    """Return {label feature: number of classes} and {path: class names to write}, or empty."""
    classes, labels = summary.classes, []
    if classes:
        feature = summary.features[classes.feature]
        if feature.census.kind == Kind.INT64 and fixed_length(feature, summary) == 1:
            labels = [int(each.label) for each in classes.counts]
    # TFDS marks a record that has no label with -1.
    if not classes or not labels or min(labels) < -1 or not 0 <= max(labels) < _MOST_CLASSES:
        if given:
            raise UsageError("--classes needs a label: one int64 from 0 up in each record")
        return {}, {}
    path = storage.join(folder, f"{classes.feature.replace('/', '.')}.labels.txt")
    stored = {int(each.label): each.name for each in classes.counts if each.name}
    uses_old_file = not (given or stored) and storage.exists(path)  # TFDS will read it anyway
    names = given or stored or (_read_names(path) if uses_old_file else {})
    if (given or uses_old_file) and (unnamed := set(labels) - {-1, *names}):
        place = Place(path if uses_old_file else None)
        raise DataError(f"the classes have no name for the label {min(unnamed)}", place)
    count = max([*labels, *names]) + 1
    lines = [" ".join(names.get(label, "").split()) or str(label) for label in range(count)]
    is_plain_name = re.fullmatch(r"[\w/. -]{1,200}", classes.feature)  # it goes into a file name
    if not names or uses_old_file or len(set(lines)) < count or not is_plain_name:
        return {classes.feature: count}, {}
    return {classes.feature: count}, {path: "".join(f"{line}\n" for line in lines).encode()}


def _dataset_info(name: str, splits: list[Split], summary: Summary) -> Json:
    files = {each.path: each for each in summary.files}
    described = [
        {
            "name": split.name,
            "filepathTemplate": split.template,
            "numBytes": str(sum(files[path].bytes for path in split.paths)),
            "shardLengths": [str(files[path].records) for path in split.paths],
        }
        for split in splits
    ]
    return {"name": name, "version": "1.0.0", "fileFormat": "tfrecord", "splits": described}
