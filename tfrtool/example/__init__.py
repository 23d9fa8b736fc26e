"""Example and SequenceExample to and from NumPy: schemas, specs, parsing and encoding."""
