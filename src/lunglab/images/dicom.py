"""One DICOM file: a film, a CT slice, or an enhanced file with a whole series in it."""

import re
from datetime import datetime
from pathlib import Path

from pydicom import Dataset

from lunglab.images.dicom_headers import Frame, frames, modality, read_header, spacing, text, texts
from lunglab.images.dicom_pixels import displayed, stored_pixels
from lunglab.images.dicom_series import stack
from lunglab.images.grey import Blend
from lunglab.images.grid import Grid
from lunglab.images.orientation import same_plane
from lunglab.images.scan import Scan
from lunglab.images.spacing import film_spacing

_YEARS = {"D": 1 / 365, "W": 1 / 52, "M": 1 / 12, "Y": 1, "": 1}


def read_dicom(path: Path, flat: bool, blend: Blend) -> Scan:
    header = read_header(path)
    first, *others = pictures = frames(header)
    if not all(first.shape):
        raise ValueError(f"it is a {f'DICOM {modality(header)}'.strip()} file without an image")
    if modality(header) == "SEG":
        raise ValueError("it is a DICOM SEG, which holds masks and no image")
    if others and flat:
        raise ValueError(f"it holds {len(pictures)} frames, not one picture")
    if others or modality(header) == "CT":
        return stack(pictures)
    return _film(first, blend)


def _film(frame: Frame, blend: Blend) -> Scan:
    header = frame.header
    detector = spacing(frame.group("FramePixelDataProperties"), "ImagerPixelSpacing")
    scanned = spacing(header, "NominalScannedPixelSpacing")
    calibrated = "calibrated" if text(header, "PixelSpacingCalibrationType") else "header"
    stated = {"detector": detector, calibrated: frame.spacing, "scanned film": scanned}
    # A mask must lie on its film in ITK, which looks for one tag only, by the kind of file.
    radiograph = re.fullmatch(r"1.2.840.10008.5.1.4.1.1.1(\..*)?", text(header, "SOPClassUID"))
    in_itk = (detector if radiograph else frame.spacing or scanned) or (1, 1)
    dimensions = 3 if frame.position or frame.directions else 2
    grid = Grid((*frame.shape[::-1], 1), frame.affine(in_itk, frame.normal), dimensions)
    return Scan(
        displayed(stored_pixels(header, blend)[0], frame),
        *film_spacing(frame.shape, stated, _age(header), spacing(header, "FieldOfViewDimensions")),
        stated_grid=grid,
        axes=_axes(header, grid.axes if frame.directions else ""),
        modality=modality(header),
        view=text(header, "ViewPosition").upper()[:2],
        frames=(frame,),
    )


def _axes(header: Dataset, by_directions: str) -> str:
    """Two tags can say how a film lies. If they contradict each other, neither is believed."""
    # This one names the side along a row first, which is an array's second axis.
    sides = "".join(side[:1] for side in texts(header, "PatientOrientation")[::-1]).upper()
    if not re.fullmatch("[HF][LRAP]|[LRAP][HF]", sides):
        return by_directions
    return "" if same_plane(sides, by_directions) and sides != by_directions else sides


def _age(header: Dataset) -> float | None:
    """In years, where a child's age can vouch for a small film."""
    if text(header, "ConversionType") == "WSD":  # made on a workstation, as RSNA's shrunk films are
        return None
    if stated := re.fullmatch(r"(\d+)([DWMY]?)", text(header, "PatientAge").upper()):
        return int(stated[1]) * _YEARS[stated[2]] if stated[0].strip("0Y") else None
    try:
        born, seen = (
            datetime.strptime(text(header, keyword), "%Y%m%d")
            for keyword in ("PatientBirthDate", "StudyDate")
        )
    except ValueError:
        return None
    return (seen - born).days / 365 if seen > born else None  # anonymisers make the two equal
