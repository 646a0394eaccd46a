import numpy as np
import pandas as pd
import pytest

from lunglab.datasets import splits
from lunglab.datasets.catalogue import Catalogue
from lunglab.study.settings.loading import Study
from lunglab.xray.training.training_set import gather_training_set


@pytest.mark.parametrize("seed", range(20))
def test_no_patient_is_on_two_sides(seed):
    rng = np.random.default_rng(seed)
    patients = rng.integers(rng.integers(8, 60), size=200)
    names = patients.astype(str)
    for sides, count in [
        (splits.hold_out(names, rng.uniform(0.01, 0.99), seed), 2),
        (splits.roles(names, validation=0.08, test=0.2, seed=seed), 3),
        (splits.folds(names, patients % 3, 5, seed), 5),
    ]:
        assert pd.Series(sides).groupby(names).nunique().max() == 1
        assert len(set(sides)) == count


def test_the_order_of_rows_does_not_change_the_split():
    names = np.arange(50).astype(str)
    np.testing.assert_array_equal(
        splits.hold_out(names, 0.3)[::-1], splits.hold_out(names[::-1], 0.3)
    )


def test_shenzhen_splits_400_to_166(data):
    patients = Catalogue(data).find("shenzhen").with_masks().cases.patient
    held = splits.hold_out(patients, Study.load("cpu").settings.films.validation_share)
    assert ((~held).sum(), held.sum()) == (400, 166)


def test_sets_that_share_patients_are_split_together_and_licences_are_kept(data):
    main, covid, others = map(Catalogue(data).find, ["shenzhen", "covid_v7", "not_frontal"])
    table = gather_training_set(main.where(main.cases.index < 10), [covid], [others], 0.3, 32).table
    assert table.groupby("patient").dataset.nunique().max() == 2
    assert table.groupby("patient").held_out.nunique().max() == 1
    assert not table.licence.str.contains("ND", na=False).any()
