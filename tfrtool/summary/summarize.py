"""From input files to their summary: what `inspect`, `diff`, `preview` and `index` call."""

from collections.abc import Sequence
from concurrent.futures import Executor

from tfrtool.conventions.describe import RecordDescription, describe_record
from tfrtool.conventions.roles import FeatureRoles
from tfrtool.example.arrays import Dimension
from tfrtool.kernel.types import Kind
from tfrtool.parallel import Progress
from tfrtool.records.inputs import Inputs, dataset_name
from tfrtool.stats.census import FeatureCensus
from tfrtool.stats.numbers import NumberStats
from tfrtool.summary.classes import classes_of
from tfrtool.summary.options import SummaryOptions
from tfrtool.summary.record_stats import RecordStats, StatsTable
from tfrtool.summary.remarks import remarks_on
from tfrtool.summary.result import FeatureSummary, Summary
from tfrtool.summary.scanning import scan_set


def summarize_inputs(
    inputs: Inputs, options: SummaryOptions, executor: Executor | None, progress: Progress | None
) -> Summary:
    """Read the files once. Several sets get a summary each, inside that of their total."""
    if progress:
        progress(0, None if options.limit else inputs.total_size())
    advance = progress and (lambda amount, _: progress(amount, None))  # keeps the bar's total
    if not inputs.sets:
        return summary_of(dataset_name(inputs), scan_set(inputs, options, executor, advance))
    sets = {name: scan_set(inputs.only(p), options, executor, advance) for name, p in inputs.sets}
    roles = next((each.roles for each in sets.values() if each.sizes.count), FeatureRoles())
    total = RecordStats(roles, options.message)
    for each in sets.values():
        total.merge(each)
    return summary_of(f"{len(sets)} sets", total, [summary_of(*each) for each in sets.items()])


def summary_of(name: str, found: RecordStats, sets: Sequence[Summary] = ()) -> Summary:
    channels, classes = found.channels, classes_of(found)
    return Summary(
        name=name,
        files=found.files,
        complete=found.complete,
        census=found.census,
        record_sizes=found.sizes,
        features=_features(found.census.features, found.features, found),
        feature_lists=_features(found.census.feature_lists, found.feature_lists, found),
        layout=found.roles,
        classes=classes,
        pixels=channels if channels.pictures or channels.unreadable else None,
        masks=found.masks if found.roles.mask else None,
        remarks=[] if sets else list(remarks_on(found, classes)),  # each set has its own
        head=[_describe(found, payload) for payload in found.head],
        head_numbers=found.head_numbers or list(range(len(found.head))),
        selected=found.selected,
        sets=sets,
        message=found.message.name if found.message else None,
    )


def _describe(found: RecordStats, payload: bytes) -> RecordDescription:
    if not found.message:
        return describe_record(payload, found.roles.unsigned)
    from tfrtool.summary.messages import describe_message

    return describe_message(found.message, payload)


def _features(
    censuses: dict[str, FeatureCensus], stats: StatsTable, found: RecordStats
) -> dict[str, FeatureSummary]:
    images = {image.name: image for image in found.roles.images}
    features = {}
    for name, census in sorted(censuses.items()):
        image = images.get(name)
        shape = tuple(_number_if_constant(size, found) for size in image.shape) if image else ()
        is_label = name == found.label and census.kind != Kind.FLOAT
        values = stats.get((name, census.kind))
        type_name = _declared_type(name, census, found)
        features[name] = FeatureSummary(census, values, image, shape, is_label, type_name)
    return features


def _declared_type(name: str, census: FeatureCensus, found: RecordStats) -> str | None:
    if found.message:
        return found.message.field(name).type_name
    is_unsigned = name in found.roles.unsigned and census.stored_kinds == [Kind.INT64]
    return "uint64" if is_unsigned else None


def _number_if_constant(size: Dimension, found: RecordStats) -> Dimension:
    stats = found.features.get((size, Kind.INT64)) if isinstance(size, str) else None
    return int(stats.min) if isinstance(stats, NumberStats) and stats.distinct == 1 else size
