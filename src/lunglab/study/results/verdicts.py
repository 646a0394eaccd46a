"""The rule by which a claim holds or fails, and what would settle one that does neither."""

from typing import NamedTuple, Self

import numpy as np

from lunglab.metrics import Interval

HELD, FAILED, OPEN = "held", "failed", "inconclusive"
LEAST = 0.01  # the papers round to this, so a smaller difference is of no account
_FEWEST_TRIALS, _MOST_TRIALS = 3, 100
_GROWTH = np.geomspace(1, 100, 200)  # of the number of patients


class Rule(NamedTuple):
    """A claim held if its interval lies above `holds`; or else failed if below `fails`."""

    holds: float
    fails: float

    @classmethod
    def of_gain(cls, published: float = np.nan) -> Self:
        return cls(0, published / 2 if published > 0 else LEAST)

    @classmethod
    def of_level(cls, published: float) -> Self:
        return cls(published - LEAST, published - LEAST)

    def verdict(self, by_patient: Interval, by_trial: Interval, trials: int) -> str:
        """From three trials on, the interval over trials must agree, if there is one."""
        verdicts = {self._of(by_patient)}
        if _counts(by_trial, trials):
            verdicts.add(self._of(by_trial))
        return verdicts.pop() if len(verdicts) == 1 else OPEN

    def needs(self, by_patient: Interval, by_trial: Interval, patients: int, trials: int) -> str:
        """The smallest study that would give a verdict, if the estimate and its spread stayed."""
        if np.isnan(by_patient.low):
            return f"more patients (now {patients:,})"
        more_patients = {patients * k: _narrowed(by_patient, k**-0.5) for k in _GROWTH}
        more_trials = {trials: by_trial}
        if _counts(by_trial, trials):
            sizes = range(trials, max(trials, _MOST_TRIALS) + 1)
            more_trials = {n: _narrowed(by_trial, _reach(n) / _reach(trials)) for n in sizes}
        studies = []
        for aim in HELD, FAILED:
            cohort = [n for n, interval in more_patients.items() if self._of(interval) == aim]
            repeats = [n for n, interval in more_trials.items() if self._of(interval) == aim]
            if cohort and (repeats or not _counts(by_trial, trials)):
                studies.append((cohort[0], min(repeats, default=trials)))
        if not studies:  # the result lies almost on the line between two verdicts
            if {self._of(one) for one in more_patients.values()} == {OPEN}:
                return f"over {100 * patients:,} patients (now {patients:,})"
            return f"over {max(more_trials)} trials (now {trials})"
        most, runs = min(studies, key=lambda study: study[0] * study[1])
        wanted = [f"{_rounded_up(most):,} patients (now {patients:,})"] * int(most > patients)
        wanted += [f"{runs} trials (now {trials})"] * (runs > trials)
        return "about " + " and ".join(wanted)

    def _of(self, interval: Interval) -> str:
        return HELD if interval.low > self.holds else FAILED if interval.high < self.fails else OPEN


def _counts(by_trial: Interval, trials: int) -> bool:
    return trials >= _FEWEST_TRIALS and not np.isnan(by_trial.low)


def _narrowed(interval: Interval, share: float) -> Interval:
    return Interval(*(interval.value + share * (end - interval.value) for end in interval))


def _reach(trials: int) -> float:
    """Half the width of Student's interval, in standard deviations."""
    from scipy.special import stdtrit

    return stdtrit(trials - 1, 0.975) / np.sqrt(trials)


def _rounded_up(number: float) -> int:
    """To two significant digits."""
    unit = 10 ** max(0, int(np.log10(number)) - 1)
    return int(np.ceil(number / unit)) * unit
