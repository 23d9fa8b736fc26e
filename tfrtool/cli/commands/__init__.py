"""One module per command: flags in, one task called, the result rendered."""
