"""Pictures of patients with their outlines, as the viewer takes them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import cycle
from math import ceil
from typing import Any

import cv2
import numpy as np

from lunglab.images.geometry import resize
from lunglab.images.grey import eight_bit, stretch, to_bytes
from lunglab.report.html import COLOURS, assets, data_address, parts
from lunglab.report.names import plain

OUTLINE_UNITS = 1000  # outlines are in thousandths of a picture's width and height
_MOST_AT_ONCE = 4  # with more outlines than this, only the first and the reference start on


@dataclass(frozen=True, repr=False, eq=False)
class Picture:
    """A picture and what lies over it. `outlined` and `heated` make one.

    `numpy.asarray(picture)` gives it as RGB with everything drawn in.
    """

    pixels: np.ndarray  # 8-bit grey or RGB, no larger than `side`
    source_shape: tuple[int, ...]
    side: int
    outlines: dict[str, list[np.ndarray]] = field(default_factory=dict)  # polygons of (x, y)
    heat: np.ndarray | None = None  # opacity from 0 to 1, at any size
    label: str = ""
    place: Sequence[Sequence[int]] | None = None
    aspect: float = 1

    @property
    def jpeg(self) -> bytes:
        """The picture without its outlines."""
        pixels = self.pixels[..., 2::-1] if self.pixels.ndim == 3 else self.pixels
        quality = 75 if max(pixels.shape) > 128 else 90  # small pictures are looked at enlarged
        options = (cv2.IMWRITE_JPEG_QUALITY, quality, cv2.IMWRITE_JPEG_OPTIMIZE, 1)
        return cv2.imencode(".jpg", pixels, options)[1].tobytes()

    @property
    def heat_png(self) -> bytes:
        """The heat map, to lay over the picture."""
        assert self.heat is not None
        glow = np.full((*self.heat.shape, 4), (*_rgb(COLOURS[1])[::-1], 0), np.uint8)
        glow[..., 3] = to_bytes(self.heat)
        return cv2.imencode(".png", glow)[1].tobytes()

    def data(self, src: str = "", heat_src: str = "") -> dict[str, Any]:
        """A slice for the viewer, as JSON. Without addresses it holds the pictures themselves."""
        found = {
            "src": src or data_address("image/jpeg", self.jpeg),
            "width": int(self.source_shape[1]),
            "height": int(self.source_shape[0]),
            "outlines": {name: _path(polygons) for name, polygons in self.outlines.items()},
        }
        if self.heat is not None:
            found["heat"] = heat_src or data_address("image/png", self.heat_png)
        if self.place is not None:
            found["place"] = np.asarray(self.place).tolist()
        if self.aspect != 1:
            found["aspect"] = round(float(self.aspect), 3)
        return found | ({"label": self.label} if self.label else {})

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        size = fitted(self.source_shape, self.side)[::-1]
        tile = cv2.resize(self.pixels, size)
        tile = np.dstack([tile] * 3) if tile.ndim == 2 else tile
        if self.heat is not None:
            glow = cv2.resize(self.heat, size)[..., None]
            tile = (tile * (1 - glow) + glow * _rgb(COLOURS[1])).astype(np.uint8)
        for name, colour in _colours(self.outlines).items():
            polygons = (one * size // OUTLINE_UNITS for one in self.outlines[name])
            cv2.polylines(tile, [one.astype(np.int32) for one in polygons], True, _rgb(colour))
        return np.asarray(tile, dtype)

    def _repr_html_(self) -> str:
        return Gallery([(self, self.label)])._repr_html_()


@dataclass(frozen=True, repr=False)
class Stack:
    """Slices to scroll through, opening at `start`. Their numbers count up from `first`."""

    slices: Sequence[Picture]
    start: int = 0
    first: int = 0

    def _repr_html_(self) -> str:
        return Gallery([(self, "")])._repr_html_()


Viewable = Picture | Stack | np.ndarray
Tile = tuple[Viewable, str]


def outlined(
    picture: np.ndarray,
    mask: np.ndarray | None = None,
    reference: np.ndarray | None = None,
    side: int = 192,
    *,
    outlines: Mapping[str, np.ndarray] | None = None,
    label: str = "",
    place: Sequence[Sequence[int]] | None = None,
    aspect: float = 1,
) -> Picture:
    """A picture with outlines that the viewer can switch and fill.

    Args:
        picture: (rows, columns) of grey values. 8-bit ones are shown as they are.
        mask, reference: bool arrays of any size that cover the same field as the picture.
            The mask is drawn in orange, and the reference in blue.
        side: the longer side, in pixels, at which the picture is stored and shown.
        outlines: more masks, by name.
        label: what to call it within a `Stack`.
        place: for a crop, what the cursor reads out: the source's indices at the corner pixel,
            their step for each column, and their step for each row.
        aspect: a pixel's height over its width.

    Example:
        >>> page.gallery("lungs", [(outlined(film, mask, reference), "The worst film")], "")
    """
    shrunk = max(picture.shape) > side
    small = resize(picture, fitted(picture.shape, side)) if shrunk else picture
    # A window around a lesion is mostly lung, whose percentiles would burn the lesion out.
    grey = to_bytes(stretch(small)) if shrunk and picture.dtype != np.uint8 else eight_bit(small)
    masks = {"reference": reference, "mask": mask, **(outlines or {})}
    grid = fitted(picture.shape, min(2 * side, 512))
    traced = {plain(name): _trace(one, grid) for name, one in masks.items() if one is not None}
    return Picture(grey, picture.shape, side, traced, None, label, place, aspect)


def heated(picture: np.ndarray, heat: np.ndarray, side: int = 192, **options: Any) -> Picture:
    """A picture that is the more orange where `heat`, a map of any size, is the higher.

    The options are those of `outlined`.
    """
    glow = cv2.resize(heat.astype(np.float32), (48, 48), interpolation=cv2.INTER_AREA).clip(0)
    glow = cv2.GaussianBlur(glow, (0, 0), 20 / max(heat.shape))
    return replace(outlined(picture, side=side, **options), heat=0.75 * glow / (glow.max() or 1))


def cover(shown: Viewable) -> Picture:
    """The picture that stands for a tile: a stack's opening slice, or an array as it is."""
    if isinstance(shown, Stack):
        return shown.slices[shown.start]
    if isinstance(shown, Picture):
        return shown
    return Picture(eight_bit(shown), shown.shape[:2], max(shown.shape))


