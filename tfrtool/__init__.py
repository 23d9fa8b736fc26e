"""Build, read, check and reshape TFRecord datasets, without TensorFlow."""

from importlib import import_module

__version__ = "0.1.0"

# A module loads when one of its names is first used, so that `import tfrtool` costs nothing.
_MODULES = {
    "AUTOTUNE": "dataset.step",
    "Dataset": "dataset.dataset",
    "FixedLengthRecordDataset": "dataset.files",
    "TFRecordDataset": "dataset.files",
    "TextLineDataset": "dataset.files",
    "Iterator": "dataset.iterator",
    "INFINITE_CARDINALITY": "dataset.step",
    "UNKNOWN_CARDINALITY": "dataset.step",
    "placeholder": "dataset.placeholder",
    "set_seed": "dataset.random",
    "TensorSpec": "dataset.structure",
    "DataError": "errors",
    "DataLossError": "errors",
    "FailedPreconditionError": "errors",
    "MissingFileError": "errors",
    "OutOfRangeError": "errors",
    "ParseError": "errors",
    "SchemaError": "errors",
    "StateError": "errors",
    "StorageError": "errors",
    "TfrtoolError": "errors",
    "TfrtoolWarning": "errors",
    "UsageError": "errors",
    "decode_raw": "example.decoders",
    "decode_example": "example.decoding",
    "decode_sequence_example": "example.decoding",
    "encode_example": "example.encoding",
    "encode_examples": "example.encoding",
    "encode_sequence_example": "example.encoding",
    "Ragged": "example.ragged",
    "Schema": "example.schema",
    "FixedLenFeature": "example.specs",
    "FixedLenSequenceFeature": "example.specs",
    "VarLenFeature": "example.specs",
    "parse_example": "example.specs",
    "parse_single_example": "example.specs",
    "parse_single_sequence_example": "example.specs",
    "parse_tensor": "example.tensor",
    "decode_image": "images.arrays",
    "RecordFile": "records.random_access",
    "read_records": "records.reader",
    "RecordWriter": "records.writer",
    "write_records": "records.writer",
    "count_records": "tasks.count",
    "create": "tasks.create",
    "diff": "tasks.diff",
    "export": "tasks.export",
    "index": "tasks.index",
    "preview": "tasks.preview",
    "repack": "tasks.repack",
    "repair": "tasks.repair",
    "slice_records": "tasks.slice",
    "summarize": "tasks.summarize",
    "validate": "tasks.validate",
}

__all__ = list(_MODULES)


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module 'tfrtool' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"tfrtool.{_MODULES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted(__all__)
