"""Telling a true spacing from one that was left behind when the picture was resized."""

import numpy as np

from lunglab.images.scan import NO_SPACING

Spacing = tuple[float, ...] | None
# No chest fits on a film whose longer side is under this many millimetres, at these ages.
_AGES, _SHORTEST_FILM = (0, 1, 5, 12), (70, 120, 160, 220)
_LONGEST_FILM = 700  # the largest detectors have 490 mm
_NARROWEST_BODY = 250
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


def was_shrunk(plane: np.ndarray, spacing: tuple[float, ...], field_of_view: float) -> bool:
    """Whether a CT slice in HU shows all of the scanner's field, at too few millimetres for it.

    A crop is narrower than the field too, but does not have air in all four corners.
    """
    width = max(np.multiply(plane.shape, spacing))
    corners = plane[np.ix_([0, 1, -2, -1], [0, 1, -2, -1])] if min(plane.shape) > 1 else plane
    body = (plane > -500).mean() > 0.2 and corners.max() < -950
    return bool(body and width < min(_NARROWEST_BODY, 0.8 * field_of_view))
