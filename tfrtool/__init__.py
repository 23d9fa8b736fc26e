"""Build, read, check and reshape TFRecord datasets, without TensorFlow."""

from importlib import import_module

__version__ = "0.1.0"

# A module loads when one of its names is first used, so that `import tfrtool` is instant.
# __init__.pyi lists the same names for type checkers.
_EXPORTS = {
    "dataset.conversion": ["serialize_tensor"],
    "dataset.dataset": ["Dataset"],
    "dataset.files": ["FixedLengthRecordDataset", "TFRecordDataset", "TextLineDataset"],
    "dataset.iterator": ["Iterator"],
    "dataset.options": ["Options"],
    "dataset.placeholder": ["placeholder"],
    "dataset.random": ["set_seed"],
    "dataset.specs": ["DatasetSpec", "TensorSpec"],
    "dataset.step": ["AUTOTUNE", "INFINITE_CARDINALITY", "UNKNOWN_CARDINALITY"],
    "errors": [
        "DataError",
        "DataLossError",
        "FailedPreconditionError",
        "MissingFileError",
        "OutOfRangeError",
        "ParseError",
        "SchemaError",
        "StateError",
        "StorageError",
        "TfrtoolError",
        "TfrtoolWarning",
        "UsageError",
    ],
    "decoders.raw": ["decode_raw"],
    "example.decoding": ["decode_example", "decode_sequence_example"],
    "example.encoding": ["encode_example", "encode_examples", "encode_sequence_example"],
    "example.ragged": ["Ragged"],
    "schema.schema": ["Schema"],
    "parsing.specs": ["FixedLenFeature", "FixedLenSequenceFeature", "VarLenFeature"],
    "parsing.tf_io": [
        "parse_example",
        "parse_sequence_example",
        "parse_single_example",
        "parse_single_sequence_example",
    ],
    "decoders.tensor": ["parse_tensor"],
    "images.pixel_arrays": ["decode_image"],
    "images.tf_io": ["decode_jpeg", "decode_png"],
    "records.random_access": ["RecordFile"],
    "records.reader": ["read_records"],
    "records.writer": ["RecordWriter", "write_records"],
    "tasks.count": ["count_records"],
    "tasks.create": ["create"],
    "tasks.diff": ["diff"],
    "tasks.export": ["export"],
    "tasks.index": ["index"],
    "tasks.load": ["dataset_info", "load"],
    "tasks.preview": ["preview"],
    "tasks.reader_code": ["reader_code"],
    "tasks.repack": ["repack"],
    "tasks.repair": ["repair"],
    "tasks.slice": ["slice_records"],
    "tasks.summarize": ["summarize"],
    "tasks.to_arrow": ["to_arrow"],
    "tasks.validate": ["validate"],
}
_MODULES = {name: module for module, names in _EXPORTS.items() for name in names}

__all__ = sorted(_MODULES)


def __getattr__(name: str) -> object:
    if name in ("keras", "torch"):
        return import_module(f"tfrtool.{name}")
    if name not in _MODULES:
        raise AttributeError(f"module 'tfrtool' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"tfrtool.{_MODULES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
