"""Make the packaged X-ray models: `python scripts/train_xray_models.py DATA OUT`.

The steps are those of notebooks 08 to 10, with the settings of the `paper` preset. The segmenter
needs a GPU, or about a day on two cores. No test set is read.
"""

import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from lunglab.datasets.catalogue import Catalogue
from lunglab.datasets.labels import has_tb
from lunglab.datasets.phantoms import write_phantoms
from lunglab.probe import fit_probe
from lunglab.study.settings.loading import Study
from lunglab.study.settings.sets import find_sets
from lunglab.xray.training import compact, tuberculosis
from lunglab.xray.training.grader import gather_evidence, train_grader
from lunglab.xray.training.network import export_compact
from lunglab.xray.training.training_set import gather_training_set

SEED = 1


def all_films(sets, settings):
    """With phantoms among the pictures to refuse, so that the model tells them from real films."""
    with TemporaryDirectory() as folder:
        write_phantoms(Path(folder), 30)
        phantoms = [Catalogue(Path(folder)).find(f"phantom_{name}") for name in ("train", "test")]
        refuse = [replace(s, cases=s.cases.assign(kind="other")) for s in phantoms] + sets.refuse
        share, side = settings.films.validation_share, settings.compact.design.side
        return gather_training_set(
            sets.train, sets.whole, refuse, share, side, sets.heart, sets.unlabelled
        )


def teacher_labels(training, held_out, options):
    main = [films[films.table.role == "main"] for films in (training, held_out)]
    first = compact.train_compact(*main, options.design, options.first, SEED)
    labelled = compact.pseudo_label(training, options.design, first.weights, ["visible"])
    design = options.second_design
    teacher = compact.train_compact(labelled, held_out, design, options.second, SEED)
    return compact.pseudo_label(training, design, teacher.weights, training.structures)


def lung_segmenter(labelled, held_out, options):
    student = compact.train_compact(labelled, held_out, options.design, options.third, SEED)
    return export_compact(options.design, student.weights, labelled.structures)


def mask_grader(segmenter, held_out, options):
    evidence = gather_evidence(segmenter, held_out, options.views, SEED)
    return train_grader(evidence, options.schedule, SEED)


def tb_detector(films, model, backbone):
    # The last two blocks add a fifth to the time, and nothing to the cross-validated AUC.
    network = tuberculosis.export_backbone(backbone.model_copy(update={"blocks": 10, "side": 308}))
    copies = [tuberculosis.film_features([films], model, network, seed) for seed in (None, SEED)]
    twice = pd.concat([films.cases] * 2)
    labels = twice.tb.map(has_tb).to_numpy(bool)
    probe, _ = fit_probe(np.concatenate(copies), labels, twice.patient, SEED)
    return tuberculosis.with_probe(network, probe)


def main(data, out):
    study = Study.load("paper", data)
    sets, settings = find_sets(study, out), study.settings
    films = all_films(sets, settings)
    training, held_out = films[~films.table.held_out], films[films.table.held_out]

    labelled = teacher_labels(training, held_out, settings.compact)
    segmenter = lung_segmenter(labelled, held_out, settings.compact)
    grader = mask_grader(segmenter, held_out, settings.grader)
    validation = held_out.table.patient[held_out.table.role == "main"]
    learners = sets.train.where(~sets.train.cases.patient.isin(validation))
    detector = tb_detector(learners, (segmenter, grader), settings.tuberculosis.backbone)
    for name, model in {"segmenter": segmenter, "grader": grader, "tb": detector}.items():
        (out / f"{name}.onnx").write_bytes(model)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
