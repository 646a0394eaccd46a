"""The commands that run, explore and compare studies."""

import gc
from argparse import Namespace
from importlib.util import find_spec
from pathlib import Path

from lunglab.cli.parsing import Commands, add_no_images, add_out, add_scheduler, command, positive
from lunglab.datasets.sources import ORIGINS


def add_commands(commands: Commands) -> None:
    run = command(commands, _run, "run a study's notebooks and write its report")
    run.add_argument(
        "study",
        nargs="?",
        default="demo",
        metavar="STUDY",
        help="tiny, demo (default), quick, cpu, paper, adapt, or a TOML file",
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
    run.add_argument("--trials", type=positive, metavar="N", help="how many seeds to run")
    for flag, metavar, text in [
        ("--set", "KEY=VALUE", "change a setting"),
        ("--only", "NOTEBOOK", "run this notebook, what it needs, and the summary"),
        ("--sweep", "KEY=A,B", "run a variant for each value"),
    ]:
        run.add_argument(
            flag, action="append", default=[], metavar=metavar, help=f"{text}; may be repeated"
        )
    run.add_argument(
        "--jobs", type=positive, default=1, metavar="N", help="steps to run side by side"
    )
    run.add_argument(
        "--force",
        nargs="?",
        action="append",
        const="",
        default=[],
        metavar="NOTEBOOK",
        help="compute this notebook anew, or with no name all of them; may be repeated",
    )
    for flag, text in [
        ("--dry-run", "check the data, and say which steps would run and why"),
        ("--keep-results", "keep finished results though the code has changed; the report says so"),
        (
            "--allow-shrink",
            "replace the report even if the new one has fewer trials, sets or steps",
        ),
    ]:
        run.add_argument(flag, action="store_true", help=text)

    lab = command(
        commands,
        _lab,
        "open your own copy of the notebooks in JupyterLab; any other --option=value goes to it",
    )
    lab.add_argument("--port", type=positive, metavar="N", help="(default: 8888, or the next free)")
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

    compare = command(commands, _compare, "set later reports against the first")
    compare.add_argument("reports", nargs="+", type=Path, metavar="OUT")

    fetch = command(commands, _fetch, "download public sets, or say how to get them")
    fetch.add_argument("names", nargs="+", metavar="NAME", help=", ".join(ORIGINS))
    fetch.add_argument("--data", type=Path, required=True, metavar="DIR", help="where to put them")

    lab.set_defaults(passes_on=True)
    add_out(compare)
    add_no_images(run)
    add_scheduler(run)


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
    from lunglab.study.results import sweep
    from lunglab.study.running import runner
    from lunglab.study.running.work import Work
    from lunglab.study.settings.loading import Study, parse_change

    changes = dict(map(parse_change, args.set))
    if args.trials:
        changes["trials"] = args.trials
    study = Study.load(args.study, args.data, changes)
    out = args.out or Path("reports", f"{study.name}-sweep" if args.sweep else study.name)
    work = Work(args.work or Path("runs", study.name))
    options = runner.RunOptions(
        tuple(args.only),
        args.jobs,
        args.scheduler,
        args.images,
        tuple(args.force),
        args.keep_results,
        args.allow_shrink,
    )
    if args.sweep:
        lines = sweep.run_sweep(study, args.sweep, out, work, options, args.dry_run)
    elif args.dry_run:
        lines = runner.describe(study, out, work, options)
    else:
        runner.run_study(study, out, work, options)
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
