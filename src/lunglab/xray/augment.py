"""Random changes that make one scanner's films stand for many."""

import cv2
import numpy as np
from numpy.random import Generator

from lunglab.images.geometry import resize
from lunglab.images.grey import smooth_noise, stretch, to_bytes
from lunglab.images.masks import grow


def warp(
    planes: np.ndarray, side: int, rng: Generator, *, zoom: float, tilt: float, bend: float = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Move, turn and bend stacked planes. Also returns where the source reaches."""
    if len(planes) > 1.5 * side:  # plain interpolation would skip pixels
        planes = resize(planes, (side * 5 // 4,) * 2)
    angle, aspect = np.radians(rng.uniform(-tilt, tilt)), np.exp(rng.normal(0, 0.08))
    x, y = np.meshgrid(*[(np.arange(side, dtype=np.float32) + 0.5) / side - 0.5] * 2)
    x, y = x / (zoom * aspect), y * (aspect / zoom)
    cos, sin, (dx, dy) = np.cos(angle), np.sin(angle), rng.normal(0, 0.04, 2)
    u = cos * x - sin * y + dx + bend * smooth_noise(rng, side, 5)
    v = sin * x + cos * y + dy + bend * smooth_noise(rng, side, 5)
    columns, rows = (((axis + 0.5) * len(planes) - 0.5).astype(np.float32) for axis in (u, v))
    return cv2.remap(planes, columns, rows, cv2.INTER_LINEAR), np.maximum(abs(u), abs(v)) < 0.5


def varied(image: np.ndarray, mask: np.ndarray, rng: Generator) -> np.ndarray:
    """A square film and its mask, 8-bit and stacked, after a small `warp` and `vary_appearance`."""
    zoom = rng.uniform(0.7, 1.2)
    planes, inside = warp(np.dstack([image, mask]), len(image), rng, zoom=zoom, tilt=8)
    planes[..., 0] = to_bytes(vary_appearance(planes[..., 0].copy(), planes[..., 1], inside, rng))
    return planes.transpose(2, 0, 1)


def vary_appearance(
    image: np.ndarray, lungs: np.ndarray, inside: np.ndarray, rng: Generator
) -> np.ndarray:
    """Disease, devices, processing, noise and borders on an 8-bit film; float32 in 0..1."""
    side = len(image)
    if rng.random() < 0.2:
        image = cv2.createCLAHE(rng.uniform(1, 4), (int(rng.integers(2, 9)),) * 2).apply(image)
    grey = image.astype(np.float32) / 255
    if rng.random() < 0.35:
        grey = _opacity(grey, lungs, rng)
    if rng.random() < 0.25:
        grey = _white_end(grey, lungs, rng)
    if rng.random() < 0.3:
        _draw_devices(grey, rng)
    knots = np.cumsum([0, *np.exp(rng.normal(0, 0.4, 4))])
    curve = np.interp(np.linspace(0, 1, 256), np.linspace(0, 1, 5), knots / knots[-1])
    grey = (curve ** np.exp(rng.normal(0, 0.3))).astype(np.float32)[to_bytes(grey)]
    grey *= 1 + rng.uniform(0, 0.12) * smooth_noise(rng, side, 3)
    if rng.random() < 0.3:  # from blurred to sharpened
        grey += rng.uniform(-1, 1.2) * (grey - cv2.GaussianBlur(grey, (0, 0), rng.uniform(0.7, 3)))
    if rng.random() < 0.3:
        grey += rng.exponential(0.025) * rng.standard_normal(grey.shape, np.float32)
    grey[~inside] = rng.choice([0, 1, rng.random()], p=[0.6, 0.2, 0.2])
    if rng.random() < 0.25:
        _write_label(grey, rng)
    return stretch(grey)


def crop_lungs(planes: np.ndarray, lungs: np.ndarray, rng: Generator) -> np.ndarray:
    """Stacked square planes, with up to 60% of the lungs' span cut off on one or two sides."""
    keep = [slice(None), slice(None)]
    for axis in rng.permutation(2)[: 1 + (rng.random() < 0.2)]:
        span = np.flatnonzero(lungs.any(1 - axis))
        lost = int(rng.uniform(0, 0.6) * len(span))
        if lost:
            keep[axis] = slice(span[lost], None) if rng.random() < 0.5 else slice(span[-lost])
    return resize(planes[tuple(keep)], lungs.shape)


def montage(pictures: list[np.ndarray], rng: Generator) -> np.ndarray:
    """Two or more of four square 8-bit pictures in one, as in a journal's figure."""
    rows, columns = rng.choice([(1, 2), (2, 1), (2, 2), (1, 3)], p=[0.5, 0.25, 0.15, 0.1])
    side, shade = len(pictures[0]), rng.choice([0, 255])
    gap = int(rng.choice([0, rng.uniform(0, 0.06)]) * side)
    tiles = [
        np.pad(pictures[i], gap, constant_values=shade) for i in rng.permutation(rows * columns)
    ]
    grid = np.block([tiles[row * columns : (row + 1) * columns] for row in range(rows)])
    return resize(grid, (side, side))


def no_chest(film: np.ndarray, lungs: np.ndarray, rng: Generator) -> np.ndarray:
    """An 8-bit picture that shows no pair of lungs: a scrap of a film, limbs, or clutter."""
    side, choice = len(film), rng.random()
    if choice < 0.5:
        for _ in range(20):
            height, width = (rng.uniform(0.15, 0.45, 2) * side).astype(int)
            top, left = rng.integers(side - height), rng.integers(side - width)
            scrap = np.s_[top : top + height, left : left + width]
            if lungs[scrap].mean() < 25:
                return to_bytes(stretch(resize(film[scrap], film.shape)))
    picture = np.zeros(film.shape, np.float32)
    for _ in range(rng.integers(1, 7)):
        layer, (start, end) = np.zeros_like(picture), rng.integers(side, size=(2, 2)).tolist()
        girth = max(3, int(rng.uniform(0.05, 0.4) * side))
        if choice < 0.75:  # soft tissue, the bone in it, and its marrow
            for shade, thickness in (0.4, girth), (1, girth // 3), (0.7, girth // 6 + 1):
                cv2.line(layer, start, end, (shade,), thickness)
            picture += cv2.GaussianBlur(layer, (0, 0), rng.uniform(0.5, 3))
        else:
            noise = smooth_noise(rng, side, int(2 ** rng.uniform(1.5, 7)))
            picture += rng.random() * (noise > 0 if rng.random() < 0.4 else noise)
    return to_bytes(stretch(picture))


def _opacity(grey: np.ndarray, lungs: np.ndarray, rng: Generator) -> np.ndarray:
    """Whiten patches of lung, as consolidation does, leaving the outline where it was."""
    side = len(grey)
    patches = smooth_noise(rng, side, int(rng.integers(3, 8))) + 0.3 * smooth_noise(rng, side, 24)
    within = cv2.blur(lungs.astype(np.float32) / 255, (side // 24 + 1,) * 2)
    cover = np.clip(patches, 0, 1) * within * rng.uniform(0.3, 0.9)
    return grey + cover * np.maximum(rng.uniform(0.6, 0.9) - grey, 0)


def _white_end(grey: np.ndarray, lungs: np.ndarray, rng: Generator) -> np.ndarray:
    """Fade a base or an apex into the tissue beside it, as an effusion or a collapse does."""
    side, found = len(grey), lungs > 127
    if not found.any():
        return grey
    y, x = np.indices(grey.shape, np.float32) / side
    outward = (x - x[found].mean()) * rng.choice([-1, 1])
    along = y * rng.choice([-1, 1], p=[0.25, 0.75]) + rng.uniform(0, 0.8) * abs(outward)
    along += 0.02 * smooth_noise(rng, side, 8)
    level = np.quantile(along[found], rng.uniform(0.5, 0.9))
    cover = np.clip((along - level) / rng.uniform(0.03, 0.2) + 0.5, 0, 1) * rng.uniform(0.6, 0.95)
    if rng.random() < 0.8:
        cover *= np.clip(outward * 20 + 0.5, 0, 1)
    # Past the outline too, or a dark rim would give it away.
    cover *= cv2.blur(grow(found, side // 32).astype(np.float32), (side // 16,) * 2)
    tissue = cv2.blur(cv2.dilate(grey, np.ones((side // 6,) * 2)), (side // 5,) * 2)
    white = np.maximum(tissue * rng.uniform(0.8, 1) - grey, 0)
    return (grey + cover * white).astype(np.float32)


def _draw_devices(grey: np.ndarray, rng: Generator) -> None:
    layer, along = np.zeros_like(grey), np.linspace(0, 1, 16)[:, None]
    for _ in range(rng.integers(1, 5)):
        start, pull, end = rng.uniform(0, len(grey), (3, 2))
        wire = (1 - along) ** 2 * start + 2 * along * (1 - along) * pull + along**2 * end
        cv2.polylines(layer, [wire.astype(np.int32)], False, (rng.uniform(0.1, 0.5),), 1)
        radius = int(rng.exponential(0.015) * len(grey))
        cv2.circle(layer, end.astype(int).tolist(), radius, (rng.uniform(0.1, 0.7),), -1)
    np.minimum(grey + cv2.blur(layer, (2, 2)), 1, out=grey)


def _write_label(grey: np.ndarray, rng: Generator) -> None:
    text = "".join(rng.choice(list("LRAPSUINE0123 ->"), rng.integers(1, 7)))
    corner, size = rng.integers(len(grey), size=2).tolist(), rng.uniform(1, 3) * len(grey) / 1000
    layer = np.zeros(grey.shape, np.uint8)
    cv2.putText(layer, text, corner, cv2.FONT_HERSHEY_SIMPLEX, size, (255,))
    grey[layer > 127] = rng.random() < 0.8
