"""The one way to files, buckets and the web. A path is a string: a local one, a URL, or `-`."""

from tfrtool.storage.operations import *  # noqa: F403
from tfrtool.storage.pins import pinned as pinned
from tfrtool.storage.pins import pinned_like as pinned_like
