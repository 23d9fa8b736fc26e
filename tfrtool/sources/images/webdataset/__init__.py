"""WebDataset's shards: tar files in which the members that share a key are one sample."""
