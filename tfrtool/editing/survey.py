"""A first pass over the records for --set: their kinds, their keys and their classes' names."""

from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from tfrtool import kernel
from tfrtool.errors import UsageError
from tfrtool.example.arrays import Array
from tfrtool.example.columns import Columns, example_columns
from tfrtool.example.hashing import hash_columns
from tfrtool.kernel.types import Feature, Kind
from tfrtool.parallel import Progress
from tfrtool.records.inputs import Inputs
from tfrtool.records.reader import Block, FileReader
from tfrtool.records.scan import scan_files
from tfrtool.stats.class_names import SYNSETS, ClassNames, class_name_features


@dataclass
class Survey:
    """What some files' records hold."""

    records: int = 0
    kinds: dict[str, set[Kind]] = field(default_factory=lambda: defaultdict(set))  # by feature
    several: set[str] = field(default_factory=set)  # features whose length is not always 1
    feature_lists: set[str] = field(default_factory=set)
    keys: list[Array] = field(default_factory=list)  # the `key_hashes` of each block
    first_key: dict[str, Feature] = field(default_factory=dict)  # to show how keys are spelled
    # For each label feature and a feature that names its classes, the pairs that they hold.
    names: dict[tuple[str, str], ClassNames] = field(
        default_factory=lambda: defaultdict(ClassNames)
    )

    def add(self, block: Block, key: Sequence[str]) -> None:
        columns = example_columns(block)
        if not self.records:
            first = kernel.decode(block.cut(0, 1).payloads()[0])[1]
            if all(name in first and first[name][0] for name in key):
                self.first_key = {name: first[name] for name in key}
        self.records += len(block)
        self.feature_lists.update(columns.feature_lists)
        self.keys.append(key_hashes(columns, key))
        for name, column in columns.features.items():
            self.kinds[name].update(column.stored_kinds)
            if (column.lengths != 1).any():
                self.several.add(name)
        for label, text in (*class_name_features(columns).items(), SYNSETS):
            self.names[label, text].add(columns, {label: text}, block.place)

    def merge(self, other: "Survey") -> None:
        for pair, names in other.names.items():
            self.names[pair].merge(names, self.records)
        for name, kinds in other.kinds.items():
            self.kinds[name] |= kinds
        if not self.records:
            self.first_key = other.first_key
        self.records += other.records
        self.several |= other.several
        self.feature_lists |= other.feature_lists
        self.keys += other.keys


def key_hashes(columns: Columns, key: Sequence[str]) -> Array:
    """Sixteen bytes per row, which are equal where the features of `key` are."""
    features = {name: columns.features[name] for name in key if name in columns.features}
    hashes = hash_columns(Columns(columns.verdicts, features, {}))
    return hashes.view(np.dtype("V16")).ravel()


def survey_records(
    inputs: Inputs,
    key: Sequence[str],
    progress: Progress | None,
    jobs: int | None,
    executor: Executor | None,
) -> Survey:
    if inputs.total_size() is None:
        hint = "Save them to a file first."
        raise UsageError(
            "--set reads the records twice, so they cannot come from a pipe", hint=hint
        )
    survey, work = Survey(), partial(_survey_file, key)
    with closing(
        scan_files(inputs, work, jobs=jobs, executor=executor, progress=progress)
    ) as files:
        for file in files:
            survey.merge(file.value)
    return survey


def _survey_file(key: Sequence[str], reader: FileReader) -> Survey:
    survey = Survey()
    reader.warns = False  # the pass that writes will meet the same damage
    with closing(reader.blocks()) as blocks:
        for block in blocks:
            survey.add(block, key)
    return survey
