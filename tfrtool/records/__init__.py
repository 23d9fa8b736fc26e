"""Records as bytes: storage, names, compression, framing and atomic output."""
