"""The commands that apply the X-ray models to films."""

import sys
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path

from lunglab.cli.parsing import Commands, add_no_images, add_out, add_scheduler, command

_SEG_HELP = (
    "dicom-seg needs DICOM films, and copies their patient and study identity into the masks"
)
_EXTENT_HELP = "whole includes the lung behind the heart"
_MODEL_HELP = "a study's work folder, in place of the packaged model"
_EXTRAS = {
    "--tb": "add a tuberculosis score, and its heat map on the page",
    "--crops": "write each film cropped to its lungs",
    "--labels": "write a label map: 1 right lung, 2 left lung, 3 heart",
}


def add_commands(commands: Commands) -> None:
    segment = command(commands, _segment, "find the lungs and the heart on chest films")
    segment.add_argument(
        "inputs", nargs="+", type=Path, metavar="INPUT", help="films, folders or manifests"
    )
    formats = ["png", "nifti", "dicom-seg"]
    segment.add_argument("--format", dest="form", choices=formats, default="png", help=_SEG_HELP)
    for flag, text in _EXTRAS.items():
        segment.add_argument(flag, action="store_true", help=text)

    grade = command(commands, _grade, "predict the IoU of lung masks made by any tool")
    evaluate = command(commands, _evaluate, "score lung masks against your reference masks")
    for sub in grade, evaluate:
        sub.add_argument(
            "manifest", type=Path, metavar="MANIFEST", help="a table with image and mask columns"
        )
    evaluate.add_argument(
        "--masks",
        metavar="COLUMN_OR_FOLDER",
        help="another tool's masks, to score in place of the model's (default: the manifest's "
        "prediction column, if it has one)",
    )
    evaluate.add_argument(
        "--by", action="append", default=[], metavar="COLUMN", help="also give scores by this"
    )

    for sub in segment, grade:
        sub.add_argument(
            "--decisions", type=Path, metavar="CSV", help="decisions saved from report.html"
        )
        sub.add_argument(
            "--corrected", type=Path, metavar="DIR", help="corrected masks, named as their films"
        )
    for sub in segment, grade, evaluate:
        sub.add_argument(
            "--extent", choices=["visible", "whole"], default="visible", help=_EXTENT_HELP
        )
        sub.add_argument("--model", type=Path, metavar="WORK", help=_MODEL_HELP)
        add_out(sub)
        add_no_images(sub)
        add_scheduler(sub)


def _segment(args: Namespace) -> int:
    from lunglab.commands.segment import segment_files

    return _run(segment_files, args)


def _grade(args: Namespace) -> int:
    from lunglab.commands.grade import grade_files

    return _run(grade_files, args)


def _evaluate(args: Namespace) -> int:
    from lunglab.commands.evaluate import evaluate_files

    return _run(evaluate_files, args)


def _run(action: Callable[..., list[dict]], args: Namespace) -> int:
    """Print the errors, the tally and where the page is. Returns the exit status."""
    from lunglab.report.batch import tally

    rows = action(**{k: v for k, v in vars(args).items() if k not in ("command", "extra")})
    errors = [row for row in rows if row["status"] == "error"]
    for row in errors[:10]:
        print(f"{row['file']}: {row['reason']}", file=sys.stderr)
    print(f"{tally(rows)}\n{args.out.absolute() / 'report.html'}")
    return int(bool(errors))
