"""Hugging Face's metadata files."""
