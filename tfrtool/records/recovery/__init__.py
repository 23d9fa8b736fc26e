"""Finding the intact records in a damaged file."""
