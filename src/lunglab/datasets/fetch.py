"""Downloading the public sets that need no log-in."""

import difflib
import zipfile
from pathlib import Path

import pooch

from lunglab import __version__
from lunglab.datasets.sources import ORIGINS, Origin
from lunglab.files import replacing


def fetch(names: list[str], data: Path) -> list[str]:
    """Download and unpack what can be; returns a line per set that says what is left to do."""
    names = [name.lower() for name in names]
    for name in set(names) - set(ORIGINS):
        [nearest] = difflib.get_close_matches(name, ORIGINS, 1, 0)
        raise ValueError(f"No set is named {name}. Did you mean {nearest}?")
    lines = []
    for name in names:
        if (origin := ORIGINS[name]).url:
            _unpack(_download(origin, data / name), data / name)
        done = f"unpacked in {data / name}." if origin.url else "not downloaded."
        lines.append(f"{name}: {done} {origin.how}".strip())
    return lines


def _download(archive: Origin, folder: Path) -> Path:
    name = archive.url.rpartition("/")[2]
    pooch.get_logger().setLevel("WARNING")
    # Zenodo is reported to refuse the User-Agent that `requests` sends by default.
    downloader = pooch.HTTPDownloader(True, headers={"User-Agent": f"lunglab/{__version__}"})
    try:
        path = Path(
            pooch.retrieve(archive.url, archive.checksum, name, folder, downloader=downloader)
        )
    except OSError as error:
        raise ValueError(f"{archive.url} could not be downloaded: {error}") from error
    if archive.size and (size := path.stat().st_size) != archive.size:
        raise ValueError(
            f"{path} has {size:,} bytes, not {archive.size:,}. Delete it and try again."
        )
    return path


def _unpack(path: Path, folder: Path) -> None:
    """File by file, so that an interrupted unpacking goes on and no existing file is replaced."""
    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            target = folder / member.filename
            inside = target.resolve().is_relative_to(folder.resolve())
            if inside and not member.is_dir() and not target.exists():
                with replacing(target) as partial:
                    partial.write_bytes(archive.read(member))
