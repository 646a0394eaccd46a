"""Make the packaged X-ray models: `python scripts/train_xray_models.py DATA START OUT`.

START is the folder `src/lunglab/weights` of release 0.1.1, whose segmenter is trained further by
the functions of notebooks 08 to 10. It takes two and a half hours on one core. No test set is used.
"""

import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
import pandas as pd
import safetensors.torch
import torch
from torch import nn

from lunglab.datasets.catalogue import Catalogue
from lunglab.datasets.labels import has_tb
from lunglab.datasets.phantoms import write_phantoms
from lunglab.probe import fit_probe
from lunglab.schedule import Schedule
from lunglab.study.settings.loading import Study
from lunglab.study.settings.sets import find_sets
from lunglab.xray.inference.outputs import EXTENTS, HEART
from lunglab.xray.training import compact, tuberculosis
from lunglab.xray.training.examples import Examples
from lunglab.xray.training.grader import gather_evidence, train_grader
from lunglab.xray.training.network import CompactNetwork, export_compact, initialisers
from lunglab.xray.training.training_set import gather_training_set

SEED = 1
_SHARED = {"batch": 8, "muon": True, "weight_decay": 0.02, "encoder_share": 0.3}
ROUNDS = (  # each on labels that the round before has completed
    Schedule(epochs=6, learning_rate=2e-3, grow=True, **_SHARED),
    Schedule(epochs=5, learning_rate=1e-3, **_SHARED),
    Schedule(epochs=7, learning_rate=1e-3, mild=0.5, **_SHARED),
    Schedule(epochs=30, learning_rate=1.5e-3, grow=True, mild=0.25, **_SHARED),
)
LAST_ROUND = Schedule(epochs=7, learning_rate=1e-3, mild=0.25, **_SHARED)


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


@torch.no_grad()
def starting_weights(segmenter, design, films):
    """Release 0.1.1's segmenter in today's network, with a blank heart and new attributes.

    Its file has each batch normalisation folded into the convolution before it. One pass over
    some examples fills in the layers in order, and sets each normalisation to change nothing.
    """
    model = onnx.load_from_string(segmenter)
    old, biases = initialisers(model), []
    convolutions = (node for node in model.graph.node if node.op_type == "Conv")
    torch.manual_seed(SEED)
    network = CompactNetwork(design).eval()

    def fill(layer, inputs):
        [given] = inputs
        if isinstance(layer, nn.Conv2d):
            weight, bias = (old[name] for name in next(convolutions).input[1:])
            if layer is network.maps[1]:  # four rows to a map; the heart's come third
                rows = [*range(8), *range(4), *range(8, 12)]
                weight, bias = weight[rows], bias[rows]
                weight[8:12], bias[8:12] = 0.01 * weight[8:12], -3
            layer.weight.copy_(weight)
            biases.append(bias) if layer.bias is None else layer.bias.copy_(bias)
        elif isinstance(layer, nn.BatchNorm2d):
            layer.running_mean.copy_(given.mean((0, 2, 3)))
            layer.running_var.copy_(given.var((0, 2, 3)))
            layer.weight.copy_((layer.running_var + layer.eps).sqrt())
            layer.bias.copy_(layer.running_mean + biases.pop())
        else:
            layer.weight.fill_(given.std(1).mean())
            layer.bias.fill_(given.mean())

    for layer, name in (network.attributes[1], "facts.0"), (network.attributes[3], "facts.2"):
        count = len(old[f"{name}.bias"])
        layer.weight[:count], layer.bias[:count] = old[f"{name}.weight"], old[f"{name}.bias"]
        layer.bias[count:] = -3
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d | nn.BatchNorm2d | nn.LayerNorm):
            layer.register_forward_pre_hook(fill)
    examples, rng = Examples(films), np.random.default_rng(0)
    images = [
        examples.draw(i, design.side, rng).image for i in rng.integers(len(examples), size=32)
    ]
    network(torch.tensor(np.stack(images)) / 255)
    return safetensors.torch.save(network.state_dict())


def with_lungs_of(weights, labelled, training, design):
    """`labelled`, with the lungs as a network that never saw Wingspan completes them.

    Wingspan draws wider apices and a wider heart, and self-training spreads that to every set.
    """
    theirs = compact.pseudo_label(training, design, weights, list(EXTENTS))
    theirs.masks[:, HEART] = labelled.masks[:, HEART]
    theirs.weights[:, HEART] = labelled.weights[:, HEART] * theirs.weights.any(1)
    return theirs


def lung_segmenter(start, training, held_out, design):
    first = weights = starting_weights(start, design, training)
    known = ["visible"]
    for schedule in ROUNDS:
        labelled = compact.pseudo_label(training, design, weights, known)
        weights = compact.train_compact(labelled, held_out, design, schedule, SEED, weights).weights
        known = training.structures
    labelled = with_lungs_of(first, labelled, training, design)
    weights = compact.train_compact(labelled, held_out, design, LAST_ROUND, SEED, weights).weights
    return export_compact(design, weights, known)


def mask_grader(segmenter, held_out, options):
    evidence = gather_evidence(segmenter, held_out, options.views, SEED)
    return train_grader(evidence, options.schedule, SEED)


def tb_detector(films, model, backbone):
    network = tuberculosis.export_backbone(backbone)
    copies = [tuberculosis.film_features([films], model, network, seed) for seed in (None, SEED)]
    twice = pd.concat([films.cases] * 2)
    labels = twice.tb.map(has_tb).to_numpy(bool)
    probe, _ = fit_probe(np.concatenate(copies), labels, twice.patient, SEED)
    return tuberculosis.with_probe(network, probe)


def main(data, start, out):
    study = Study.load("paper", data)
    sets, settings = find_sets(study, out), study.settings
    films = all_films(sets, settings)
    training, held_out = films[~films.table.held_out], films[films.table.held_out]

    earlier = (start / "segmenter.onnx").read_bytes()
    segmenter = lung_segmenter(earlier, training, held_out, settings.compact.design)
    grader = mask_grader(segmenter, held_out, settings.grader)
    validation = held_out.table.patient[held_out.table.role == "main"]
    learners = sets.train.where(~sets.train.cases.patient.isin(validation))
    detector = tb_detector(learners, (segmenter, grader), settings.tuberculosis.backbone)
    for name, model in {"segmenter": segmenter, "grader": grader, "tb": detector}.items():
        (out / f"{name}.onnx").write_bytes(model)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
