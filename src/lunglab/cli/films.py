"""The commands that apply the X-ray models to films."""

import sys
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from lunglab.cli.parsing import Commands, add_no_images, add_out, add_scheduler, command

if TYPE_CHECKING:
    from lunglab.commands.batch import Results

_SEG_HELP = (
    "dicom-seg needs DICOM films, and copies their patient and study identity into the masks"
)


def add_commands(commands: Commands) -> None:
    segment = command(commands, _segment, "find the lungs on chest films")
    segment.add_argument("inputs", nargs="+", type=Path, metavar="INPUT", help="files or folders")
    segment.add_argument(
        "--format",
        dest="form",
        choices=["png", "nifti", "dicom-seg"],
        default="png",
        help=_SEG_HELP,
    )

    grade = command(commands, _grade, "predict the IoU of lung masks made by any tool")
    grade.add_argument(
        "manifest", type=Path, metavar="MANIFEST", help="a table with the columns image and mask"
    )

    for sub in segment, grade:
        sub.add_argument(
            "--extent",
            choices=["visible", "whole"],
            default="visible",
            help="whole includes the lung behind the heart",
        )
        sub.add_argument(
            "--model",
            type=Path,
            metavar="WORK",
            help="a study's work folder, in place of the packaged model",
        )
        add_out(sub)
        add_no_images(sub)
    add_scheduler(segment)


def _segment(args: Namespace) -> int:
    from lunglab.commands.segment import segment_files

    options = {
        name: getattr(args, name) for name in ("extent", "model", "form", "images", "scheduler")
    }
    return _report_batch(segment_files(args.inputs, args.out, **options), args.out)


def _grade(args: Namespace) -> int:
    from lunglab.commands.segment import grade_files

    rows = grade_files(
        args.manifest, args.out, extent=args.extent, model=args.model, images=args.images
    )
    return _report_batch(rows, args.out)


def report_batch(results: "Results", out: Path) -> int:
    """Print a batch's errors, its tally and where its page is. Returns the exit status."""
    return _report_batch(results.asked, out)


def _report_batch(rows: list[dict], out: Path) -> int:
    from lunglab.report.batch import tally

    errors = [row for row in rows if row["status"] == "error"]
    for row in errors[:10]:
        print(f"{row['file']}: {row['reason']}", file=sys.stderr)
    print(f"{tally(rows)}\n{out.absolute() / 'report.html'}")
    return int(bool(errors))
