"""The rules behind `validate`."""
