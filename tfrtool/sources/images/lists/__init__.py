"""Label lists: their dialect, header and columns."""
