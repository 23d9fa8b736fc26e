"""The flags that say how pictures are resized and stored, for `create` and `repack`."""

from functools import partial

from tfrtool.cli import options
from tfrtool.cli.command import Decorator, choice, combine, option

_GROUP = "Images"
_option, _choice = partial(option, group=_GROUP), partial(choice, group=_GROUP)


def picture_flags(*, size: str, mode: str, encode: str) -> Decorator:
    """The arguments are the defaults that help shows."""
    return combine(
        _option("--size", metavar="SIZE", help=f"128, WIDTHxHEIGHT or none.  [default: {size}]"),
        _choice(
            "--fit", "stretch crop pad shorter shrink", "How to reach the size.  [default: stretch]"
        ),
        _choice("--resample", "fast exact", "`exact` is Pillow's resize.  [default: fast]"),
        _choice("--mode", "rgb gray rgba binary", f"The colours to store.  [default: {mode}]"),
        _option("--threshold", type=options.Count(), help="Binary's lowest white.  [default: 128]"),
        _option(
            "--background",
            metavar="COLOUR",
            help="Behind transparency and padding.  [default: white]",
        ),
        _choice("--encode", "raw jpeg png original", f"How to store images.  [default: {encode}]"),
        _option("--quality", type=options.Count(), help="Of a JPEG, 1 to 100.  [default: 95]"),
        options.max_pixels(group=_GROUP),
    )
