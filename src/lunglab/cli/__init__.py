"""The `lunglab` command: parse, call, print. Each command imports only what it needs."""

import argparse
import atexit
import codecs
import gc
import io
import os
import sys
import unicodedata

from lunglab import __version__
from lunglab.cli import films, scans, studies


def main(argv: list[str] | None = None) -> int:
    """Exit status: 0 when all went well, 1 when a file or a step failed, 2 for a wrong call."""
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="simplify")
    parser = _parser()
    args, extra = parser.parse_known_args(argv)
    if extra and "passes_on" not in args:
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


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="lunglab", description="Lung masks, lesion outlines and studies of them."
    )
    parser.add_argument("--version", action="version", version=f"lunglab {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    for group in studies, films, scans:
        group.add_commands(commands)
    return parser


def _simplify(error: UnicodeError) -> tuple[str, int]:
    """What to print for characters that the output's encoding lacks: mm3 for mm³."""
    assert isinstance(error, UnicodeEncodeError)
    plain = unicodedata.normalize("NFKC", error.object[error.start : error.end])
    return plain.encode("ascii", "replace").decode(), error.end


codecs.register_error("simplify", _simplify)
atexit.register(gc.freeze)  # a last collection would add a tenth to the time of one film
