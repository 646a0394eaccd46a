"""`--no-images`: taking pictures of patients out of an output folder."""

from pathlib import Path, PurePosixPath

from lunglab.files import OutputFolder
from lunglab.report.html import PICTURES, without_patients


def is_picture(name: str) -> bool:
    """Whether a file of an output folder shows a patient.

    Masks keep their films' folders, which may have any name.
    """
    folders = PurePosixPath(name).parts[:-1]
    is_mask = folders[:1] in [("masks",), ("labels",), ("corrected-masks",)]
    return not is_mask and not {PICTURES, "crops"}.isdisjoint(folders)


def remove_pictures(folder: OutputFolder) -> None:
    """Clear all that lunglab wrote here, and in any output folder below, whichever the command.

    Raises ValueError if a picture stays because someone has edited its file.
    """
    below = (ledger.parent for ledger in folder.path.glob(f"*/**/{OutputFolder.LEDGER}"))
    edited = [path for each in [folder, *map(OutputFolder, below)] for path in _clear(each)]
    if edited:
        raise ValueError(
            f"{edited[0]} shows a patient, and was edited after lunglab wrote it. Move it away, "
            "or choose another --out."
        )


def _clear(folder: OutputFolder) -> list[Path]:
    edited = []
    for name in sorted(folder.ever_written()):
        path = folder.path / name
        if is_picture(name):
            folder.remove(name)
            edited += [path] if path.exists() else []
        elif name.endswith(".html") and path.is_file():
            page = path.read_text(encoding="utf-8")
            if (cleared := without_patients(page)) != page:
                if folder.owns(name):
                    folder.write(name, cleared)
                else:
                    edited.append(path)
    return edited
