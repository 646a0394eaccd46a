"""Finding the CT scans in a folder as an archive or a scanner exports it, and reading one."""

import os
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

from lunglab.files import walk
from lunglab.images.formats import is_dicom, is_image, load, reading, stem
from lunglab.images.reading import read_scan
from lunglab.images.scan import Scan

_RADIOGRAPHS = ("CR", "DX", "MG", "RG", "RF", "XA", "PX", "IO")
_MAYBE_CT = ("CT", "OT", "SC", "")  # converters often leave no better a modality


@dataclass(frozen=True)
class ScanSource:
    """One scan: a file, or the files of a DICOM series."""

    path: Path  # the file, or the folder that holds the series
    files: tuple[Path, ...]
    uid: str  # the SeriesInstanceUID, or the file's name without its suffix
    number: str = ""  # the SeriesNumber
    fault: str = ""  # why it cannot be read, if that is known already

    def read(self) -> Scan:
        """The scan in HU. Raises ValueError with the cause, as for a radiograph."""
        if self.fault:
            raise ValueError(self.fault)
        if len(self.files) == 1:
            scan = read_scan(self.files[0])
        else:
            with reading(self.path):
                scan = load("dicom_folders").read_series(self.files)
        if scan.modality not in _MAYBE_CT:
            raise ValueError(
                f"{self.path.absolute().name} is {_kind(scan.modality)}, not a CT scan."
            )
        return scan


def find_scans(
    path: str | os.PathLike, series: str | int | None = None
) -> tuple[list[ScanSource], Counter[str]]:
    """The scans in or below a path, and a count of the DICOM files passed over, by kind.

    Each image file that is not DICOM is a scan. Each DICOM study gives one: its only CT series,
    or the one whose number or UID is `series`. A study that leaves a choice gives a source whose
    `read` raises a ValueError that lists its series.
    """
    path = Path(os.path.expanduser(path))
    if not path.exists():
        raise ValueError(f"{path} does not exist.")
    if not path.is_dir():
        return [ScanSource(path, (path,), stem(path))], Counter()
    files = list(filter(is_image, walk(path)))
    dicom = [file for file in files if os.access(file, os.R_OK) and is_dicom(file)]
    sources = [ScanSource(file, (file,), stem(file)) for file in sorted(set(files) - set(dicom))]
    if not dicom:
        return sources, Counter()
    found, skipped = load("dicom_folders").find_series(dicom)
    studies = defaultdict(list)
    for one in found:
        studies[one.study].append(one)
    wanted = "" if series is None else str(series).strip()
    if any(one.uid == wanted for one in found):
        studies = defaultdict(list, {one.study: [one] for one in found if one.uid == wanted})
    for study in studies.values():
        source = _chosen(study, wanted)
        sources.append(source)
        for one in study:
            if not source.fault and one.files != source.files:
                skipped[f"other {one.modality} series".replace("  ", " ")] += len(one.files)
    return sorted(sources, key=lambda source: (source.path, source.uid)), skipped


def read_ct(path: str | os.PathLike, series: str | int | None = None) -> Scan:
    """The one CT scan at a path: a file, or a folder with DICOM files anywhere below it.

    `series` is the number or the UID of a series, for a folder that has several.
    """
    sources, skipped = find_scans(path, series)
    name = Path(path).absolute().name
    # Archives put previews and viewers' icons beside the DICOM files.
    sources = [source for source in sources if is_dicom(source.files[0])] or sources
    passed_over = ", ".join(f"{count} x {kind}" for kind, count in skipped.items())
    if not sources:
        raise ValueError(f"{name} holds no CT scan{f', only {passed_over}' * bool(skipped)}.")
    if len(sources) > 1:
        listed = ", ".join(source.uid for source in sources[:10])
        raise ValueError(
            f"{name} holds {len(sources)} scans ({listed}). Give the file or folder of one, or "
            "its UID with --series."
        )
    scan = sources[0].read()
    return replace(scan, notes=(*scan.notes, f"Left out: {passed_over}.")) if skipped else scan


def _chosen(study: list, wanted: str) -> ScanSource:
    cts = [one for one in study if one.modality == "CT"]
    cts = cts or [one for one in study if one.modality in _MAYBE_CT] or study[:1]
    named = [one for one in cts if wanted in (one.uid, one.number)]
    # A dose report or a key image is often a CT series of one picture.
    choice = named if wanted else [one for one in cts if one.slices > 1] or cts
    files = tuple(file for one in (choice if len(choice) == 1 else cts) for file in one.files)
    path = files[0] if len(files) == 1 else Path(os.path.commonpath(files))
    if len(choice) == 1:
        return ScanSource(path, files, choice[0].uid, choice[0].number)
    lack = f"no series {wanted}, but " if not choice else ""
    listed = "; ".join(one.summary for one in cts)
    fault = f"{path.absolute().name} holds {lack}{len(cts)} CT series: {listed}. "
    return ScanSource(path, files, cts[0].uid, fault=fault + "Name one with --series.")


def _kind(modality: str) -> str:
    return f"a radiograph ({modality})" if modality in _RADIOGRAPHS else f"of modality {modality}"
