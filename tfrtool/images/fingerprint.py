"""A perceptual hash: 24 bytes that change little when a picture is resized or recompressed.

The picture is shrunk to a thumbnail, and its low frequencies make a vector. Each bit says on which
side of a fixed plane that vector lies, so the bits in which two pictures differ measure the angle
between them. The usual pHash takes a bit from each frequency, which is noise wherever a drawing
or a gradient lacks that frequency.

The first 64 bits are the outline, and the second add finer detail and colour. Angles do not show
brightness, so the last 8 bytes are tones: mean values of parts of the picture.
"""

from hashlib import sha256

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from tfrtool.images.convert import is_deep, to_image, to_mode, to_pixels, upright
from tfrtool.images.decode import open_image
from tfrtool.images.geometry import Pixels, choose_reduction

_SIDE = 32  # of the thumbnail
_OUTLINE, _DETAIL, _COLOUR = 8, 16, 4  # how many frequencies along each axis
_MARGINS = {8: 2.0, 4: 2.0, 2: 2.0}  # a reduced JPEG keeps twice the thumbnail's side
_MOST_BLANK_CONTRAST = 3  # in levels of 255, between the thumbnail's lightest and darkest

_ANY_TONES = bytes(8)

_TO_YCBCR = np.array([[0.299, 0.587, 0.114], [-0.169, -0.331, 0.5], [0.5, -0.419, -0.081]])
_HALVES = np.eye(2).repeat(_SIDE // 2, axis=1) / (_SIDE // 2)  # takes the mean of each
_FREQUENCIES = np.arange(_DETAIL)
_COSINES = np.cos(np.outer(_FREQUENCIES, np.arange(_SIDE) + 0.5) * np.pi / _SIDE)
# A photograph's frequencies weaken as they rise. This evens them out, and leaves out the mean.
_WEIGHTS = np.hypot.outer(_FREQUENCIES, _FREQUENCIES)


def _planes(dimensions: int) -> NDArray[np.float64]:
    """The normals of 64 planes, at right angles to each other and in no special direction."""
    return np.linalg.qr(np.random.RandomState(0).standard_normal((dimensions, 64)))[0].T


_OUTLINE_PLANES = _planes(_OUTLINE**2)
_DETAIL_PLANES = _planes(_DETAIL**2 + 2 * _COLOUR**2)


def fingerprint_file(data: bytes) -> bytes:
    """The hash of an image file's upright picture. Damage raises DataError."""
    encoded = open_image(data)
    orientation = encoded.orientation()
    reduction = choose_reduction(min(encoded.size) / _SIDE, _MARGINS, encoded.most_reduction)
    image = encoded.image(reduction)
    if is_deep(image):
        return fingerprint_pixels(to_pixels(upright(image, orientation)))
    width, height = encoded.size  # a reduced JPEG's last row and column may be partly padding
    thumbnail = upright(_thumbnail(image, width / reduction, height / reduction), orientation)
    return _hash(thumbnail) or _digest(upright(encoded.image(), orientation))


def fingerprint_pixels(pixels: NDArray[np.generic]) -> bytes:
    """The same for `[height, width, channels]` of any dtype."""
    if pixels.dtype == np.uint8:
        image = to_image(pixels.astype(np.uint8, copy=False))
        return _hash(_thumbnail(image, *image.size)) or _digest(image)
    values = np.nan_to_num(pixels.astype(np.float64), posinf=0, neginf=0)
    image = to_image(_stretched(values))
    found = _hash(_thumbnail(image, *image.size))
    # Only uint8 says which values are black and white.
    return found[: -len(_ANY_TONES)] + _ANY_TONES if found else _digest_values(values)


def _stretched(values: NDArray[np.float64]) -> Pixels:
    """Scale the least value to 0 and the greatest to 255, which changes no angle."""
    scaled: NDArray[np.float64] = (values - values.min()) / (np.ptp(values) or 1) * 255
    return np.rint(scaled).astype(np.uint8)


def _thumbnail(image: Image.Image, width: float, height: float) -> Image.Image:
    flat = image if image.mode == "L" and not image.has_transparency_data else to_mode(image, "RGB")
    box = (0, 0, width, height)
    return flat.resize((_SIDE, _SIDE), Image.Resampling.HAMMING, box, reducing_gap=3)


def _hash(thumbnail: Image.Image) -> bytes | None:
    """None for a blank picture, whose bits would be noise."""
    colours = np.frombuffer(thumbnail.convert("RGB").tobytes(), np.uint8).reshape(-1, 3)
    channels = _TO_YCBCR @ colours.T.astype(np.float64)
    if channels[0].max() - channels[0].min() <= _MOST_BLANK_CONTRAST:
        return None
    spectrum = _COSINES @ channels.reshape(3, _SIDE, _SIDE) @ _COSINES.T * _WEIGHTS
    outline = spectrum[0, :_OUTLINE, :_OUTLINE].ravel()
    detail = np.concatenate([spectrum[0], 2 * spectrum[1:, :_COLOUR, :_COLOUR]], axis=None)
    # For the larger product, `@` would wake BLAS's threads, which costs far more than it saves.
    sides = _OUTLINE_PLANES @ outline, np.einsum("pd,d", _DETAIL_PLANES, detail)
    return np.packbits(np.concatenate(sides) > 0).tobytes() + _tones(channels)


def _tones(channels: NDArray[np.float64]) -> bytes:
    """The brightness of each quarter, and the two colour differences of each half."""
    quarters = _HALVES @ channels.reshape(3, _SIDE, _SIDE) @ _HALVES.T
    halves = quarters[1:] @ (0.5, 0.5) + 128
    return np.concatenate([quarters[0], halves], axis=None).astype(np.uint8).tobytes()


def _digest(image: Image.Image) -> bytes:
    return _digest_values(to_pixels(to_mode(image, "RGBA")))


def _digest_values(pixels: NDArray[np.generic]) -> bytes:
    """Bits that are near only those of equal pixels. One colour all over is equal at any size."""
    if (pixels == pixels[0, 0]).all():
        pixels = pixels[:1, :1]
    return sha256(b"%d " % len(pixels) + pixels.tobytes()).digest()[:16] + _ANY_TONES
