"""Telling which files are images, and of which format."""

import os
import re
import stat
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from lunglab.files import walk

NIFTI, ITK = (".nii", ".nii.gz"), (".mha", ".mhd", ".nrrd", ".nhdr")
_PLAIN = (
    *(".png", ".jpg", ".jpeg", ".jfif", ".jpe", ".tif", ".tiff", ".bmp", ".gif", ".webp"),
    *(".jp2", ".j2k", ".pgm", ".ppm", ".pnm", ".img"),
)
SUFFIXES = (*_PLAIN, ".dcm", ".dicom", ".ima", *NIFTI, *ITK)
# Images that lunglab does not read. They are listed so that each gets an error, and is not missed.
_UNREAD = (
    *(".heic", ".heif", ".avif", ".jxl", ".psd", ".tga", ".exr", ".svs", ".dcm.gz"),
    *(".mgh", ".mgz", ".mnc", ".gipl"),
)
_PICTURE_START = re.compile(rb"\x89PNG|\xff\xd8\xff|II\*\0|MM\0\*")
# Slow libraries load on first use. Several import pydicom, and a thread that enters its circular
# imports beside another is handed half a module.
IMPORTING = threading.Lock()


def is_dicom(path: Path) -> bool:
    """By content: the marker, or in a file with no preamble, a tag of the first groups."""
    start, is_raw = _start(path), path.suffix.lower() in (".raw", ".img")
    is_bare = start[:2] in (b"\2\0", b"\x08\0") and start[3:4] == b"\0" and not is_raw
    return start[128:] == b"DICM" or is_bare


def is_image(path: Path) -> bool:
    """Whether a file in a folder should get a result or an error: by its suffix or its content."""
    if path.name.lower().endswith(SUFFIXES + _UNREAD):
        return True
    try:
        return path.name.upper() != "DICOMDIR" and (
            is_dicom(path) or bool(_PICTURE_START.match(_start(path)))
        )
    except OSError:
        return True


def is_plain(path: Path) -> bool:
    """Whether the name is that of a format that gives its pixels no place in the patient."""
    return path.suffix.lower() in _PLAIN


def stem(path: Path) -> str:
    """The name without an image suffix. A DICOM file named by its UID keeps all of it."""
    suffix = next((s for s in (*SUFFIXES, ".npy") if path.name.lower().endswith(s)), "")
    return path.name[: len(path.name) - len(suffix)]


def files_of(path: Path) -> list[Path]:
    """The files that an image is read from: a folder's, or a header and its data file."""
    if path.is_dir():
        return list(walk(path))
    if path.suffix.lower() in (".mhd", ".nhdr"):
        with suppress(OSError), path.open("rb") as file:
            pattern = rb"^(?:ElementDataFile\s*=|data ?file:)\s*(.+?)\s*$"
            if named := re.search(pattern, file.read(100_000), re.MULTILINE):
                return [path, path.parent / os.fsdecode(named[1])]
    return [path]


@contextmanager
def reading(path: Path, must_be_file: bool = False) -> Iterator[None]:
    """Turn any failure into a ValueError that names the file, and not the folders above it."""
    try:
        if must_be_file and not stat.S_ISREG(path.stat().st_mode):
            raise ValueError("it is a folder" if path.is_dir() else "it is not a file")
        yield
    except Exception as error:  # decoders raise all manner of things on a damaged file
        cause = getattr(error, "strerror", None) or str(error).replace(str(path), path.name)
        raise ValueError(f"Cannot read {path.absolute().name}: {cause.rstrip('.')}.") from error


def _start(path: Path) -> bytes:
    if path.exists() and not path.is_file():
        return b""  # reading a pipe would wait for ever
    with path.open("rb") as file:
        return file.read(132)
