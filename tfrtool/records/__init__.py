"""Records as bytes: names, compression, framing, offsets and atomic output."""
