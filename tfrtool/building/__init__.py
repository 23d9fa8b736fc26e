"""The engine of `create`: planning and writing the shards."""
