"""Building records from images and labels, or from a table."""

from tfrtool.tasks.create.task import create

__all__ = ["create"]
