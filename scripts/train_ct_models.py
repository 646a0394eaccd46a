"""Make the packaged CT models: `python scripts/train_ct_models.py DATA OUT`.

The steps are those of notebook 12, with the settings of the `paper` preset. They take a few
minutes on a GPU with 16 cores beside it, and hours on two cores. No test patient is trained on.
"""

import sys
from pathlib import Path

from lunglab.ct.inference.models import FINDER, OUTLINER, RATER
from lunglab.ct.training.cases import gather_marked, gather_rated, split_patients
from lunglab.ct.training.finder import export_finder, train_finder
from lunglab.ct.training.prior import export_prior, train_prior
from lunglab.ct.training.rater import export_rater, train_rater
from lunglab.study.settings.loading import Study
from lunglab.study.settings.sets import find_sets

SEED = 1
VALIDATION_SHARE = 0.12  # these patients chose the models and the thresholds


def main(data, out):
    study = Study.load("paper", data)
    sets, settings = find_sets(study, out), study.settings
    outliner, finder, rater = settings.outline, settings.finder, settings.rater
    everything = [*sets.lesions, sets.findings, sets.rated, *sets.scans]
    unseen, _ = split_patients(everything, outliner.test_share, VALIDATION_SHARE)
    marked = gather_marked(sets.lesions + sets.scans, [sets.findings], unseen)
    rated = gather_rated(sets.rated.where(~sets.rated.cases.patient.isin(unseen)))

    weights = train_prior(marked, outliner.width, outliner.schedule, SEED).weights
    (out / OUTLINER).write_bytes(export_prior(outliner.width, weights))
    weights = train_finder(marked, finder.width, finder.schedule, SEED).weights
    model = export_finder(finder.width, weights, threshold=str(finder.threshold))
    (out / FINDER).write_bytes(model)
    weights = train_rater(rated, rater.width, rater.schedule, SEED).weights
    (out / RATER).write_bytes(export_rater(rater.width, weights))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
