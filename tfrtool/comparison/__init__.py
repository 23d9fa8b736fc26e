"""The engine of `diff`: pairing records, and describing how they differ."""
