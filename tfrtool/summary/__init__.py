"""The tallies behind `inspect`."""