def case(shown: Viewable, caption: str) -> dict[str, Any]:
    """A case for the viewer, as JSON."""
    slices = shown.slices if isinstance(shown, Stack) else [cover(shown)]
    found: dict[str, Any] = {"caption": str(caption), "slices": [one.data() for one in slices]}
    if isinstance(shown, Stack):
        found |= {"start": int(shown.start), "first": int(shown.first)}
    if len(names := list(cover(shown).outlines)) > _MOST_AT_ONCE:
        found["shown"] = names[: 1 + (names[0] == plain("reference"))]
    return found


@dataclass(frozen=True, repr=False)
class Gallery:
    """Tiles that open in the viewer. `--no-images` takes every gallery out."""

    tiles: Sequence[Tile]
    caption: str = ""

    def html(self, links: str = "") -> str:
        """For a page of `html.page`."""
        tiles, keys = [], set()
        blanks = {name: "" for shown, _ in self.tiles for name in cover(shown).outlines}
        for shown, text in self.tiles:
            found = case(shown, text)
            for one in found["slices"]:  # so that an outline has one colour in every tile
                if one["outlines"] and len(blanks) <= _MOST_AT_ONCE:
                    one["outlines"] = blanks | one["outlines"]
            front = found["slices"][found.get("start", 0)]
            colours = _colours(name for one in found["slices"] for name in one["outlines"])
            colours = {name: colours[name] for name in found.get("shown", colours)}
            tiles.append((found, front.copy(), colours))
            drawn = {name for one in found["slices"] for name, d in one["outlines"].items() if d}
            keys |= {(name, colours[name]) for name in drawn.intersection(colours)}
            del front["src"]  # the viewer takes it from the tile
        key = dict(sorted(keys, key=lambda pair: COLOURS.index(pair[1])))
        unambiguous = len(keys) == len(key) == len(set(key.values()))
        side = max((cover(shown).side for shown, _ in self.tiles), default=0)
        columns = ceil(len(tiles) / max(1, ceil(len(tiles) / 7)))  # seven networks fill one row
        width = int(side * (0.8 if columns < 7 else 0.68))
        return parts.tiles(tiles, self.caption, width, columns, key if unambiguous else {}, links)

    def _repr_html_(self) -> str:
        return str(assets() + self.html())


def fitted(shape: tuple[int, ...], side: int) -> tuple[int, ...]:
    return tuple(max(1, round(length * side / max(shape))) for length in shape)


def _trace(mask: np.ndarray, grid: tuple[int, ...]) -> list[np.ndarray]:
    step = max(1, min(np.floor_divide(mask.shape, grid)))
    inside = mask[step // 2 :: step, step // 2 :: step].astype(bool).view(np.uint8) * np.uint8(255)
    region = cv2.resize(inside, grid[::-1]) > 127
    contours, _ = cv2.findContours(region.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    # A network that has not learned gives thousands of specks.
    largest = sorted(contours, key=len, reverse=True)[:24]
    corners = (cv2.approxPolyDP(one, 1, True)[:, 0] for one in largest)
    return [((one + 0.5) * OUTLINE_UNITS / grid[::-1]).round().astype(int) for one in corners]


def _path(polygons: list[np.ndarray]) -> str:
    moves = (np.diff(one, axis=0, prepend=0).ravel().tolist() for one in polygons)
    return "".join(f"M0 0m{' '.join(map(str, one))}z" for one in moves).replace(" -", "-")


def _colours(names: Iterable[str]) -> dict[str, str]:
    """The same as the viewer gives them."""
    others, reference = cycle(COLOURS[1:]), plain("reference")
    return {n: COLOURS[0] if n == reference else next(others) for n in dict.fromkeys(names)}


def _rgb(colour: str) -> tuple[int, ...]:
    return tuple(bytes.fromhex(colour[1:]))
