"""Finding the CT scans in a folder as an archive or a scanner exports it, and reading one."""

import os
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from lunglab.files import walk
from lunglab.images.formats import IMPORTING, files_of, is_dicom, is_image, is_plain, reading, stem
from lunglab.images.reading import read_scan
from lunglab.images.scan import Scan

if TYPE_CHECKING:
    from lunglab.images.dicom_folders import Series

_RADIOGRAPHS = ("CR", "DX", "MG", "RG", "RF", "XA", "PX", "IO", "LOCALIZER")
_MAYBE_CT = ("CT", "OT", "SC", "")  # converters often leave no better a modality
_MOST_LISTED = 20


class RefusedError(ValueError):
    """The file can be read, but it is not what the CT models are for."""


@dataclass(frozen=True)
class ScanSource:
    """One scan: a file, or the files of a DICOM series."""

    path: Path  # the file, or the folder that holds the series
    files: tuple[Path, ...]
    uid: str  # the SeriesInstanceUID, or the file's name without its suffix
    fault: str = ""  # why it cannot be read, if that is known already
    headers: list = field(default_factory=list, repr=False, compare=False)

    def read(self) -> Scan:
        """The scan in HU. Raises ValueError with the cause, as for a radiograph."""
        if self.fault:
            raise ValueError(self.fault)
        if len(self.files) == 1:
            scan = read_scan(self.files[0])
        else:
            with reading(self.path):
                with IMPORTING:
                    from lunglab.images.dicom_folders import read_series
                scan = read_series(self.files, self.headers)
        require_ct(scan, self.path.absolute().name)
        return scan


def require_ct(scan: Scan, name: str) -> None:
    """Raise RefusedError if the header says that this is something else."""
    if (kind := scan.modality) not in _MAYBE_CT:
        what = f"a radiograph ({kind})" if kind in _RADIOGRAPHS else f"of modality {kind}"
        raise RefusedError(f"{name} is {what}, not a CT scan.")


def find_scans(
    path: str | os.PathLike, series: str | int | None = None
) -> tuple[list[ScanSource], Counter[str]]:
    """The scans in or below a path, and a count of the files passed over, by kind.

    Each image file that is not DICOM is a scan. Each DICOM study gives one: its only CT series,
    or the one whose number or UID is `series`. A study that leaves a choice gives a source whose
    `read` raises a ValueError that lists its series.
    """
    path = Path(os.path.expanduser(path))
    if not path.exists():
        raise ValueError(f"{path} does not exist.")
    if not path.is_dir():
        return [ScanSource(path, (path,), stem(path))], Counter()
    files, skipped = list(walk(path)), Counter[str]()
    images = list(filter(is_image, files))
    dicom = [file for file in images if os.access(file, os.R_OK) and is_dicom(file)]
    wanted = "" if series is None else str(series).strip()
    sources = _dicom_scans(dicom, wanted, skipped) if dicom else []
    # Archives put previews and viewers' icons beside the DICOM files.
    others = {file for file in set(images) - set(dicom) if not (sources and is_plain(file))}
    sources += [ScanSource(file, (file,), stem(file)) for file in others]
    for file in set(files).difference(dicom, *map(files_of, others)):
        skipped[f"{file.suffix.lower()[:12] or 'other'} file"] += 1
    sources.sort(key=lambda source: (source.path, source.uid))
    return sources, Counter(dict(sorted(skipped.items())))


def read_ct(path: str | os.PathLike, series: str | int | None = None) -> Scan:
    """The one CT scan at a path: a file, or a folder with DICOM files anywhere below it.

    `series` is the number or the UID of a series, for a folder that has several.
    """
    sources, skipped = find_scans(path, series)
    name = Path(path).absolute().name
    in_dicom = [source for source in sources if is_dicom(source.files[0])]
    if 0 < len(in_dicom) < len(sources):  # such as a mask that was saved beside its series
        skipped["image file that is not DICOM"] = len(sources) - len(in_dicom)
        sources = in_dicom
    passed_over = ", ".join(f"{count} x {kind}" for kind, count in skipped.items())
    if not sources:
        raise ValueError(f"{name} holds no CT scan{f', only {passed_over}' * bool(skipped)}.")
    if len(sources) > 1:
        listed = ", ".join(source.uid for source in sources[:_MOST_LISTED])
        raise ValueError(
            f"{name} holds {len(sources)} scans ({listed}). Give the file or folder of one, or "
            "its UID with --series."
        )
    scan = sources[0].read()
    return replace(scan, notes=(*scan.notes, f"Left out: {passed_over}.")) if skipped else scan


def _dicom_scans(files: list[Path], wanted: str, skipped: Counter[str]) -> list[ScanSource]:
    with IMPORTING:
        from lunglab.images.dicom_folders import find_series
    found = find_series(files, skipped)
    named = [one for one in found if one.uid == wanted]
    cts = [one for one in found if one.modality == "CT"]
    studies = defaultdict(list)
    for one in named or cts or [one for one in found if one.modality in _MAYBE_CT] or found:
        studies[one.study].append(one)
    sources = [_chosen(study, wanted) for study in studies.values()]
    taken = {file for source in sources for file in source.files}
    for one in found:
        if one.files[0] not in taken:
            skipped[f"file of another {one.modality} series".replace("  ", " ")] += len(one.files)
    return sources


def _chosen(study: list["Series"], wanted: str) -> ScanSource:
    cts = study if study[0].modality in _MAYBE_CT else study[:1]  # which its reading refuses
    named = [one for one in cts if wanted in (one.uid, one.number)]
    choice = named if wanted else [one for one in cts if one.is_volume] or cts
    files = tuple(file for one in (choice if len(choice) == 1 else cts) for file in one.files)
    path = files[0] if len(files) == 1 else Path(os.path.commonpath(files))
    if len(choice) == 1:
        return ScanSource(path, files, choice[0].uid, headers=choice[0].headers)
    lack = f"no series {wanted}, but " if not choice else ""
    listed = "; ".join(map(str, cts[:_MOST_LISTED]))
    fault = f"{path.absolute().name} holds {lack}{len(cts)} CT series: {listed}. "
    return ScanSource(path, files, cts[0].uid, fault + "Name one with --series.")
