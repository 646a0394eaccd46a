"""`lunglab.outline_lesion` and `lunglab lesion`."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
from skimage.segmentation import chan_vese

import lunglab
from benchmarks.timing import Row, python, seconds
from lunglab.ct.lesions import gather_lesions
from lunglab.ct.paper.classical import patch_at
from lunglab.datasets.catalogue import Catalogue
from lunglab.images.reading import read_scan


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

    scan = read_scan(next(data.rglob("formats/LIDC-IDRI-0001")))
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


def whole_scan(data: Path, scratch: Path) -> Iterator[Row]:
    scan = next(data.rglob("scans/images/LUNG1-001.nii.gz"))
    read = "import sys, nibabel; nibabel.load(sys.argv[1]).get_fdata()"
    runs = [python("-m", "lunglab", "lesion", scan, "--out", scratch / str(n)) for n in range(3)]
    (ours, megabytes), (theirs, _) = sorted(runs)[1], python("-c", read, scan)
    yield (
        "`lunglab lesion` on 134 slices, cold, with its page",
        f"{ours:.1f} s, {megabytes:.0f} MB",
        f"a new process that reads the scan with nibabel: {theirs:.1f} s",
        f"{ours / theirs:.1f}x the time",
    )
