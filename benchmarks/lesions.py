"""`lunglab.outline_lesion` and `lunglab lesion`."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np
import pydicom
from skimage.segmentation import chan_vese

import lunglab
from benchmarks.timing import Row, against, fresh, python, repeated, seconds
from lunglab.ct.lesions import gather_lesions
from lunglab.ct.paper.classical import patch_at
from lunglab.datasets.catalogue import Catalogue
from lunglab.images.reading import read_scan

_SCAN, _SERIES = "ct/scans/images/LUNG1-001.nii.gz", "ct/formats/LIDC-IDRI-0001"
_NIBABEL = "import sys, nibabel; [nibabel.load(f).get_fdata().shape for f in sys.argv[1:]]"
_PYDICOM = "import sys, pydicom; [pydicom.dcmread(f).pixel_array for f in sys.argv[1:]]"


def outlines(data: Path, _: Path) -> Iterator[Row]:
    lesions = gather_lesions(list(map(Catalogue(data).find, ["nodules", "msd_lung"])), 0.3)
    test = lesions[lesions.table.held_out]
    cases = [test.case(index) for index in range(len(test))]

    def outline_all() -> None:
        for plane, _, click in cases:
            with suppress(ValueError):
                _ = lunglab.outline_lesion(plane, click).mask

    patches = [patch_at(plane, click, 64) for plane, _, click in cases]
    ours = seconds(outline_all) / len(cases)
    theirs = seconds(lambda: [chan_vese(patch, max_num_iter=200) for patch in patches], 1) / len(
        cases
    )
    peer = f"`chan_vese`, 64-pixel window, 200 steps at most: {theirs * 1e3:.0f} ms"
    yield (
        "`lunglab.outline_lesion` on a slice",
        f"{ours * 1e3:.1f} ms",
        peer,
        f"{theirs / ours:.1f}x faster",
    )

    scan = read_scan(data / _SERIES)
    small, large = (
        seconds(
            lambda volume=volume: lunglab.outline_lesion(
                volume, (6, 367, 316), spacing=scan.spacing
            ),
            9,
        )
        for volume in (
            scan.pixels,
            np.pad(scan.pixels, [(0, 586), (0, 0), (0, 0)], constant_values=-1000),
        )
    )
    peer = f"itself on 14 slices: {small * 1e3:.0f} ms"
    yield (
        "The same in 3-D, on 600 slices",
        f"{large * 1e3:.0f} ms",
        peer,
        f"{large / small:.2f}x the time",
    )


def whole_scans(data: Path, scratch: Path) -> Iterator[Row]:
    scan = data / _SCAN
    ours = sorted(fresh(scratch, "lesion", scan) for _ in range(3))[1]
    what, peer = "`lunglab lesion` on 134 slices, cold, with its page", "reading them with nibabel"
    yield against(what, ours, peer, python("-c", _NIBABEL, scan)[0])

    scans = repeated(sorted(scan.parent.iterdir()), 100, scratch / "scans")
    many, what = fresh(scratch, "lesion", scratch / "scans"), "The same on 100 scans"
    yield against(what, many, peer, python("-c", _NIBABEL, *scans)[0])


def long_series(data: Path, scratch: Path) -> Iterator[Row]:
    _write_series(data, series := scratch / "series", 600)
    theirs, _ = python("-c", _PYDICOM, *series.iterdir())
    peer = "reading them with pydicom"
    what = "`lunglab lesion` on 600 DICOM slices of 512 pixels"
    yield against(what, fresh(scratch, "lesion", series), peer, theirs)
    call = f"import lunglab; lunglab.find_lesions({str(series)!r})"
    yield against("`lunglab.find_lesions` on them, cold", python("-c", call), peer, theirs)


def _write_series(data: Path, folder: Path, count: int) -> None:
    """A real scan, resampled to thin slices under a real slice's header."""
    scan, image = read_scan(data / _SCAN), pydicom.dcmread(next((data / _SERIES).iterdir()))
    voxels = scan.orientation.apply(scan.pixels)
    height, *field = np.multiply(voxels.shape, scan.orientation.permute(scan.spacing))
    image.PixelSpacing = [round(length / 512, 4) for length in field]
    folder.mkdir()
    for index in range(count):
        plane = cv2.resize(voxels[index * len(voxels) // count].astype(np.float32), (512, 512))
        image.PixelData = (plane - image.RescaleIntercept).astype(np.int16).tobytes()
        image.ImagePositionPatient = [0, 0, round(index * height / count, 3)]
        image.save_as(folder / f"{index}.dcm")
