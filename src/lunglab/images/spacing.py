"""Telling a true spacing from one that was left behind when the picture was resized."""

import numpy as np

from lunglab.images.scan import DEFAULT_SPACING, NO_SPACING

Spacing = tuple[float, ...] | None
# No chest fits on a film whose longer side is under this many millimetres, at these ages.
_AGES, _SHORTEST_FILM = (0, 1, 5, 12), (70, 120, 160, 220)
_LONGEST_FILM = 700  # the largest detectors have 490 mm
_NARROWEST_BODY = 250


def film_spacing(
    shape: tuple[int, ...], stated: dict[str, Spacing], age: float | None = None
) -> tuple[Spacing, str]:
    """The first stated spacing that could be a chest film's and its source, or None and why.

    Public sets often shrink their films and keep the detector's spacing. A patient of unknown age
    counts as an adult, so that doubt gives sizes in pixels and never wrong millimetres.
    """
    shortest = _SHORTEST_FILM[-1] if age is None else np.interp(age, _AGES, _SHORTEST_FILM)
    reasons = []
    for source, spacing in stated.items():
        if spacing == (1, 1):
            reasons.append(DEFAULT_SPACING)
        elif spacing:
            length = np.multiply(shape, spacing).max()
            if shortest <= length <= _LONGEST_FILM:
                return spacing, source
            whom = "an adult's chest" if age is None else "the patient's age"
            fault = f"too small for {whom}" if length < shortest else "too large for a film"
            reasons.append(f"the stated spacing is {fault}, and makes it {length:.0f} mm long")
    return None, reasons[0] if reasons else NO_SPACING


def was_shrunk(plane: np.ndarray, spacing: tuple[float, ...], field_of_view: float) -> bool:
    """Whether a CT slice in HU shows all of the scanner's field, at too few millimetres for it.

    A crop is narrower than the field too, but does not have air in all four corners.
    """
    width = max(np.multiply(plane.shape, spacing))
    corners = plane[np.ix_([0, 1, -2, -1], [0, 1, -2, -1])] if min(plane.shape) > 1 else plane
    body = (plane > -500).mean() > 0.2 and corners.max() < -950
    return bool(body and width < min(_NARROWEST_BODY, 0.8 * field_of_view))
