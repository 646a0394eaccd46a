"""What the commands' parsers share."""

import argparse
from collections.abc import Callable
from pathlib import Path

Commands = argparse._SubParsersAction


def command(commands: Commands, action: Callable, text: str) -> argparse.ArgumentParser:
    """A sub-command that is named after the function that carries it out."""
    sub = commands.add_parser(action.__name__.lstrip("_"), help=text, description=text)
    sub.set_defaults(command=action)
    return sub


def add_out(sub: argparse.ArgumentParser) -> None:
    sub.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="where to write the results"
    )


def add_no_images(sub: argparse.ArgumentParser) -> None:
    sub.add_argument(
        "--no-images", dest="images", action="store_false", help="leave pictures of patients out"
    )


def add_scheduler(sub: argparse.ArgumentParser) -> None:
    sub.add_argument(
        "--scheduler", metavar="ADDRESS", help="run on a Dask cluster that shares these folders"
    )


def positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 up")
    return int(text)
