"""Cutting a network's input out of a picture, and pasting its output back."""

from typing import NamedTuple, Self

import cv2
import numpy as np

_BLUR_ABOVE = 1.4  # pixels from one sample to the next; closer ones miss too little to alias


class Box(NamedTuple):
    """A rectangle in fractions of a picture's height and width. It may overhang the picture."""

    top: float = 0
    left: float = 0
    bottom: float = 1
    right: float = 1

    @classmethod
    def square(cls, shape: tuple[int, ...]) -> Self:
        """The picture, padded evenly to a square."""
        height, width = shape
        side = max(shape)
        top, left = -((side - height) // 2), -((side - width) // 2)
        return cls(top / height, left / width, (top + side) / height, (left + side) / width)

    @classmethod
    def around(cls, mask: np.ndarray, margin: float = 0) -> Self:
        """The mask's bounds plus a share of their size, within the picture; all of it if empty."""
        top, left, bottom, right = bounds(mask)
        if not bottom:
            return cls()
        (rows, columns), height, width = mask.shape, bottom - top, right - left
        return cls(
            max(0, round(top - margin * height)) / rows,
            max(0, round(left - margin * width)) / columns,
            min(rows, round(top + (1 + margin) * height)) / rows,
            min(columns, round(left + (1 + margin) * width)) / columns,
        )

    def part(self, inner: "Box") -> "Box":
        """A box given in fractions of this one, in fractions of the picture."""
        corner, size = np.array(self[:2] * 2), np.tile(np.subtract(self[2:], self[:2]), 2)
        return Box(*(corner + size * inner).tolist())

    def pixels(self, shape: tuple[int, ...]) -> tuple[int, int, int, int]:
        top, left = round(self.top * shape[0]), round(self.left * shape[1])
        bottom, right = round(self.bottom * shape[0]), round(self.right * shape[1])
        return top, left, max(bottom, top + 1), max(right, left + 1)

    def crop(self, image: np.ndarray) -> np.ndarray:
        """The pixels in the box, with zeros where it overhangs."""
        top, left, bottom, right = self.pixels(image.shape)
        inside = image[max(top, 0) : bottom, max(left, 0) : right]
        overhang = np.maximum([[-top, bottom - image.shape[0]], [-left, right - image.shape[1]]], 0)
        return np.pad(inside, overhang) if overhang.any() else inside

    def cut(self, image: np.ndarray, side: int) -> np.ndarray:
        return resize(self.crop(image), (side, side))

    def paste(self, patch: np.ndarray, shape: tuple[int, ...], fill: float = 0) -> np.ndarray:
        """The inverse of `cut`: the patch in its place, in a picture of `shape`."""
        top, left, bottom, right = self.pixels(shape)
        if (top, left, bottom, right) == (0, 0, *shape):
            return cv2.resize(patch, shape[::-1])
        above, before = max(-top, 0), max(-left, 0)  # it may overhang
        size = above + max(bottom, shape[0]), before + max(right, shape[1])
        picture = np.full(size, fill, patch.dtype)
        place = picture[above + top : above + bottom, before + left : before + right]
        cv2.resize(patch, place.shape[::-1], place)
        return np.ascontiguousarray(picture[above:, before:][: shape[0], : shape[1]])


def bounds(mask: np.ndarray) -> tuple[int, int, int, int]:
    """A mask's top, left, bottom and right, as the ends of slices; all 0 if it is empty."""
    if not len(rows := np.flatnonzero(mask.any(1)).tolist()):
        return 0, 0, 0, 0
    columns = np.flatnonzero(mask[rows[0] : rows[-1] + 1].any(0)).tolist()
    return rows[0], columns[0], rows[-1] + 1, columns[-1] + 1


def resize(image: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Resize without aliasing. A mask comes back as the 0..255 share of each pixel it covers."""
    if is_mask := image.dtype == bool:
        image = image.view(np.uint8) * np.uint8(255)
    elif image.dtype not in (np.uint8, np.uint16, np.float32):
        image = image.astype(np.float32)
    height, width = shape
    if image.shape[0] <= height and image.shape[1] <= width:
        return cv2.resize(image, (width, height), interpolation=cv2.INTER_LINEAR)
    size = 2 * width, 2 * height
    plain = is_mask or np.divide(image.shape[1::-1], size).max() < _BLUR_ABOVE
    doubled = cv2.resize(image, size) if plain else _blurred_to(image, size)
    return cv2.resize(doubled, (width, height), interpolation=cv2.INTER_AREA)


def _blurred_to(image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """The image at a smaller width and height, without the fine lines of an anti-scatter grid.

    Halving, blurring and sampling is quicker than OpenCV's area filter, and leaves less of them.
    """
    strides = np.divide(image.shape[1::-1], size)
    first = (strides - 1) / 2  # where the first sample lies
    while strides.min() >= 2:
        image, strides, first = cv2.pyrDown(image), strides / 2, first / 2
    across, down = (2 * round(stride) + 1 for stride in strides.tolist())
    image = cv2.GaussianBlur(image, (across, down), strides[0] / 2, sigmaY=strides[1] / 2)
    to_source = np.column_stack([np.diag(strides), first])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(image, to_source, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)


def content_box(image: np.ndarray) -> Box:
    """The picture without its plain borders and frames."""
    step = max(1, min(image.shape) // 128)
    sample = image[step // 2 :: step, step // 2 :: step].astype(np.float32)
    rows, columns = sample.shape
    top, left, bottom, right = 0, 0, rows, columns
    for _ in range(3):  # a frame may hold a border of another shade
        inner = sample[top:bottom, left:right]
        flat = 0.03 * np.ptp(inner)
        busy_rows = np.flatnonzero(np.ptp(inner, axis=1) > flat)
        busy_columns = np.flatnonzero(np.ptp(inner, axis=0) > flat)
        if len(busy_rows) < rows / 8 or len(busy_columns) < columns / 8:
            break
        top, bottom = top + busy_rows[0], top + busy_rows[-1] + 1
        left, right = left + busy_columns[0], left + busy_columns[-1] + 1
        if inner.shape == (bottom - top, right - left):
            break
    return Box(top / rows, left / columns, bottom / rows, right / columns)
