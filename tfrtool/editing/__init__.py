"""The engine of `repack`: what happens to each record between reading and packing."""
