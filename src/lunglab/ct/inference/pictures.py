"""Slices of a scan and of its lesions, for the viewer."""

from collections.abc import Sequence

import numpy as np

from lunglab.ct.anatomy import as_hounsfield
from lunglab.ct.inference import measures
from lunglab.ct.inference.outline import OPINION, Outline
from lunglab.ct.inference.tracer import Region
from lunglab.ct.inference.upright import Upright
from lunglab.images.grey import to_bytes, window
from lunglab.report.pictures import Gallery, Picture, Stack, outlined

_MOST_SLICES = 400  # of a whole scan; beyond that only some are shown


def lung_window(plane: np.ndarray) -> np.ndarray:
    """A slice in HU as 8-bit grey, in the window in which radiologists read the lungs."""
    return to_bytes(window(np.nan_to_num(plane, nan=-1350), -1350, 250))


def lesion_stack(upright: Upright, region: Region, side: int) -> Stack:
    """The slices of a lesion and one more either way, upright, each labelled with its sizes."""
    reach = max(35, 0.8 * (upright.likely_sizes * region.mask.shape)[1:].max())  # mm
    half = np.append(len(region.mask) / 2 + 1, reach / upright.likely_sizes[1:])
    middle = region.corner + np.divide(region.mask.shape, 2)
    start = np.maximum(middle - half, 0).astype(int)
    box = tuple(map(slice, start, (middle + half).astype(int)))
    planes = upright.volume[box] if upright.in_hounsfield else as_hounsfield(upright.volume[box])
    masks = np.zeros(planes.shape, bool)
    masks[*(np.argwhere(region.mask) + region.corner - start).T] = True
    unit, square = ("mm", "mm²") if upright.scan.spacing else ("pixels", "pixels")
    pictures = []
    for number, (plane, mask) in enumerate(zip(planes, masks, strict=True), start[0]):
        label = "beyond the lesion"
        if mask.any():
            long, short = measures.axes(mask, upright.sizes[1:])
            area = mask.sum() * upright.sizes[1:].prod()
            label = f"{long:.1f} by {short:.1f} {unit}, area {area:.0f} {square}"
        pictures.append(_picture(upright, plane, mask, (number, *start[1:]), side, label))
    return Stack(pictures, int(region.middle[0] - start[0]), int(start[0]))


def lesion_gallery(outlines: Sequence[Outline]) -> Gallery:
    """A tile for each lesion, which opens on all its slices."""
    tiles = [(outline.pictures(), outline.describe()) for outline in outlines]
    rated = any(outline.malignancy is not None for outline in outlines)
    return Gallery(tiles, OPINION * rated if tiles else "There is no lesion to show.")


def scan_stack(upright: Upright, labels: np.ndarray | None = None, side: int = 384) -> Stack:
    """A whole scan, upright, with the outlines of `labels`, which has the scan's own shape."""
    volume = as_hounsfield(upright.volume)
    labels = np.broadcast_to(0, volume.shape) if labels is None else upright.view(labels)
    pictures = [
        _picture(upright, volume[number], labels[number] > 0, (number, 0, 0), side)
        for number in range(0, len(volume), -(-len(volume) // _MOST_SLICES))
    ]
    return Stack(pictures, len(pictures) // 2)


def _picture(
    upright: Upright,
    plane: np.ndarray,
    mask: np.ndarray,
    corner: tuple[int, ...],
    side: int,
    label: str = "",
) -> Picture:
    """The cursor reads the file's own indices, which is what `--at` takes."""
    steps = np.add(corner, [(0, 0, 0), (0, 0, 1), (0, 1, 0)])
    scan, points = upright.scan, map(upright.point, steps)
    place = np.array([scan.file_index(one) if scan.stated_grid else one[::-1] for one in points])
    place[1:] -= place[0]
    shown = {"label": label, "place": place.tolist(), "aspect": np.divide(*upright.sizes[1:])}
    return outlined(lung_window(plane), mask, side=side, **shown)
