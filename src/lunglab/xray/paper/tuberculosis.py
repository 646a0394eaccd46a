"""The films on which the paper trains its tuberculosis detector."""

import numpy as np

from lunglab.datasets.splits import roles
from lunglab.xray.films import Films


def training_roles(films: Films, accepted: np.ndarray, seed: int) -> tuple[np.ndarray, bool]:
    """`train` or `validation` for the labelled films outside the test sets that the selector
    accepted, and whether there were enough of those; if not, all of them are used."""
    labelled = ((films.table.role != "test") & films.table.tb.notna()).to_numpy()
    enough = bool((films.table.tb[labelled & accepted].value_counts() >= 5).sum() == 2)
    used, role = labelled & accepted if enough else labelled, np.full(len(films), "", "U10")
    role[used] = roles(films.table.patient[used], validation=0.15, test=0, seed=seed)
    return role, enough
