"""The engine of `index`: offset files, manifests and TFDS metadata."""
