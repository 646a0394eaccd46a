"""MetaImage and NRRD files, which ITK reads."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import SimpleITK

from lunglab.images.grey import Blend, luminance
from lunglab.images.grid import Grid, require_within_limits
from lunglab.images.scan import Scan

SimpleITK.ProcessObject.SetGlobalWarningDisplay(False)


def read_itk(path: Path, flat: bool, blend: Blend) -> Scan:
    reader = SimpleITK.ImageFileReader()
    reader.SetImageIO("NrrdImageIO" if path.suffix.lower().startswith(".n") else "MetaImageIO")
    reader.SetFileName(str(path))
    try:
        reader.ReadImageInformation()
        require_within_limits(reader.GetSize(), flat=flat)
        image = reader.Execute()
    except RuntimeError:  # ITK's message is a trace of its own source files
        raise ValueError("it is damaged or cut short, or its data file is missing") from None
    voxels = SimpleITK.GetArrayFromImage(image)
    if (channels := image.GetNumberOfComponentsPerPixel()) > 1:
        if blend is luminance and (image.GetDepth() > 1 or channels > 4):
            raise ValueError(f"it is a stack of {channels} images; save each as its own file")
        voxels = blend(voxels)

    dimensions = image.GetDimension()
    steps = np.reshape(image.GetDirection(), (dimensions, dimensions)) * image.GetSpacing()
    used, affine = min(dimensions, 3), np.eye(4)
    affine[:used, :used], affine[:used, 3] = steps[:used, :used], image.GetOrigin()[:used]
    scan = Scan.on_grid(voxels, Grid((*image.GetSize(), 1)[:3], affine, used))
    if unit := _other_unit(path):
        return replace(scan, spacing=None, spacing_note=f"its spacing is in {unit}, not in mm")
    return scan


def _other_unit(path: Path) -> str:
    """An NRRD header may name its unit, which ITK takes for millimetres whatever it is."""
    with path.open("rb") as file:
        header = re.split(rb"\n\r?\n", file.read(100_000))[0]
    stated = re.search(rb'^(?:space )?units: "(?!mm"|millim)(\w+)"', header, re.MULTILINE)
    return stated[1].decode() if stated else ""
