"""One module a command: flags in, one task called, the result rendered."""
