"""The command that applies the CT models to scans."""

import argparse
from argparse import Namespace
from pathlib import Path

from lunglab.cli.parsing import Commands, add_no_images, add_out, command


def add_commands(commands: Commands) -> None:
    lesion = command(commands, _lesion, "outline a CT lesion from a click, or classify slices")
    lesion.add_argument(
        "input",
        type=Path,
        metavar="INPUT",
        help="a picture, a NIfTI file or a folder of DICOM slices",
    )
    task = lesion.add_mutually_exclusive_group(required=True)
    task.add_argument(
        "--at",
        type=_point,
        metavar="X,Y[,SLICE]",
        help="column, row and slice from 0, slices by rising z",
    )
    task.add_argument("--model", type=Path, metavar="WORK", help="classify with this study's model")

    add_out(lesion)
    add_no_images(lesion)


def _lesion(args: Namespace) -> None:
    from lunglab.commands.lesion import classify_file, outline_file

    if args.at:
        print(outline_file(args.input, args.at, args.out, args.images))
    else:
        print(classify_file(args.input, args.model, args.out, args.images))
    print(args.out.absolute() / "report.html")


def _point(text: str) -> tuple[int, ...]:
    try:
        return tuple(round(float(part)) for part in text.split(","))
    except (ValueError, OverflowError):
        raise argparse.ArgumentTypeError(f"{text!r} is not X,Y or X,Y,SLICE") from None
