"""The command that applies the CT models to scans."""

import argparse
import re
import sys
from argparse import Namespace
from functools import partial
from math import isfinite
from pathlib import Path

from lunglab.cli.parsing import Commands, add_no_images, add_out, add_scheduler, command

_MOST_PRINTED = 20


def add_commands(commands: Commands) -> None:
    lesion = command(commands, _lesion, "find, outline, measure and rate lung lesions in CT")
    # Or argparse takes the point -56,-86,-117 for an option.
    lesion._negative_number_matcher = re.compile(r"-\.?\d")
    add = lesion.add_argument
    add("inputs", nargs="+", type=Path, metavar="INPUT", help="volumes, slices or folders of them")
    point = partial(add, type=_point, action="append", default=[])
    point("--at", metavar="X,Y[,SLICE]", help="outline at these indices, from 0; may be repeated")
    point("--at-mm", metavar="X,Y,Z", help="the same in DICOM's patient coordinates (LPS)")
    columns = "file,x,y,slice, or LUNA16's seriesuid,coordX,coordY,coordZ"
    add("--points", type=Path, metavar="CSV", help=f"a table of points: {columns}")
    add("--series", metavar="NUMBER_OR_UID", help="the DICOM series, where a study has several")
    lacking = "millimetres a voxel, for scans whose files give none to believe"
    add("--spacing", type=_point, default=(), metavar="X,Y[,Z]", help=lacking)
    add("--model", type=Path, metavar="WORK", help="a study's models, not the packaged ones")
    forms = "of the masks; dicom-seg needs DICOM, and copies its patient and study identity"
    add("--format", dest="form", choices=["png", "nifti", "dicom-seg"], help=forms)
    add_out(lesion)
    add_no_images(lesion)
    add_scheduler(lesion)


def _lesion(args: Namespace) -> int:
    from lunglab.commands.lesion import lesion_files
    from lunglab.commands.lesion_inputs import Point
    from lunglab.commands.lesion_report import headline, tally
    from lunglab.ct.inference.outline import OPINION

    points = [*map(Point, args.at), *(Point(values, mm=True) for values in args.at_mm)]
    names = "inputs", "out", "series", "spacing", "model", "form", "images", "scheduler"
    options = {name: getattr(args, name) for name in names}
    results, notes = lesion_files(points=points, table=args.points, **options)

    rows = results.asked
    errors = [row for row in rows if row["status"] == "error"]
    for row in errors[:_MOST_PRINTED]:
        print(f"{row['file']}: {row['reason']}", file=sys.stderr)
    if len({row["id"] for row in rows}) == 1:
        told = [row for row in rows if row["status"] != "error"][:_MOST_PRINTED]
        rated = any(row.get("malignancy") is not None for row in told)
        notes += [*rows[0].get("notes", ()), *map(headline, told), *[OPINION] * rated]
    print(*notes, *[tally(rows)] * (len(rows) > 1), args.out.absolute() / "report.html", sep="\n")
    return int(bool(errors))


def _point(text: str) -> tuple[float, ...]:
    try:
        values = tuple(map(float, text.strip("()[] ").split(",")))
    except ValueError:
        values = ()
    if len(values) not in (2, 3) or not all(map(isfinite, values)):
        raise argparse.ArgumentTypeError(f"{text!r} is not two or three numbers with commas")
    return values
