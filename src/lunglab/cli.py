"""The `lunglab` command: parse, call, print. Each command imports only what it needs."""

import argparse
import os
import sys
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path

from lunglab import __version__
from lunglab.datasets.sources import ORIGINS

_SEG_HELP = (
    "dicom-seg needs DICOM films, and copies their patient and study identity into the masks"
)


def main(argv: list[str] | None = None) -> int:
    """Exit status: 0 when all went well, 1 when a file or a step failed, 2 for a wrong call."""
    parser = _parser()
    args, extra = parser.parse_known_args(argv)
    if extra and args.command is not _lab:
        parser.error(f"unrecognized arguments: {' '.join(extra)}")
    args.extra = extra
    try:
        return args.command(args) or 0
    except (ValueError, OSError) as error:
        print(f"lunglab: {error}", file=sys.stderr)
        return 2 if isinstance(error, ValueError) else 1
    except KeyboardInterrupt:
        print(
            "\nlunglab: stopped. The same command goes on from here.", file=sys.stderr, flush=True
        )
        os._exit(130)  # without waiting for the threads; kernels end with their parent


def _run(args: Namespace) -> None:
    from lunglab.study import runner, sweep
    from lunglab.study.loading import Study, parse_change
    from lunglab.study.work import Work

    changes = dict(map(parse_change, args.set))
    if args.trials:
        changes["trials"] = args.trials
    study = Study.load(args.study, args.data, changes)
    out = args.out or Path("reports", f"{study.name}-sweep" if args.sweep else study.name)
    work = Work(args.work or Path("runs", study.name))
    options = runner.RunOptions(tuple(args.only), args.jobs, args.scheduler, args.images)
    if args.sweep:
        lines = sweep.run_sweep(study, args.sweep, out, work, options, args.dry_run)
    elif args.dry_run:
        lines = runner.describe(study, out, work, options)
    else:
        runner.run_study(study, out, work, options)
    print("\n".join(lines) if args.dry_run else out.absolute() / "index.html")


def _lab(args: Namespace) -> int:
    from lunglab.study.lab import start_lab

    port = [f"--port={args.port}"] if args.port else []
    return start_lab(args.folder, args.work, port + args.extra)


def _compare(args: Namespace) -> None:
    from lunglab.study.compare import compare

    compare(args.reports, args.out)
    print(args.out.absolute() / "index.html")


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


def _lesion(args: Namespace) -> None:
    from lunglab.commands.lesion import classify_file, outline_file

    if args.at:
        print(outline_file(args.input, args.at, args.out, args.images))
    else:
        print(classify_file(args.input, args.model, args.out, args.images))
    print(args.out.absolute() / "report.html")


def _fetch(args: Namespace) -> None:
    from lunglab.datasets.fetch import fetch

    print("\n".join(fetch(args.names, args.data)))


def _report_batch(rows: list[dict], out: Path) -> int:
    from lunglab.report.batch import tally

    errors = [row for row in rows if row["status"] == "error"]
    for row in errors[:10]:
        print(f"{row['file']}: {row['reason']}", file=sys.stderr)
    print(f"{tally(rows)}\n{out.absolute() / 'report.html'}")
    return int(bool(errors))


def _point(text: str) -> tuple[int, ...]:
    try:
        return tuple(round(float(part)) for part in text.split(","))
    except (ValueError, OverflowError):
        raise argparse.ArgumentTypeError(f"{text!r} is not X,Y or X,Y,SLICE") from None


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 up")
    return int(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="lunglab", description="Lung masks, lesion outlines and studies of them."
    )
    parser.add_argument("--version", action="version", version=f"lunglab {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(action: Callable, text: str) -> argparse.ArgumentParser:
        sub = commands.add_parser(action.__name__.lstrip("_"), help=text, description=text)
        sub.set_defaults(command=action)
        return sub

    run = command(_run, "run a study's notebooks and write its report")
    run.add_argument(
        "study",
        nargs="?",
        default="demo",
        metavar="STUDY",
        help="tiny, demo (default), cpu, paper, or a TOML file",
    )
    run.add_argument(
        "--data", type=Path, metavar="DIR", help="the folder below which sets are found by name"
    )
    run.add_argument(
        "--out", type=Path, metavar="DIR", help="the report, for sharing (default: reports/STUDY)"
    )
    run.add_argument(
        "--work", type=Path, metavar="DIR", help="images and weights, private (default: runs/STUDY)"
    )
    run.add_argument("--trials", type=_positive, metavar="N", help="how many seeds to run")
    for flag, metavar, text in [
        ("--set", "KEY=VALUE", "change a setting"),
        ("--only", "NOTEBOOK", "run this notebook, what it needs, and the summary"),
        ("--sweep", "KEY=A,B", "run a variant for each value"),
    ]:
        run.add_argument(
            flag, action="append", default=[], metavar=metavar, help=f"{text}; may be repeated"
        )
    run.add_argument(
        "--jobs", type=_positive, default=1, metavar="N", help="steps to run side by side"
    )
    run.add_argument(
        "--dry-run", action="store_true", help="list the sets, and what is done and would run"
    )

    lab = command(
        _lab,
        "open your own copy of the notebooks in JupyterLab; any other --option=value goes to it",
    )
    lab.add_argument(
        "--port", type=_positive, metavar="N", help="(default: 8888, or the next free)"
    )
    lab.add_argument(
        "folder",
        nargs="?",
        type=Path,
        default=Path("lab"),
        metavar="DIR",
        help="for the copies (default: lab)",
    )
    lab.add_argument(
        "--work", type=Path, metavar="DIR", help="the study to explore (default: the demo)"
    )

    compare = command(_compare, "set later reports against the first")
    compare.add_argument("reports", nargs="+", type=Path, metavar="OUT")

    segment = command(_segment, "find the lungs on chest films")
    segment.add_argument("inputs", nargs="+", type=Path, metavar="INPUT", help="files or folders")
    segment.add_argument(
        "--format",
        dest="form",
        choices=["png", "nifti", "dicom-seg"],
        default="png",
        help=_SEG_HELP,
    )

    grade = command(_grade, "predict the IoU of lung masks made by any tool")
    grade.add_argument(
        "manifest", type=Path, metavar="MANIFEST", help="a table with the columns image and mask"
    )

    lesion = command(_lesion, "outline a CT lesion from a click, or classify slices")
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

    fetch = command(_fetch, "download public sets, or say how to get them")
    fetch.add_argument("names", nargs="+", metavar="NAME", help=", ".join(ORIGINS))
    fetch.add_argument("--data", type=Path, required=True, metavar="DIR", help="where to put them")

    for sub in compare, segment, grade, lesion:
        sub.add_argument(
            "--out", type=Path, required=True, metavar="DIR", help="where to write the results"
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
    for sub in run, segment, grade, lesion:
        sub.add_argument(
            "--no-images",
            dest="images",
            action="store_false",
            help="leave pictures of patients out",
        )
    for sub in run, segment:
        sub.add_argument(
            "--scheduler", metavar="ADDRESS", help="run on a Dask cluster that shares these folders"
        )
    return parser
