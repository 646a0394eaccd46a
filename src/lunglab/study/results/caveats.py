"""Why a study may pass no verdict: it ran on phantoms, or its networks did not learn."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from lunglab.report.names import plain
from lunglab.study.results import published
from lunglab.study.results.estimates import estimate
from lunglab.study.results.records import Results

_ON_CROPS = {"ct_malignant": "data.rated", "ct_lesion": "data.findings"}


class Caveats:
    """`sentences` head the summary, and each the chapters whose numbers are in its key."""

    def __init__(self, results: Results, settings: Mapping[str, Any]) -> None:
        self.synthetic = bool(settings["data.phantoms"])
        self.sentences: dict[str, str] = {}
        self._learned: dict[str, bool] = {}  # "films", and each set of crops
        self._check_segmenters(results, settings)
        for experiment, role in _ON_CROPS.items():
            self._check_head(results.cases(experiment), settings.get(role, ""))

    def withhold(self, experiment: str, dataset: str) -> bool:
        """Whether this experiment's results on this set are no test of a claim."""
        nothing_learned = bool(self._learned) and not any(self._learned.values())
        on_films = published.EXPERIMENTS[experiment].paper == "xray"  # all rest on the segmenters
        learned = self._learned.get("films" if on_films else dataset, True)
        return self.synthetic or nothing_learned or not learned

    def _check_segmenters(self, results: Results, settings: Mapping[str, Any]) -> None:
        rows = results.metrics().query("experiment == 'segmentation' and metric == 'iou'")
        networks = {key.split(".")[2] for key in settings if ".candidates." in key}
        rows = rows[(rows.dataset == settings["data.train"]) & rows.method.isin(networks)]
        if len(rows):
            best, bar = rows.groupby("method").value.mean().max(), published.WEAKEST_IOU
            self._learned["films"] = best >= bar
            if best < bar:
                self.sentences["02 03 04 05"] = (
                    f"The lung networks did not learn: the best has a validation IoU of "
                    f"{best:.3f}, and the paper's weakest {bar:.3f}. They cannot test the paper."
                )

    def _check_head(self, cases: pd.DataFrame, name: str) -> None:
        """A gain over a dense head that only guesses would be no gain."""
        if len(cases := cases[(cases.dataset == name) & (cases.method == "dense_tuned")]):
            accuracy, _ = estimate(cases, "accuracy", "dense_tuned")
            guessing = cases.label.value_counts(normalize=True).max()
            self._learned[name] = accuracy.low > guessing
            if not self._learned[name]:
                self.sentences[f"06 {name}"] = (
                    f"VGG16 did not learn on {plain(name)}: its accuracy of {accuracy.value:.2f} "
                    f"cannot be said to beat the {guessing:.2f} of always giving one answer."
                )
