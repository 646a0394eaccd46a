"""A set of cases, wherever it came from."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from lunglab.datasets.cases import OTHER_MASKS
from lunglab.datasets.tables import number
from lunglab.files import file_digest
from lunglab.images.formats import files_of, is_plain
from lunglab.images.geometry import resize
from lunglab.images.orientation import CORONAL
from lunglab.images.pictures import JSRT_SIDE
from lunglab.images.reading import read_mask, read_scan
from lunglab.images.scan import Scan
from lunglab.store import key_of

FINDING_COLUMNS = ["id", "x", "y", "diameter_mm", "kind"]


@dataclass(frozen=True)
class Dataset:
    """A named table of cases, and the way to their pixels.

    `cases` has `id`, `patient`, `image`, `masks` (none, one or two paths), `row` (where the case
    is listed), perhaps `heart` and `ignore` (none or one path), and other columns as text.
    """

    name: str
    cases: pd.DataFrame
    marks: pd.DataFrame | None = field(default=None, repr=False)  # all of its findings table
    has_patients: bool = True  # if not, only DICOM headers tell which cases share one

    def __len__(self) -> int:
        return len(self.cases)

    @property
    def table(self) -> pd.DataFrame:
        """The cases without their paths."""
        paths = ["image", "masks", "row", *OTHER_MASKS]
        return self.cases.drop(columns=paths, errors="ignore").assign(dataset=self.name)

    @property
    def findings(self) -> pd.DataFrame:
        """The marks on these cases: `id`, `x` (column), `y`, `diameter_mm` and `kind`."""
        if self.marks is None:
            return pd.DataFrame(columns=FINDING_COLUMNS)
        return self.marks[self.marks.id.isin(self.cases.id)].reset_index(drop=True)

    @cached_property
    def contents(self) -> list[list[str | None]]:
        """For each case, a digest of each of its files."""
        masks = [self.cases[column] for column in ("masks", *OTHER_MASKS) if column in self.cases]
        return [
            [
                file_digest(file) if file.is_file() else None
                for path in sum(others, (image,))
                for file in files_of(path)
            ]
            for image, *others in zip(self.cases.image, *masks, strict=True)
        ]

    @cached_property
    def fingerprint(self) -> str:
        """Changes with any file, label or mark, and not with where the folder lies."""
        return key_of(self.table, self.contents, self.marks)

    def where(self, keep: np.ndarray | pd.Series) -> "Dataset":
        return replace(self, cases=self.cases[np.asarray(keep, bool)].reset_index(drop=True))

    def with_masks(self, column: str = "masks") -> "Dataset":
        """The cases that have a mask, or one in the column `heart` or `ignore`."""
        return self.where(self.column(column).map(bool))

    def column(self, name: str) -> pd.Series:
        """A column, blank if the set lacks it."""
        return self.cases[name] if name in self.cases else pd.Series("", self.cases.index, str)

    def scan(self, index: int, *, flat: bool = False) -> Scan:
        """The case's picture or volume, with the manifest's `spacing` if it gives one.

        A volume is in its file's order. A film is upright if its header tells how.
        """
        scan = read_scan(self.cases.image[index], flat=flat)
        if turn := scan.film_orientation:
            spacing = scan.spacing and turn.permute(scan.spacing)
            pixels = np.ascontiguousarray(turn.apply(scan.pixels))
            scan = Scan(pixels, spacing, scan.spacing_note, None, CORONAL, scan.modality, scan.view)
        return scan.with_spacing(number(self.column("spacing")[index], "spacing"))

    def picture(self, index: int) -> np.ndarray:
        """The case's pixels, which must be one picture."""
        return self.scan(index, flat=True).pixels

    def mask(self, index: int, column: str = "masks") -> np.ndarray | None:
        """The case's mask, or its `heart` or `ignore` one, on its pixels. None if it has none."""
        image, files = self.cases.image[index], self.column(column)[index]
        if not files:
            return None
        if all(map(is_plain, (image, *files))):  # no header could move it
            mask = read_mask(*files, heart=column == "heart")
            # SCR drew its masks for JSRT's raw films at a smaller size.
            if image.suffix.lower() == ".img" and mask.shape[0] == mask.shape[1]:
                return resize(mask, (JSRT_SIDE, JSRT_SIDE)) > 127
            return mask
        scan = read_scan(image)
        mask = read_mask(*files, on=scan, heart=column == "heart")
        turn = scan.film_orientation
        return np.ascontiguousarray(turn.apply(mask)) if turn else mask
