"""Captions in text files."""

from tfrtool.sources.images.label_source import LabelSource
from tfrtool.sources.images.listing import LabelledImages


def matches(source: LabelSource) -> bool:
    return False


def read(source: LabelSource) -> LabelledImages:
    raise NotImplementedError
