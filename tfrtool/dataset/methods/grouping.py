"""The methods that gather elements into windows, by position or by key."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from tfrtool.dataset.arguments import function_argument, integer_argument, integers_argument
from tfrtool.dataset.methods.base import Methods, checked_dataset, dataset_of, deferrable
from tfrtool.dataset.steps.grouping import Buckets, Groups
from tfrtool.dataset.steps.window import Window
from tfrtool.errors import UsageError

if TYPE_CHECKING:
    from tfrtool.dataset.dataset import Dataset


class GroupingMethods(Methods):
    @deferrable
    def window(
        self,
        size: int,
        shift: int | None = None,
        stride: int = 1,
        drop_remainder: bool = False,
        name: str | None = None,
    ) -> "Dataset":
        """Datasets of `size` elements that are `stride` apart. A new one starts every `shift`.

        Of nested elements, a window has the same nesting, with a dataset for each component.
        """
        size, stride = integer_argument("size", size, 1), integer_argument("stride", stride, 1)
        shift = size if shift is None else integer_argument("shift", shift, 1)
        return dataset_of(Window(self._step, size, shift, stride, bool(drop_remainder)))

    @deferrable
    def group_by_window(
        self,
        key_func: Callable[..., Any],
        reduce_func: Callable[[Any, "Dataset"], "Dataset"],
        window_size: int | None = None,
        window_size_func: Callable[[Any], Any] | None = None,
        name: str | None = None,
    ) -> "Dataset":
        """Gather elements by a whole number, and give those of each `reduce_func(key, window)`."""
        if (window_size is None) == (window_size_func is None):
            raise UsageError("give either window_size or window_size_func")
        if window_size is None:
            size = function_argument("window_size_func", window_size_func)
        else:
            size = integer_argument("window_size", window_size, 1)
        groups = dataset_of(Groups(self._step, function_argument("key_func", key_func), size))
        return groups.flat_map(function_argument("reduce_func", reduce_func))

    @deferrable
    def bucket_by_sequence_length(
        self,
        element_length_func: Callable[..., Any],
        bucket_boundaries: Iterable[int],
        bucket_batch_sizes: Iterable[int],
        padded_shapes: Any = None,
        padding_values: Any = None,
        pad_to_bucket_boundary: bool = False,
        no_padding: bool = False,
        drop_remainder: bool = False,
        name: str | None = None,
    ) -> "Dataset":
        """Padded batches of elements of like length. A boundary is the least of the next bucket."""
        boundaries = integers_argument("bucket_boundaries", bucket_boundaries, 0)
        sizes = integers_argument("bucket_batch_sizes", bucket_batch_sizes, 1)
        if list(boundaries) != sorted(boundaries):
            raise UsageError(f"bucket_boundaries must rise, unlike {list(boundaries)}")
        if len(sizes) != len(boundaries) + 1:
            raise UsageError(
                f"bucket_batch_sizes must have one size per bucket: {len(boundaries) + 1}, "
                f"not {len(sizes)}"
            )
        step = Buckets(
            self._step,
            function_argument("element_length_func", element_length_func),
            boundaries,
            sizes,
            padded_shapes,
            padding_values,
            pads=not no_padding,
            pads_to_boundary=bool(pad_to_bucket_boundary) and not no_padding,
            drop_remainder=bool(drop_remainder),
        )
        return checked_dataset(step)
