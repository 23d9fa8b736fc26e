"""Pairing pictures with their masks."""
