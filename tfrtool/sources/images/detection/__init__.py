"""The formats of boxes."""
