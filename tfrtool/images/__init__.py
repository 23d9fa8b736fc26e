"""Pictures: decoding, orientation, colour modes, resizing and encoding."""
