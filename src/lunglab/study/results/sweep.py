"""`--sweep`: variants of a study that share a work folder, each with a report of its own."""

import re
from itertools import product
from pathlib import Path
from typing import Any

from lunglab.files import OutputFolder, digest
from lunglab.report.privacy import remove_pictures
from lunglab.study.running.runner import RunOptions, describe, run_study
from lunglab.study.running.work import Work
from lunglab.study.settings.loading import Study, parse_change


def run_sweep(
    study: Study, sweeps: list[str], out: Path, work: Work, options: RunOptions, dry: bool = False
) -> list[str]:
    """Run each variant into a subfolder of `out`; or if `dry`, only say what that would do."""
    variants = _variants(study, sweeps)
    if (out / "study.toml").exists():
        raise ValueError(f"{out} holds a study's report. Give the sweep its own --out.")
    if dry:
        return [
            f"{name}: {line}"
            for name, (_, variant) in variants.items()
            for line in describe(variant, out / name, work, options)
        ]
    from lunglab.study.results.sweep_page import write_page

    with OutputFolder(out).claimed("run --sweep") as folder:
        folder.require_free("index.html", "sweep.csv")
        try:
            for name, (_, variant) in variants.items():
                run_study(variant, out / name, work, options, variant=True)
        finally:
            if not options.images:
                remove_pictures(folder)  # from the variants of earlier sweeps as well
        values = {
            name: {k: _label(v) for k, v in change.items()}
            for name, (change, _) in variants.items()
        }
        write_page(values, folder)
    return []


def _variants(study: Study, sweeps: list[str]) -> dict[str, tuple[dict[str, Any], Study]]:
    """Every combination of the values, by its folder's name. All are checked before any runs."""
    axes = {}
    for text in sweeps:
        key, _, values = text.partition("=")
        key, parsed = parse_change(f"{key}=[{values}]")
        axes[key] = (
            parsed if isinstance(parsed, list) else [value.strip() for value in values.split(",")]
        )
        if not axes[key]:
            raise ValueError(f"{text!r} is not of the form KEY=A,B.")
    changes = [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]
    return {_folder_name(change): (change, study.changed(change)) for change in changes}


def _label(value: Any) -> Any:
    """A number as it is, and anything else as text without the folders of a path."""
    return value if isinstance(value, int | float) else re.sub(r"[^\s'\[]*[/\\]", "", str(value))


def _folder_name(change: dict[str, Any]) -> str:
    text = ",".join(f"{key}={value}" for key, value in change.items())
    if re.fullmatch(r"[\w.=,-]{1,100}", text):
        return text
    return f"variant-{digest(text.encode())[:8]}"
