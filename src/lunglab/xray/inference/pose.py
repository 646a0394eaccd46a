"""How a picture departs from an upright film with white bones."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np


@dataclass(frozen=True)
class Pose:
    """The picture is an upright film that was first mirrored, if at all, and then turned."""

    turns: int = 0  # quarter turns, anticlockwise
    inverted: bool = False
    mirrored: bool = False

    @classmethod
    def undone_by(cls, upright: Callable[[np.ndarray], np.ndarray]) -> Self:
        """The pose of the pictures that this exchange and reversal of axes sets upright."""
        corners = np.arange(4).reshape(2, 2)
        poses = (cls(turns, mirrored=mirrored) for turns in range(4) for mirrored in (False, True))
        return next(pose for pose in poses if (pose.upright(corners) == upright(corners)).all())

    def upright(self, array: np.ndarray) -> np.ndarray:
        """A view of (..., row, column) with the head up and the patient's left on the right."""
        array = np.rot90(array, -self.turns, (-2, -1))
        return array[..., ::-1] if self.mirrored else array

    def as_it_lies(self, array: np.ndarray) -> np.ndarray:
        """The inverse of `upright`."""
        return np.rot90(array[..., ::-1] if self.mirrored else array, self.turns, (-2, -1))

    def corrected(self, turns: int, inverted: bool) -> Self:
        """The true pose, if the picture that this one set upright is still turned or inverted."""
        turns = self.turns + (-turns if self.mirrored else turns)
        return replace(self, turns=turns % 4, inverted=self.inverted != inverted)
