"""Grey values: bringing pictures of any depth to a common scale."""

import cv2
import numpy as np


def stretch(image: np.ndarray) -> np.ndarray:
    """float32 in 0..1, from the 1st to the 99th percentile."""
    step = max(1, min(image.shape) // 64)
    sample = np.sort(image[::step, ::step], axis=None)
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


def as_grey(array: object) -> np.ndarray:
    """A caller's array as one 2-D picture, or a ValueError that says what is wrong."""
    pixels = np.asarray(array)
    if pixels.dtype.kind not in "buif":
        found = f"{pixels.dtype} values" if pixels.ndim else type(array).__name__
        raise ValueError(f"An image must be an array of numbers, not {found}.")
    given, pixels = pixels.shape, pixels.squeeze() if pixels.ndim > 2 else pixels
    if pixels.ndim == 3 and pixels.shape[0] in (3, 4) and pixels.shape[2] > 4:
        pixels = np.moveaxis(pixels, 0, 2)
    if pixels.ndim == 3 and pixels.shape[2] in (3, 4):
        pixels = pixels[..., :3] @ np.array([0.299, 0.587, 0.114], np.float32)
    if pixels.ndim != 2 or not pixels.size:
        raise ValueError(f"An image must be 2-D, or RGB or RGBA; this one has shape {given}.")
    if pixels.dtype.kind == "f" and not np.isfinite(pixels).all():
        raise ValueError("The image holds NaN or infinite values.")
    return pixels


def smooth_noise(rng: "np.random.Generator", side: int, cells: int) -> np.ndarray:
    coarse = rng.standard_normal((cells, cells), np.float32)
    return cv2.resize(coarse, (side, side), interpolation=cv2.INTER_CUBIC)
