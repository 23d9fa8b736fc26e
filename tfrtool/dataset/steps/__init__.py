"""The sources and transformations, each a small Step with its Cursor."""
