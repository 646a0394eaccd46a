"""The commands that run, explore and compare studies."""

import gc
from argparse import ArgumentParser, Namespace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from lunglab.cli.parsing import Commands, add_no_images, add_out, add_scheduler, command, positive
from lunglab.datasets.sources import ORIGINS

_STUDIES = "tiny, demo (default), quick, cpu, reference, paper, adapt, or a TOML file"


def add_commands(commands: Commands) -> None:
    run = command(commands, _run, "run a study's notebooks and write its report")
    run.add_argument("study", nargs="?", default="demo", metavar="STUDY", help=_STUDIES)
    _add_folder(run, "--data", "the folder below which sets are found by name")
    _add_folder(run, "--out", "the report, for sharing (default: reports/STUDY)")
    _add_folder(run, "--work", "images and weights, private (default: runs/STUDY)")
    for flag, text in [
        ("--trials", "how many seeds to run"),
        ("--jobs", "steps to run side by side (default: as many as should end soonest)"),
    ]:
        run.add_argument(flag, type=positive, metavar="N", help=text)
    repeated = partial(run.add_argument, action="append", default=[])
    repeated("--set", metavar="KEY=VALUE", help="change a setting; may be repeated")
    repeated("--sweep", metavar="KEY=A,B", help="run a variant for each value; may be repeated")
    text = "run this notebook, what it needs, and the summary; may be repeated"
    repeated("--only", metavar="NOTEBOOK", help=text)
    text = "compute this notebook anew, or with no name all of them; may be repeated"
    repeated("--force", nargs="?", const="", metavar="NOTEBOOK", help=text)
    for flag, text in [
        ("--dry-run", "check the data, and say which steps would run and why"),
        ("--keep-results", "keep finished results though the code has changed; the report says so"),
        ("--allow-shrink", "replace the report even by one with fewer trials, sets or steps"),
    ]:
        run.add_argument(flag, action="store_true", help=text)
    add_no_images(run)
    add_scheduler(run)

    text = "open your own copy of the notebooks in JupyterLab; any other --option=value goes to it"
    lab = command(commands, _lab, text)
    _add_folder(lab, "folder", "for the copies (default: lab)", nargs="?", default=Path("lab"))
    _add_folder(lab, "--work", "the study to explore (default: the demo)")
    lab.add_argument("--port", type=positive, metavar="N", help="(default: 8888, or the next free)")
    lab.set_defaults(passes_on=True)

    compare = command(commands, _compare, "set later reports against the first")
    _add_folder(compare, "reports", "the reports' folders, two or more", nargs="+")
    add_out(compare)

    fetch = command(commands, _fetch, "download public sets, or say how to get them")
    fetch.add_argument("names", nargs="+", metavar="NAME", help=", ".join(ORIGINS))
    _add_folder(fetch, "--data", "where to put them", required=True)


def _add_folder(parser: ArgumentParser, name: str, text: str, **options: Any) -> None:
    parser.add_argument(name, type=Path, metavar="DIR", help=text, **options)


def _require_full_install() -> None:
    libraries = ("jupyterlab", "matplotlib", "pandas", "papermill", "pooch", "pydantic", "torch")
    if missing := [name for name in libraries if not find_spec(name)]:
        raise ValueError(
            f"This command needs the full install, and {', '.join(missing)} cannot be found. "
            "Install lunglab again without --no-deps: `pip install .` in its folder, or "
            "`pip install` with its wheel."
        )


def _run(args: Namespace) -> None:
    _require_full_install()
    gc.set_threshold(100_000)  # imports and syntax trees make many objects, and little garbage
    from lunglab.study.running.agenda import RunOptions
    from lunglab.study.running.runner import describe, run_study
    from lunglab.study.running.work import Work
    from lunglab.study.settings.loading import Study, parse_change

    changes = dict(map(parse_change, args.set)) | ({"trials": args.trials} if args.trials else {})
    study = Study.load(args.study, args.data, changes)
    out = args.out or Path("reports", f"{study.name}-sweep" if args.sweep else study.name)
    work = Work(args.work or Path("runs", study.name))
    options = RunOptions(**{k: v for k, v in vars(args).items() if k in RunOptions.__match_args__})
    if args.sweep:
        from lunglab.study.results.sweep import run_sweep

        lines = run_sweep(study, args.sweep, out, work, options, args.dry_run)
    elif args.dry_run:
        lines = describe(study, out, work, options)
    else:
        run_study(study, out, work, options)
    print("\n".join(lines) if args.dry_run else out.absolute() / "index.html")


def _lab(args: Namespace) -> int:
    _require_full_install()
    from lunglab.study.running.lab import start_lab

    port = [f"--port={args.port}"] if args.port else []
    return start_lab(args.folder, args.work, port + args.extra)


def _compare(args: Namespace) -> None:
    _require_full_install()
    from lunglab.study.results.compare import compare

    compare(args.reports, args.out)
    print(args.out.absolute() / "index.html")


def _fetch(args: Namespace) -> None:
    _require_full_install()
    from lunglab.datasets.fetch import fetch

    print("\n".join(fetch(args.names, args.data)))
