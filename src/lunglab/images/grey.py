"""Grey values: bringing pictures of any depth to a common scale."""

from collections.abc import Callable

import cv2
import numpy as np

Blend = Callable[[np.ndarray], np.ndarray]  # makes one value of the channels along the last axis
MOST_CHANNELS = 8  # in a mask


def thinned(image: np.ndarray, side: int) -> np.ndarray:
    """A view of every few pixels, which leaves the shorter side at least this long."""
    step = max(1, min(image.shape) // side)
    return image[::step, ::step]


def stretch(image: np.ndarray) -> np.ndarray:
    """float32 in 0..1, from the 1st to the 99th percentile."""
    sample = np.sort(thinned(image, 64), axis=None)
    low, high = float(sample[len(sample) // 100]), float(sample[-1 - len(sample) // 100])
    return window(image, low, high)


def window(image: np.ndarray, low: float, high: float) -> np.ndarray:
    """float32 in 0..1, from `low` to `high`."""
    scaled = np.subtract(image, low, dtype=np.float32) / np.float32((high - low) or 1)
    return np.clip(scaled, 0, 1, out=scaled)


def to_bytes(unit: np.ndarray) -> np.ndarray:
    """0..1 as 0..255."""
    return (unit * 255 + 0.5).astype(np.uint8)


def eight_bit(image: np.ndarray) -> np.ndarray:
    """8-bit pictures as they are; deeper ones scaled over their whole range."""
    if image.dtype == np.uint8:
        return image
    return to_bytes(window(image, float(image.min()), float(image.max())))


def luminance(colours: np.ndarray) -> np.ndarray:
    """Grey from RGB, RGBA, or grey and alpha, along the last axis."""
    if colours.shape[-1] < 3:
        return colours[..., 0]
    return colours[..., :3] @ np.array([0.299, 0.587, 0.114], np.float32)


def as_numbers(array: object) -> np.ndarray:
    values = np.asarray(array)
    if values.dtype.kind not in "buif":
        found = f"{values.dtype} values" if values.ndim else type(array).__name__
        raise ValueError(f"An image must be an array of numbers, not {found}.")
    if values.dtype.kind == "f" and not np.isfinite(values).all():
        raise ValueError("The image holds NaN or infinite values.")
    return values


def as_grey(array: object) -> np.ndarray:
    """A caller's array as one 2-D picture, or a ValueError that says what is wrong."""
    pixels = as_numbers(array)
    given, pixels = pixels.shape, pixels.squeeze() if pixels.ndim > 2 else pixels
    if pixels.ndim == 3 and pixels.shape[0] in (3, 4) and pixels.shape[2] > 4:
        pixels = np.moveaxis(pixels, 0, 2)
    if pixels.ndim == 3 and pixels.shape[2] in (3, 4):
        if (len(given) > 3 and given[0] in (3, 4)) or _shows_several_pictures(pixels):
            raise ValueError(
                f"This array of shape {given} is a stack of {pixels.shape[2]} images, not the "
                "colours of one. Give them one at a time."
            )
        pixels = luminance(pixels)
    if pixels.ndim != 2 or not pixels.size:
        raise ValueError(f"An image must be 2-D, or RGB or RGBA; this one has shape {given}.")
    return pixels


def _shows_several_pictures(channels: np.ndarray) -> bool:
    """The colours of one picture share their fine detail, and different films do not."""
    rows = channels[:: max(1, len(channels) // 64), :, :3].astype(np.float32)
    detail = np.sign(np.diff(rows, axis=1)).reshape(-1, 3)
    if len(detail) < 1000 or abs(np.diff(rows, axis=1)).mean() > rows.std() / 2:
        return False  # too little to tell, or mere noise
    agreeing, compared = abs(detail.T @ detail), abs(detail).T @ abs(detail)
    return int((agreeing < 0.4 * compared).sum()) >= 4  # two of the three pairs


def smooth_noise(rng: "np.random.Generator", side: int, cells: int) -> np.ndarray:
    coarse = rng.standard_normal((cells, cells), np.float32)
    return cv2.resize(coarse, (side, side), interpolation=cv2.INTER_CUBIC)
