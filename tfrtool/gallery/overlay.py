"""Showing masks: each class id in a colour of its own, alone or over the picture."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from tfrtool.images.masks import Ids, resized

_OPACITY = 0.6


def coloured(ids: Ids) -> Image.Image:
    """Pascal VOC's colours: an id's bits go to red, green and blue in turn, brightest first."""
    colours = np.zeros((*ids.shape, 3), np.uint8)
    for bit in range(16):
        colours[..., bit % 3] |= (ids >> bit & 1).astype(np.uint8) << (7 - bit // 3)
    return Image.fromarray(colours)


def overlaid(thumbnail: Image.Image, masks: Sequence[Ids]) -> Image.Image:
    """Tint and outline every class but 0."""
    for whole in masks:
        ids = resized(whole, thumbnail.size)
        around = np.pad(ids, 1, "edge")
        neighbours = around[:-2, 1:-1], around[2:, 1:-1], around[1:-1, :-2], around[1:-1, 2:]
        is_edge = (np.stack(neighbours) != ids).any(axis=0)
        opacity = np.where(is_edge, 255, _OPACITY * 255) * (ids != 0)
        thumbnail = Image.composite(coloured(ids), thumbnail, Image.fromarray(opacity.astype("u1")))
    return thumbnail
