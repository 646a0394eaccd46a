"""Synthetic chest films and CT slices. They exercise the code and prove nothing about patients."""

import cv2
import numpy as np
from numpy.random import Generator

from lunglab.images.grey import smooth_noise, to_bytes

SIDE = 192
_Y, _X = np.indices((SIDE, SIDE), np.float32) / SIDE * 2 - 1


def film(
    rng: Generator, *, tb: bool, other_scanner: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """A frontal film, with its visible lungs, its whole lungs and its heart."""
    zoom, tilt = rng.uniform(0.88, 1.1) * (0.9 if other_scanner else 1), rng.normal(0, 0.04)
    x = (_X + tilt * _Y) / zoom + rng.normal(0, 0.04)
    y = (_Y - tilt * _X) / zoom + rng.normal(0, 0.04)
    whole = np.zeros(x.shape, bool)
    for sign in -1, 1:
        across = sign * x - 0.34 - 0.06 * y
        lung = _oval(across, y - 0.08, rng.uniform(0.26, 0.3), rng.uniform(0.72, 0.82), 2.6)
        whole |= lung & (y < rng.uniform(0.32, 0.52) + 1.8 * (across + 0.05) ** 2)
    heart = _oval(x - 0.1, y - 0.3, rng.uniform(0.24, 0.36), 0.28)
    torso = _oval(x, y - 0.35, 0.8, 1.25, 4) | _oval(x, y + 0.8, 0.2, 0.5)
    ribs = np.maximum(np.sin(rng.uniform(26, 32) * (y - 0.6 * x**2)), 0) * (y < 0.6)
    grey = 0.62 * _soft(torso, 4) - rng.uniform(0.28, 0.42) * _soft(whole, 1.5)
    grey += 0.24 * _soft(heart, 1.5) + 0.14 * _soft(abs(x) < 0.07, 2) * torso + 0.07 * ribs * torso
    grey -= rng.uniform(0, 0.35) * _soft(_oval(x - 0.35, y - 0.72, 0.16, 0.1), 2)  # the stomach
    grey += 0.05 * smooth_noise(rng, SIDE, 40) * whole
    for _ in range(rng.integers(2, 5) if tb else 0):
        dx, dy = x - rng.choice([-0.33, 0.33]), y - rng.uniform(-0.55, 0.1)
        spot = _soft(_oval(dx, dy, *rng.uniform(0.06, 0.18, 2)), 3) * whole
        grey += rng.uniform(0.1, 0.25) * spot * (1 + 0.5 * smooth_noise(rng, SIDE, 50))
    grey = np.clip(grey + 0.03 * smooth_noise(rng, SIDE, 4) + rng.normal(0, 0.015, x.shape), 0, 1)
    if other_scanner:
        grey = grey ** rng.uniform(0.65, 1.7) * (abs(_X) < rng.uniform(0.8, 1))
    frame = np.s_[:, 8:-8] if rng.random() < 0.5 else np.s_[:, :]
    return to_bytes(grey)[frame], (whole & ~heart)[frame], whole[frame], heart[frame]


def lateral(rng: Generator) -> np.ndarray:
    x, y = _X * rng.choice([-1, 1]) + rng.normal(0, 0.05), _Y + rng.normal(0, 0.05)
    lung = _oval(x, y, rng.uniform(0.4, 0.5), 0.7) & (y < 0.4 + 0.3 * x)
    grey = 0.65 * _soft(_oval(x, y - 0.3, 0.62, 1.3, 3), 4) - 0.3 * _soft(lung, 3)
    grey += 0.2 * _soft(abs(x - 0.38 + 0.2 * y**2) < 0.09, 2) + 0.04 * smooth_noise(rng, SIDE, 30)
    return to_bytes(np.clip(grey, 0, 1))


def ct_volume(rng: Generator, radius: float, slices: int = 1) -> tuple[np.ndarray, np.ndarray]:
    """Slices in HU around a lesion of this radius in pixels (0 for none), and its mask."""
    zoom = rng.uniform(0.9, 1.1)
    x, y, sign = _X / zoom, _Y / zoom, rng.choice([-1, 1])
    lungs = _oval(abs(x) - 0.38, y, 0.29, 0.46) & ~_oval(x - 0.08, y + 0.15, 0.24, 0.24)
    body = _oval(x, y, 0.85, 0.62, 2.5) | (abs(y - 0.8 + 0.2 * x**2) < 0.015)
    # Near full reach it touches the wall, where outlines leak.
    angle, reach = rng.uniform(-1.4, 1.4), rng.uniform(0.5, 1.1)
    dx, dy = x - sign * (0.4 + 0.24 * reach * np.cos(angle)), y - 0.38 * reach * np.sin(angle)
    lobes, shade = 1 + 0.15 * smooth_noise(rng, SIDE, 24), rng.uniform(0.55, 1)
    vessels = np.clip(smooth_noise(rng, SIDE, 64) - 1.2, 0, 0.8)  # tubes through all the slices
    planes, masks = [], []
    for offset in np.arange(slices) - slices // 2:
        distance = np.sqrt((dx**2 + dy**2) * (zoom * SIDE / 2) ** 2 + (2.5 * offset) ** 2)
        masks.append((distance * lobes < radius) & lungs)
        density = np.where(lungs, 0.15 + 0.85 * np.maximum(vessels, shade * masks[-1]), body)
        planes.append(1040 * _soft(density, 0.7) - 1000 + rng.normal(0, 25, x.shape))
    return np.array(planes, np.int16), np.array(masks)


def _oval(
    x: np.ndarray, y: np.ndarray, width: float, height: float, power: float = 2
) -> np.ndarray:
    return abs(x / width) ** power + abs(y / height) ** power < 1


def _soft(image: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(image.astype(np.float32), (0, 0), sigma)
