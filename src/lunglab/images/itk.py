"""MetaImage and NRRD files, which ITK reads."""

from pathlib import Path

import numpy as np
import SimpleITK

from lunglab.images.grey import Blend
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
    if image.GetNumberOfComponentsPerPixel() > 1:
        voxels = blend(voxels)

    dimensions = image.GetDimension()
    steps = np.reshape(image.GetDirection(), (dimensions, dimensions)) * image.GetSpacing()
    used, affine = min(dimensions, 3), np.eye(4)
    affine[:used, :used], affine[:used, 3] = steps[:used, :used], image.GetOrigin()[:used]
    return Scan.on_grid(voxels, Grid((*image.GetSize(), 1)[:3], affine, used))
