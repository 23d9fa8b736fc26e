"""The twin of the kernel's work on pictures."""

import math
from typing import Any

from tfrtool.kernel.types import Axis, Buffer, JpegJob

_WEIGHT_BITS = 14
_ONE = 1 << _WEIGHT_BITS


def jpeg_shape(data: Buffer, /) -> tuple[int, int, int] | None:
    """The height, width and channels of a JPEG whose header `render_jpegs` takes, or else None."""
    return None


def render_jpegs(jobs: list[JpegJob | None], /) -> list[int]:
    """Fill each job's output with `resample`'s bilinear view of libjpeg-turbo's pixels.

    It returns the indexes of the jobs that it declines, among them each None. This is only a
    shortcut, which may decline any file, and must decline one that `images/jpeg.py` would refuse.
    The caller then decodes those itself, so the twin always declines.
    """
    return list(range(len(jobs)))


def resample(
    pixels: Buffer,
    shape: tuple[int, ...],
    down: Axis,
    across: Axis,
    cubic: bool,
    flip: bool,
    channels_first: bool,
    scales: Buffer,
    offsets: Buffer,
    out: Buffer,
    /,
) -> None:
    """Resize `pixels`, of shape `[height, width, channels]`, with Pillow's bilinear or bicubic.

    `out` gets bytes, or with a float32 scale and offset per channel, `byte * scale + offset`.
    """
    import numpy as np

    height, width, channels = shape
    source = np.frombuffer(pixels, np.uint8)
    factors, terms = np.frombuffer(scales, np.float32), np.frombuffer(offsets, np.float32)
    results = np.frombuffer(out, np.float32 if len(factors) else np.uint8)
    if not (
        channels > 0
        and _is_sound(down, height)
        and _is_sound(across, width)
        and len(source) == height * width * channels
        and len(results) == down.length * across.length * channels
        and len(factors) == len(terms) in (0, channels)
    ):
        raise ValueError("the sizes do not fit")
    rows = source.reshape(shape)[int(down.low) : math.ceil(down.high), int(across.low) :]
    columns = _mix(rows.transpose(1, 0, 2), across, cubic)
    values = _mix(columns[:: -1 if flip else 1].transpose(1, 0, 2), down, cubic)
    if len(factors):
        values = values * factors + terms
    results[:] = (values.transpose(2, 0, 1) if channels_first else values).ravel()


def _is_sound(axis: Axis, size: int) -> bool:
    is_inside = 0 <= axis.low <= axis.start < axis.stop <= axis.high <= size
    return is_inside and axis.scaled > 0 and axis.length > 0


def _mix(lines: Any, axis: Axis, cubic: bool) -> Any:
    """Resize along the first axis of `lines`, which begin with the pixel at `axis.low`."""
    import numpy as np

    step = (axis.stop - axis.start) / axis.scaled
    spread = max(step, 1.0)
    support = 2 * spread if cubic else spread
    low, high = int(axis.low), math.ceil(axis.high)
    positions = np.arange(axis.first, axis.first + axis.length)[:, None]
    centres = axis.start + (positions.clip(0, axis.scaled - 1) + 0.5) * step
    firsts = (centres - support + 0.5).clip(low, high - 1).astype(int)
    ends = (centres + support + 0.5).clip(firsts + 1, high).astype(int)
    taps = firsts + np.arange((ends - firsts).max())
    lefts, rights = np.maximum(taps, axis.low), np.minimum(taps + 1, axis.high)
    x = abs(((lefts + rights) / 2 - centres) * (1 / spread))
    inner = (1.5 * x - 2.5) * x * x + 1 if cubic else 1 - x
    outer = np.where(x < 2, (((x - 5) * x + 8) * x - 4) * -0.5, 0) if cubic else 0
    sums = (np.where(x < 1, inner, outer) * (rights - lefts) * (taps < ends)).cumsum(axis=1)
    # Rounding the running sum, not each weight, makes the weights add up to exactly one.
    weights = np.diff(((sums / sums[:, -1:] + 1) * _ONE + 0.5).astype(np.int32), prepend=_ONE)
    weights = (weights * ((positions >= 0) & (positions < axis.scaled))).astype(np.int32)

    lines = np.ascontiguousarray(lines[: high - low])
    totals = np.full((axis.length, *lines.shape[1:]), _ONE // 2, np.int32)
    for tap, weight in zip(np.minimum(taps, ends - 1).T - low, weights.T, strict=True):
        totals += lines[tap] * weight[:, None, None]
    return (totals >> _WEIGHT_BITS).clip(0, 255).astype(np.uint8)
