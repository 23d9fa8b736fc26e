"""One pass over the records, to learn what a program must say in order to read them all."""

from contextlib import closing
from dataclasses import dataclass, field, replace

from tfrtool import storage
from tfrtool.conventions.features import read_record
from tfrtool.errors import warn
from tfrtool.example.columns import parse_columns
from tfrtool.kernel.types import HEADER_SIZE
from tfrtool.parallel import Progress
from tfrtool.programs.pictures import Decoding, PictureTally, Undecodable
from tfrtool.programs.source import literal
from tfrtool.records.compression import detect_compression
from tfrtool.records.inputs import Inputs
from tfrtool.records.scan import LimitedReader
from tfrtool.schema.schema import Schema
from tfrtool.stats.census import Census, FeatureCensus
from tfrtool.summary.options import SummaryOptions
from tfrtool.summary.roles import roles_for_showing
from tfrtool.text import counted


@dataclass(frozen=True)
class Survey:
    inputs: Inputs
    compressions: list[str]  # of each file
    schema: Schema | None = None  # as stored, with no decoding. None leaves the records as bytes.
    pictures: list[Decoding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # for the program's comments


def survey(
    options: SummaryOptions, formats: frozenset[str], progress: Progress | None, inputs: Inputs
) -> Survey:
    """`formats` are the kinds of picture file that the program's library can decode."""
    census, tallies, is_complete = _scan(inputs, options, progress)
    heads = storage.side_by_side(lambda path: storage.read_bytes(path, HEADER_SIZE), inputs.paths)
    found = Survey(inputs, list(map(detect_compression, heads)))
    if not is_complete:
        found.notes.append(f"This fits the first {counted(census.records, 'record')}.")
    census = replace(
        census,
        features=_of_one_kind(census.features, found.notes),
        feature_lists=_of_one_kind(census.feature_lists, found.notes),
        sizes={},  # so that the schema decodes nothing
    )
    if census.other_records:
        found.notes.append("Not all records are Examples, so they come as bytes.")
    elif census.features or census.feature_lists:
        census.check_width()
        found = replace(found, schema=(schema := census.schema()))
        for tally in tallies:
            try:
                found.pictures.append(tally.decoding(schema, formats))
            except Undecodable as reason:
                found.notes.append(f"{literal(tally.image.name)} is not decoded: {reason}.")
    for note in found.notes:
        warn(note)
    return found


def _scan(
    inputs: Inputs, options: SummaryOptions, progress: Progress | None
) -> tuple[Census, list[PictureTally], bool]:
    census, reader = Census(), LimitedReader(inputs, options.limit, progress)
    tallies: list[PictureTally] = []
    with closing(reader.blocks()) as blocks:
        for block in blocks:
            payloads = block.payloads()
            if not census.records:
                roles = roles_for_showing(payloads, options)
                tallies = [PictureTally(each, each.name in roles.masks) for each in roles.images]
            census.add(parse_columns(payloads))
            for record in map(read_record, payloads if tallies else ()):
                for tally in tallies:
                    tally.add(record)
    return census, tallies, reader.complete


def _of_one_kind(features: dict[str, FeatureCensus], notes: list[str]) -> dict[str, FeatureCensus]:
    for name, census in features.items():
        if len(census.stored_kinds) > 1:
            kinds = " and ".join(kind.label for kind in census.stored_kinds)
            notes.append(f"{literal(name)} is left out: it is stored as {kinds}.")
    return {name: census for name, census in features.items() if len(census.stored_kinds) <= 1}
