"""Telling a picture's format from its first bytes, without importing a decoder."""

import re

PARSED_FORMATS = ("jpeg", "png", "gif", "bmp", "webp", "tiff")  # what `decode: image` reads
BIT_DEPTH_AT = 24  # in a PNG file; the colour type follows

_SIGNATURE = re.compile(
    rb"(?P<jpeg>\xff\xd8\xff)|(?P<png>\x89PNG\r\n\x1a\n)|(?P<gif>GIF8[79]a)"
    rb"|(?P<webp>RIFF....WEBP)|(?P<bmp>BM....\0\0\0\0...\0[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0)"
    rb"|(?P<tiff>II\*\0|MM\0\*)"
    # mif1 and msf1 name only the container. One of the brands after them names the codec.
    rb"|(?P<avif>....ftyp(?:m[is]f1....(?:[ -~]{4}){0,16}?)?avi[fs])"
    rb"|(?P<heic>....ftyp(?:hei[cxms]|hev[cx]|m[is]f1))",
    re.DOTALL,
)


def image_format(data: bytes) -> str | None:
    """`jpeg`, `png`, `gif`, `webp`, `bmp`, `tiff`, `heic` or `avif`; None for anything else."""
    match = _SIGNATURE.match(data)
    return match.lastgroup if match else None


def is_one_channel_png(data: bytes) -> bool:
    """Whether it is a PNG of greys or of palette indexes."""
    colour_type = data[BIT_DEPTH_AT + 1 : BIT_DEPTH_AT + 2]
    return image_format(data) == "png" and colour_type in (b"\0", b"\3")


def why_not_parsed(data: bytes) -> str | None:
    """Why `decode: image` does not read a picture of this format, or None if it does."""
    if (name := image_format(data)) in PARSED_FORMATS:
        return None
    if name is None:
        return "not an image"
    return f"{name.upper()} is not decoded in records; store it as JPEG or PNG, as create does"
