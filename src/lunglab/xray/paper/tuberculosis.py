"""The films on which the paper trains its tuberculosis detector."""

import numpy as np

from lunglab.datasets.splits import roles
from lunglab.xray.films import Films


def training_roles(films: Films, accepted: np.ndarray) -> tuple[np.ndarray, bool]:
    """The detector's films: those with a label, outside the test sets, that are `accepted`.

    Returns `train`, `validation` or "" for each film, and whether the selector accepted at least
    five of each class. If it did not, all labelled films are used. Patients are drawn for
    validation in the same order in every trial.
    """
    labelled = ((films.table.role != "test") & films.table.tb.notna()).to_numpy()
    enough = bool((films.table.tb[labelled & accepted].value_counts() >= 5).sum() == 2)
    used, role = labelled & accepted if enough else labelled, np.full(len(films), "", "U10")
    role[used] = roles(films.table.patient[used], validation=0.15, test=0, seed=1)
    return role, enough
