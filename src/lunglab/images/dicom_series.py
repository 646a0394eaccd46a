"""Stacking the slices of one DICOM series, or saying why they make no volume."""

from collections import Counter, defaultdict
from dataclasses import replace
from itertools import compress

import numpy as np
from pydicom.uid import SecondaryCaptureImageStorage

from lunglab.images.dicom_headers import Frame, modality, number, text, texts
from lunglab.images.dicom_pixels import hounsfield, stored_pixels
from lunglab.images.grey import luminance
from lunglab.images.grid import Grid, require_within_limits
from lunglab.images.scan import Scan
from lunglab.images.spacing import unless_shrunk

_SAME_PLACE = 0.01  # mm
_ROUNDING = 0.11  # mm; some scanners write positions with one decimal


def is_localizer(frame: Frame) -> bool:
    kinds = texts(frame.header, "ImageType") + texts(frame.group("CTImageFrameType"), "FrameType")
    return bool({"LOCALIZER", "SCOUT", "TOPOGRAM"} & set(map(str.upper, kinds)))


def stack(frames: list[Frame]) -> Scan:
    """The frames as a volume by rising position; a single one as a picture."""
    slices = _in_main_plane(list(filter(_is_slice, frames)) or frames)
    left_out = {"localizer or other picture that is no slice": len(frames) - len(slices)}
    if len(slices) > 1:
        _require_alike(slices)
    first = slices[0]
    if first.directions and abs(np.dot(first.directions[:3], first.directions[3:])) > 0.01:
        raise ValueError("its orientation is not valid: rows and columns are not at right angles")
    heights = np.array([frame.position or (0, 0, 0) for frame in slices]) @ first.normal
    slices, heights = [slices[n] for n in heights.argsort(kind="stable")], np.sort(heights)
    is_new = np.diff(heights, prepend=-np.inf) > _SAME_PLACE
    kept = list(compress(slices, is_new))
    left_out["copy of a slice"] = len(slices) - len(kept)
    require_within_limits((len(kept), *first.shape))
    step = _even_step(kept, first.normal) if len(kept) > 1 else None

    voxels = _values(slices, is_new.cumsum() - 1, heights[is_new])
    _require_one_scale(kept, voxels)
    notes = tuple(f"Left out: {n} x {what}." for what, n in left_out.items() if n)
    kind = "LOCALIZER" if is_localizer(first) else modality(first.header)
    details: dict = {"modality": kind, "notes": notes, "frames": tuple(kept)}
    if not first.spacing:
        return Scan(voxels[0], **details)
    grid = Grid((*first.shape[::-1], len(kept)), kept[0].affine(first.spacing, step))
    # Libraries save a bare array as a secondary capture, and never as CT.
    scan = Scan.on_grid(voxels, grid, meant=kind == "CT", **details)
    field = number(first.group("CTReconstruction"), "ReconstructionDiameter")
    return unless_shrunk(scan if first.is_placed else replace(scan, axes=""), field)


def _is_slice(frame: Frame) -> bool:
    """Some scanners file their localizer, or a screenshot of the dose, within the series."""
    is_capture = text(frame.header, "SOPClassUID") == SecondaryCaptureImageStorage
    return not is_localizer(frame) and (frame.is_placed or not is_capture)


def _in_main_plane(frames: list[Frame]) -> list[Frame]:
    """Without the odd picture that lies across the others, such as a reformat's key image."""
    normals = np.array([frame.normal for frame in frames])
    parallel = abs(normals @ normals[len(frames) // 2]) > 0.8
    return list(np.array(frames)[parallel]) if parallel.mean() > 0.7 else frames


def _require_alike(frames: list[Frame]) -> None:
    stated: dict[str, list] = {
        "position": [frame.position for frame in frames],
        "orientation": [frame.directions for frame in frames],
        "pixel spacing": [frame.spacing for frame in frames],
        "size": [frame.shape for frame in frames],
    }
    for name, values in stated.items():
        if lacking := values.count(None):
            raise ValueError(f"{lacking} of its {len(frames)} slices state no {name}")
        [(usual, _)] = Counter(values).most_common(1)
        odd = abs(np.array(values) - usual).max(1) > 2e-3
        if name != "position" and odd.any():
            raise ValueError(
                f"{odd.sum()} of its {len(frames)} slices differ from the rest in {name}: "
                f"{values[odd.argmax()]} against {usual}"
            )


def _require_one_scale(frames: list[Frame], voxels: np.ndarray) -> None:
    """Each slice may state its own rescaling, but must then be about as bright as the next."""
    groups = (frame.group("PixelValueTransformation") for frame in frames)
    if len({(number(g, "RescaleIntercept"), number(g, "RescaleSlope")) for g in groups}) > 1:
        jumps = abs(np.diff(np.median(voxels[:, ::4, ::4], (1, 2))))
        if jumps.max() > 500:
            raise ValueError(
                f"its values jump by {jumps.max():.0f} HU after slice {jumps.argmax()}, so some "
                "slices have a wrong rescale slope or intercept, or none"
            )


def _even_step(frames: list[Frame], normal: np.ndarray) -> np.ndarray:
    """The move from each slice to the next. A mask's file can hold only one."""
    positions = np.array([frame.position for frame in frames])
    even = np.linspace(positions[0], positions[-1], len(frames))
    heights, step = positions @ normal, even[1] - even[0]
    gaps = np.diff(heights)
    if abs(heights - even @ normal).max() > max(_ROUNDING, 0.05 * gaps.mean()):
        usual = float(np.sort(gaps)[(len(gaps) - 1) // 2])
        odd = int(abs(gaps - usual).argmax())
        where = f"between {heights[odd]:g} and {heights[odd + 1]:g} mm"
        cause = f"slices are missing {where}" if gaps[odd] > 1.9 * usual else f"see {where}"
        raise ValueError(
            f"its slice spacing is uneven, from {gaps.min():.3g} to {gaps.max():.3g} mm: {cause}. "
            "Export the series again, or keep only evenly spaced slices"
        )
    aside = np.linalg.norm(positions - even - np.outer(heights - even @ normal, normal), axis=1)
    if aside.max() > 0.5:
        raise ValueError(
            f"the position of its slice at {heights[aside.argmax()]:g} mm is shifted "
            f"{aside.max():.1f} mm sideways from the rest"
        )
    return step


def _values(frames: list[Frame], places: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """Each frame in its place. Frames in one place must be copies of each other."""
    voxels = np.empty((len(heights), *frames[0].shape), np.float32)
    filled, by_file = set(), defaultdict(list)
    for frame, place in zip(frames, places, strict=True):
        by_file[id(frame.header)].append((frame, place))
    for pairs in by_file.values():
        stored = stored_pixels(pairs[0][0].header, luminance)
        for frame, place in pairs:
            values = hounsfield(stored[frame.index], frame)
            if place in filled and not np.array_equal(values, voxels[place]):
                raise ValueError(
                    f"two of its slices lie at {heights[place]:g} mm and differ, as in a series "
                    "of several phases or acquisitions. Give each its own folder"
                )
            voxels[place] = values
            filled.add(place)
    return voxels
