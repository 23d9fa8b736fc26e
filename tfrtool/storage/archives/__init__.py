"""Zip and tar files as folders that can only be read. Nothing is ever unpacked to disk."""
