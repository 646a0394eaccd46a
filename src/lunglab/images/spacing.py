"""Telling a true spacing from one that was left behind when the picture was resized."""

from dataclasses import replace

import numpy as np

from lunglab.images.scan import NO_SPACING, SCANNER_SIDE, Scan

Spacing = tuple[float, ...] | None
# No chest fits on a film whose longer side is under this many millimetres, at these ages.
_AGES, _SHORTEST_FILM = (0, 1, 5, 12), (70, 120, 160, 220)
_LONGEST_FILM = 700  # the largest detectors have 490 mm
_NARROWEST_BODY = 250  # mm
_FINEST, _COARSEST = 0.01, 20  # millimetres a pixel
_DEFAULTS = (1, 25.4 / 72, 25.4 / 96)  # the last two are the dots per inch of screens


def film_spacing(
    shape: tuple[int, ...],
    stated: dict[str, Spacing],
    age: float | None = None,
    field_of_view: Spacing = None,
) -> tuple[Spacing, str]:
    """The first stated spacing that could be a chest film's and its source, or None and why.

    Public sets often shrink their films and keep the detector's spacing. A patient of unknown age
    counts as an adult, so that doubt gives sizes in pixels and never wrong millimetres.
    """
    shortest = _SHORTEST_FILM[-1] if age is None else np.interp(age, _AGES, _SHORTEST_FILM)
    reasons = []
    for source, spacing in stated.items():
        if not spacing:
            continue
        short, length = sorted(np.multiply(shape, spacing))
        if any(np.allclose(spacing, default, atol=1e-4) for default in _DEFAULTS):
            reasons.append(f"the spacing of {spacing[0]:.3g} mm is a writer's default")
            continue
        if length < shortest:
            fault = "small for " + ("an adult's chest" if age is None else "the patient's age")
        elif length > _LONGEST_FILM:
            fault = "large for a film"
        elif field_of_view and _is_scaled_down((short, length), sorted(field_of_view)):
            fault = "small for its field of view"
        else:
            return spacing, source
        reasons.append(f"the stated spacing is too {fault}, and makes it {length:.0f} mm long")
    return None, reasons[0] if reasons else NO_SPACING


def _is_scaled_down(lengths: tuple[float, float], field: list[float]) -> bool:
    """Shrinking takes the same share of both sides, which a crop seldom does."""
    first, second = np.divide(lengths, field)
    return bool(first < 0.95 and abs(first - second) < 0.01)


def unless_shrunk(scan: Scan, field_of_view: float = 0) -> Scan:
    """A CT scan in HU, without its spacing if that is left from before it was shrunk.

    Such a scan shows all of the scanner's field, at too few millimetres for it. A crop is narrower
    than the field too, but does not have air in all four corners.
    """
    if not scan.spacing:
        return scan
    if not _FINEST < min(scan.spacing) < _COARSEST:
        note = f"the stated spacing of {min(scan.spacing):g} mm must be in another unit"
        return replace(scan, spacing=None, spacing_note=note)
    upright, spacing = scan.orientation.apply(scan.pixels), scan.orientation.permute(scan.spacing)
    plane = upright[len(upright) // 2] if upright.ndim == 3 else upright
    width = max(np.multiply(plane.shape, spacing[-2:]))
    field = field_of_view or _field_at_full_size(plane.shape, spacing[-1])
    if width >= min(_NARROWEST_BODY, 0.8 * field) or min(plane.shape) < 2:
        return scan
    corners = plane[np.ix_([0, 1, -2, -1], [0, 1, -2, -1])]
    if corners.max() < -950 and (plane > -500).mean() > 0.2:
        note = f"the stated spacing makes the body under {width:.0f} mm wide, as if shrunk since"
        return replace(scan, spacing=None, spacing_note=note)
    return scan


def _field_at_full_size(shape: tuple[int, ...], spacing: float) -> float:
    """The field that a spacing such as 0.703125 betrays: 360 mm over a scanner's 512 pixels."""
    field = spacing * SCANNER_SIDE
    is_odd = abs(spacing * 1000 - round(spacing * 1000)) > 0.01  # a person types a rounder one
    return field if shape[0] == shape[1] and is_odd and abs(field - round(field)) < 0.01 else 0
