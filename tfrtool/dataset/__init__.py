"""The lazy pipeline: sources, transformations and iterators."""
