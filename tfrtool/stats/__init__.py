"""Counters and sketches that merge, and the schema that follows from them."""
