"""The selector's examples: every network's mask of every validation film."""

import numpy as np
import pandas as pd

from lunglab.datasets.splits import roles
from lunglab.xray.films import Films
from lunglab.xray.paper.fusion import Maps, masked


def masked_films(examples: pd.DataFrame, films: Films, maps: Maps) -> np.ndarray:
    """Film times mask (example, row, column), for each row's `film` and `network`."""
    pairs = zip(examples.film, examples.network, strict=True)
    return np.stack([masked(films.images[film], maps[network][film]) for film, network in pairs])


def split(examples: pd.DataFrame, *, leaky: bool = False) -> np.ndarray:
    """The paper's 72%, 8% and 20%: of the patients, or if `leaky`, of the masks as it has it.

    Returns `train`, `validation` or `test` for each example, the same in every trial.
    """
    groups = examples.id + "/" + examples.network if leaky else examples.patient
    return roles(groups, validation=0.08, test=0.2, seed=1)


def look_up(table: pd.DataFrame, examples: pd.DataFrame) -> np.ndarray:
    """Each example's entry in a table with a row per film and a column per network."""
    return table.to_numpy()[examples.film, table.columns.get_indexer(pd.Index(examples.network))]
