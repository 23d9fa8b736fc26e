"""The formats of captions."""
