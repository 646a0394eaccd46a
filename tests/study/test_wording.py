import pandas as pd
import pytest

from lunglab.schedule import Schedule
from lunglab.study.results import wording


@pytest.mark.parametrize(
    ("leads", "words"),
    [
        ([0.1, 0.1], "one beats the other (IoU +0.100; 95% interval +0.100 to +0.100)"),
        ([-0.1, -0.2], "one trails the other (IoU -0.150;"),
        ([0.1, -0.1], "one cannot be told apart from the other (IoU +0.000;"),
    ],
)
def test_the_verb_follows_the_interval(leads, words):
    both = pd.DataFrame({"id": list("abcdefgh"), "patient": list("abcdefgh")})
    cases = pd.concat([both.assign(method="a", iou=leads * 4), both.assign(method="b", iou=0.0)])
    assert wording.versus(cases, "iou", a="one", b="the other").startswith(words)


def test_a_network_that_ran_out_of_epochs_is_named():
    schedule = Schedule(epochs=3, batch=2, learning_rate=1, patience=2)
    scores = {"level": [0.9, 0.8, 0.8], "rising": [0.1, 0.2, 0.3]}
    curves = {n: pd.DataFrame({"epoch": [1, 2, 3], "validation_iou": s}) for n, s in scores.items()}
    assert wording.stops(curves, schedule).to_numpy().tolist() == [
        ["level", 3, 1, 0.9, "the rule"],
        ["rising", 3, 3, 0.3, "the cap on epochs"],
    ]
    assert wording.stopped(curves, schedule) == "1 of the 2 ran to the cap of 3 epochs."
