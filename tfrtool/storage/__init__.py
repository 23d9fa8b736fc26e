"""The one way to files, buckets and the web. A path is a string: a local one, a URL, or `-`.

`data.zip` is a file, while `data.zip/` is the folder of what it holds, and so for a tar.
"""

from tfrtool.storage.many import existing as existing
from tfrtool.storage.many import fetching_ahead as fetching_ahead
from tfrtool.storage.many import fetching_all as fetching_all
from tfrtool.storage.many import pin_all as pin_all
from tfrtool.storage.many import side_by_side as side_by_side
from tfrtool.storage.operations import *  # noqa: F403
from tfrtool.storage.options import StorageOptions as StorageOptions
from tfrtool.storage.options import takes_options as takes_options
from tfrtool.storage.options import using_options as using_options
from tfrtool.storage.paths import is_root as is_root
from tfrtool.storage.paths import join as join
from tfrtool.storage.paths import split as split
from tfrtool.storage.paths import with_suffix as with_suffix
from tfrtool.storage.pins import pinned as pinned
from tfrtool.storage.pins import pinned_like as pinned_like
from tfrtool.storage.urls import has_archive_name as has_archive_name
from tfrtool.storage.urls import has_extension as has_extension
from tfrtool.storage.urls import is_url as is_url
from tfrtool.storage.urls import is_web as is_web
from tfrtool.storage.urls import split_tail as split_tail
from tfrtool.storage.urls import without_tail as without_tail
