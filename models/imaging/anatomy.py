"""Measurements on the map of lungs and heart."""

import cv2
import numpy as np

from models.imaging.geometry import Box
from models.imaging.pixels import Pixels

HEART = 3
ROUND = 0.92
"""The least share of its convex hull that a heart fills."""
SMALLEST_ORGAN = 0.02
"""As a share of the picture. Disease can hide a whole lung."""


def outline(anatomy: Pixels, organ: int) -> Box | None:
    """The box round an organ's largest part, unless there is too little of it."""
    _, _, parts, _ = cv2.connectedComponentsWithStats((anatomy == organ).astype(np.uint8))
    left, top, width, height, area = max(parts[1:].tolist(), key=lambda part: part[4], default=[0] * 5)
    if area < SMALLEST_ORGAN * anatomy.size:
        return None
    rows, columns = anatomy.shape
    return Box(left / columns, top / rows, (left + width) / columns, (top + height) / rows)


def thorax(anatomy: Pixels) -> Box | None:
    """The box round both lungs, if both are seen."""
    right, left = outline(anatomy, RIGHT_LUNG), outline(anatomy, LEFT_LUNG)
    if right is None or left is None or right.left >= left.left:
        return None
    return Box(right.left, min(right.top, left.top), left.right, max(right.bottom, left.bottom))


def cardiothoracic_ratio(anatomy: Pixels) -> float | None:
    """The heart's width over the chest's inner width. None where an edge of either is hidden or off the picture."""
    chest, heart = thorax(anatomy), outline(anatomy, HEART)
    if chest is None or heart is None or chest.left == 0 or chest.right == 1:
        return None
    rows, columns = anatomy.shape
    level = anatomy[round(heart.top * rows) : round(heart.bottom * rows)]
    # A lung that fluid or collapse has shortened no longer shows the chest wall beside the heart.
    beside = min((level == lung).any(axis=1).mean() for lung in (RIGHT_LUNG, LEFT_LUNG))
    if beside < 0.6 or min(heart.left - chest.left, chest.right - heart.right) < 1 / columns:
        return None
    # A heart is round. Where its outline has run out into a shadow beside it, it is not.
    borders, _ = cv2.findContours((anatomy == HEART).astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    border = max(borders, key=cv2.contourArea)
    if cv2.contourArea(border) < ROUND * cv2.contourArea(cv2.convexHull(border)):
        return None
    return (heart.right - heart.left) / (chest.right - chest.left)


def breath(anatomy: Pixels, rows: int, columns: int) -> float | None:
    """The lungs' height over their width, on a picture of that shape."""
    chest = thorax(anatomy)
    return chest and rows * (chest.bottom - chest.top) / (columns * (chest.right - chest.left))


RIGHT_LUNG, LEFT_LUNG = 1, 2
