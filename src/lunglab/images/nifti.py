"""NIfTI files."""

import logging
from dataclasses import replace
from pathlib import Path

import nibabel
import numpy as np
from isal import igzip

from lunglab.images.grey import MOST_CHANNELS, Blend, luminance
from lunglab.images.grid import Grid, require_within_limits
from lunglab.images.scan import Scan

_MILLIMETRES = {1: 1000, 3: 0.001}  # by NIfTI's codes for metres and microns
_RAS = np.diag([-1.0, -1, 1, 1])  # between NIfTI's coordinates and DICOM's, either way
_PLACE = (
    *("pixdim", "xyzt_units", "qform_code", "sform_code", "srow_x", "srow_y", "srow_z"),
    *("quatern_b", "quatern_c", "quatern_d", "qoffset_x", "qoffset_y", "qoffset_z"),
)

nibabel.imageglobals.logger.setLevel(logging.CRITICAL)  # it remarks on each header that it repairs


def read_nifti(path: Path, flat: bool, blend: Blend) -> Scan:
    image = nibabel.load(path, mmap=False)
    if not isinstance(image, nibabel.Nifti1Image):
        raise ValueError("it is not a NIfTI image")
    size, channels = (*image.shape, 1, 1)[:3], int(np.prod(image.shape[3:]))
    # ITK stores colours along the fifth axis. The fourth is time, but for a mask's classes.
    is_colour = 1 in size and channels <= 4 and image.shape[3:4] == (1,)
    blended = is_colour if blend is luminance else channels <= MOST_CHANNELS
    require_within_limits(size if blended else image.shape, flat=flat)
    if channels > 1 and not blended:
        raise ValueError(f"it is a stack of {channels} images; save each as its own file")
    if path.suffix.lower() == ".gz":
        with igzip.open(path) as stream:  # three times as fast as nibabel's own
            voxels = np.asarray(type(image).from_stream(stream).dataobj)
    else:
        voxels = np.asarray(image.dataobj)
    if voxels.dtype.names:
        voxels = np.stack([voxels[name] for name in voxels.dtype.names], -1)
    voxels = voxels.reshape((*size, -1), order="F")
    voxels = voxels[..., 0] if voxels.shape[-1] == 1 else blend(voxels)
    voxels = voxels.astype(np.float32) if voxels.dtype == float else voxels

    affine, conflict = _affine(image.header)
    if conflict and not flat:
        raise ValueError(conflict)
    code = int(image.header["xyzt_units"]) % 8
    grid = Grid(size, np.diag([_MILLIMETRES.get(code, 1)] * 3 + [1]) @ _RAS @ affine)
    # nibabel names a unit only when told one. ITK always does, and sets a qform for the scanner.
    meant = code > 0 and image.header["qform_code"] != 1 and 1 not in size
    scan = Scan.on_grid(voxels.T, grid, meant, nifti=image.header)
    return replace(scan, spacing=None, spacing_note=conflict, axes="") if conflict else scan


def nifti_bytes(mask: np.ndarray, source: Scan) -> bytes:
    """An array of the source's shape as `.nii.gz`, in the source's place."""
    voxels = mask.view(np.uint8) if mask.dtype == bool else mask
    if source.nifti is None:
        grid = source.grid
        size = grid.size[: grid.dimensions]
        image = nibabel.Nifti1Image(voxels.reshape(size[::-1]).T, None)
        # The sform keeps a gantry tilt. ITK has none, and finds its own idea of it in the qform.
        image.set_qform(_RAS @ grid.untilted.affine, "scanner")
        image.set_sform(_RAS @ grid.affine, "scanner")
        image.header.set_xyzt_units("mm" if source.spacing else "unknown")
    else:  # tools differ in which fields they believe, so all are copied
        size = source.nifti.get_data_shape()
        size = size if np.prod(size) == mask.size else size[:3]
        image = nibabel.Nifti1Image(voxels.reshape(size[::-1]).T, None)
        for name in _PLACE:
            image.header[name] = source.nifti[name]
    return igzip.compress(image.to_bytes(), compresslevel=1, mtime=0)


def _affine(header: nibabel.Nifti1Header) -> tuple[np.ndarray, str]:
    """The place in RAS, and what is wrong if the header's three accounts of it disagree."""
    zooms = np.abs(header["pixdim"][1:4].astype(float))
    zooms[~(zooms > 0)] = 1
    sform = header.get_sform(coded=True)[0]
    qform = header.get_qform() if header["qform_code"] else None
    if sform is None or not np.linalg.det(sform):
        return _RAS @ np.diag([*zooms, 1]) if qform is None else qform, ""
    grid = Grid((*header.get_data_shape(), 1, 1)[:3], sform)
    if grid.is_default:
        return sform @ np.diag([*zooms, 1]) if qform is None else qform, ""
    stated = zooms[grid.file_axes]
    lengths = np.linalg.norm(grid.steps, axis=0)
    if not any(np.allclose(stated, other, rtol=0.01) for other in (lengths, grid.spacing, 1)):
        first, second = (" x ".join(f"{mm:.3g}" for mm in s[::-1]) for s in (stated, lengths))
        return sform, f"its header gives two spacings: {first} in pixdim and {second} in the sform"
    other = grid if qform is None else Grid(grid.size, qform)
    if other.axes != grid.axes and not other.is_default:
        return sform, "the qform and the sform in its header disagree about its orientation"
    return sform, ""
