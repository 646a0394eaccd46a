"""Make the packaged CT models: `python scripts/train_ct_models.py DATA OUT`.

The first round is that of notebook 12, with the settings of the `paper` preset. It takes a few
minutes on a GPU with 16 cores beside it, and hours on two cores. The finder is then tuned, and the
rater gets a partner, which takes 20 minutes on one core. No test patient is trained on.
"""

import sys
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import nn

from lunglab import training
from lunglab.ct.inference.models import FINDER, OUTLINER, RATER
from lunglab.ct.training.cases import gather_marked, gather_rated, split_patients
from lunglab.ct.training.finder import FinderNetwork, export_finder, finder_loss, train_finder
from lunglab.ct.training.finder_examples import FinderExamples
from lunglab.ct.training.networks import fit_examples
from lunglab.ct.training.prior import export_prior, train_prior
from lunglab.ct.training.rater import RaterNetwork, export_rater, train_rater
from lunglab.ct.window import RATER_SIDE
from lunglab.schedule import Schedule
from lunglab.study.settings.loading import Study
from lunglab.study.settings.sets import find_sets

VALIDATION_SHARE = 0.12  # these patients chose the models and thresholds, and join the last fit
TUNING = Schedule(epochs=64, batch=32, learning_rate=4e-4, muon=True, validate_every=128)
LAST_FIT = Schedule(epochs=40, batch=32, learning_rate=3e-4, muon=True, validate_every=128)
SLICE = np.zeros((1, 1, 64, 64), np.float32)
CROPS = np.zeros((8, 3, RATER_SIDE, RATER_SIDE), np.float32)


def main(data, out):
    study = Study.load("paper", data)
    sets, settings = find_sets(study, out), study.settings
    outliner, finder, rater = settings.outline, settings.finder, settings.rater
    everything = [*sets.lesions, sets.findings, sets.rated, *sets.scans]
    test, _ = split_patients(everything, outliner.test_share)
    _, validation = split_patients(everything, outliner.test_share, VALIDATION_SHARE)
    marked = gather_marked(sets.lesions + sets.scans, [sets.findings], test)
    rated = gather_rated(sets.rated.where(~sets.rated.cases.patient.isin(test)))

    def learners(cases):
        return cases[~cases.table.patient.isin(validation)]

    weights = train_prior(learners(marked), outliner.width, outliner.schedule, seed=1).weights
    (out / OUTLINER).write_bytes(export_prior(outliner.width, weights))

    weights = train_finder(learners(marked), finder.width, finder.schedule, seed=1).weights
    model = export_finder(finder.width, weights)
    model = tuned(model, finder, learners(marked + rated), TUNING, seed=2)
    (out / FINDER).write_bytes(tuned(model, finder, marked + rated, LAST_FIT, seed=3))

    weights = train_rater(learners(rated), rater.width, rater.schedule, seed=1).weights
    (out / RATER).write_bytes(paired(export_rater(rater.width, weights), rater, rated, seed=2))


def tuned(model, options, cases, schedule, seed):
    """An exported finder, trained further on `cases`."""
    network = imported(FinderNetwork(options.width), model, SLICE)
    fit_examples(network, FinderExamples(cases), finder_loss, schedule, seed, "finder", None)
    free = {"input": {0: "slices", 2: "rows", 3: "columns"}}
    return training.export(network, SLICE, dynamic_axes=free, threshold=str(options.threshold))


def paired(model, options, nodules, seed):
    """The mean of an exported rater and a new one, which learns from `nodules`."""
    weights = train_rater(nodules, options.width, options.schedule, seed).weights
    first = imported(RaterNetwork(options.width), model, CROPS)
    second = training.restore(RaterNetwork(options.width), weights)
    return training.export(Mean([first, second]), CROPS)


class Mean(nn.ModuleList):
    def forward(self, inputs):
        return sum(network(inputs) for network in self) / len(self)


def imported(network, model, example):
    """A network with the weights of its export, where each convolution holds its normalisation."""
    for block in [one for one in network.modules() if isinstance(one, nn.Sequential)]:
        for number, layer in enumerate(block):
            if isinstance(layer, nn.BatchNorm2d):
                block[number] = nn.Identity()
    graph = onnx.load_from_string(model).graph
    values = {one.name: torch.tensor(onnx.numpy_helper.to_array(one)) for one in graph.initializer}
    nodes = (node for node in graph.node if node.op_type in ("Conv", "Gemm"))

    def fill(layer, _):
        layer.weight, layer.bias = (nn.Parameter(values[name]) for name in next(nodes).input[1:])

    # The export lists the layers in the order in which they run.
    layers = [one for one in network.modules() if isinstance(one, nn.Conv2d | nn.Linear)]
    hooks = [layer.register_forward_pre_hook(fill) for layer in layers]
    network(torch.tensor(example))
    for hook in hooks:
        hook.remove()
    return network


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
