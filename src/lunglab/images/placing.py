"""Putting a mask on the grid of its image, by what the two headers say."""

import numpy as np

from lunglab.images.grid import Grid
from lunglab.images.orientation import AXIAL, Orientation, same_plane
from lunglab.images.scan import Scan


def place(mask: Scan, image: Scan) -> np.ndarray:
    """The mask's pixels in the shape of the image's. With no header, they must have it already."""
    pixels = _by_header(mask, image) if mask.stated_grid else mask.pixels
    if pixels.shape != image.pixels.shape:
        ours, theirs = (" x ".join(map(str, a.shape[::-1])) for a in (pixels, image.pixels))
        hint = ": it may be transposed" * (pixels.shape[::-1] == image.pixels.shape)
        raise ValueError(f"The mask's size is {ours}, and the image's {theirs}{hint}.")
    return pixels


def _by_header(mask: Scan, image: Scan) -> np.ndarray:
    ours, theirs = mask.grid, image.grid
    if image.stated_grid and same_plane(ours.axes, theirs.axes):
        turn = Orientation.between(ours.axes, theirs.axes)
        if turn.permute(ours.shape) == theirs.shape and (
            _coincide(ours, theirs, turn) or _coincide(ours, theirs.untilted, turn)
        ):
            return turn.apply(mask.pixels)
    whole = sorted(ours.shape) == sorted(theirs.shape)
    if whole and mask.film_orientation:
        return image.orientation.undo(mask.film_orientation.apply(mask.pixels))
    if whole and (corner := ours.zero_corner) is not None:
        # It was saved with no position, so the pixel at 0 mm was the array's first.
        pixels = np.flip(mask.pixels, tuple(np.flatnonzero(corner)))
        if pixels.ndim == 2 and not image.placed:
            return pixels.T if ours.axes[0] in "LR" else pixels
        if ours.is_default or ours.axes == theirs.axes or not image.placed:
            return pixels
    # A film has up to three spacings, and a mask of its size may have been given another of them.
    is_film = bool(image.frames) and image.modality != "CT" and image.pixels.ndim == 2
    by_position = not whole or (image.placed and not is_film)
    has_no_place = ours.is_default and image.placed and not theirs.is_default
    if image.stated_grid and by_position and not has_no_place:
        return _resampled(mask.pixels, ours, theirs)
    if image.pixels.ndim == 2 and same_plane(ours.axes, AXIAL):
        return Orientation.between(ours.axes, AXIAL).apply(mask.pixels)
    return mask.pixels


def _coincide(ours: Grid, theirs: Grid, turn: Orientation) -> bool:
    ends = (0,) * len(theirs.shape), tuple(length - 1 for length in theirs.shape)
    gaps = [ours.position(turn.undo_index(i, theirs.shape)) - theirs.position(i) for i in ends]
    return bool(np.abs(gaps).max() < min(theirs.spacing) / 2)


def _resampled(pixels: np.ndarray, ours: Grid, theirs: Grid) -> np.ndarray:
    """Each voxel of the image takes the nearest of the mask, which may be cropped or coarser."""
    import SimpleITK as sitk

    matrix = np.linalg.inv(ours.affine) @ theirs.affine
    voxels = pixels.reshape(ours.size[::-1]).view(np.uint8)
    to_mask = sitk.AffineTransform(matrix[:3, :3].ravel().tolist(), matrix[:3, 3].tolist())
    size = list(map(int, theirs.size))
    image = sitk.Resample(sitk.GetImageFromArray(voxels), size, to_mask, sitk.sitkNearestNeighbor)
    placed = sitk.GetArrayFromImage(image).view(bool)
    expected = np.count_nonzero(voxels) / abs(np.linalg.det(matrix))
    if np.count_nonzero(placed) < expected / 2 and len(theirs.shape) == len(ours.shape):
        raise ValueError(
            "By the position in its header, the mask lies outside the image. "
            "It may belong to another one."
        )
    return placed.reshape(theirs.shape)
