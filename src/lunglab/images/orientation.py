"""Which way an array's axes run in the patient, and turning it to another way.

An axis is named, as in DICOM, by the side that it runs to: Left, Right, Anterior, Posterior, Head
or Feet. An upright film is "FL": rows run to the feet, and columns to the patient's left.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import Self, TypeVar

import numpy as np

VOLUME, AXIAL, CORONAL, SAGITTAL = "HPL", "PL", "FL", "FP"  # as radiologists view them
_SIDES = ("LR", "PA", "HF")  # the positive and negative ends of DICOM's x, y and z
T = TypeVar("T")


def axis_names(directions: np.ndarray) -> str:
    """The nearest sides to some axes, given as columns of x, y and z. No side is used twice."""
    unit = directions / np.linalg.norm(directions, axis=0)
    axes = range(unit.shape[1])
    nearest = max(permutations(range(3), len(axes)), key=lambda xyz: abs(unit[xyz, axes]).sum())
    return "".join(_SIDES[xyz][int(unit[xyz, axis] < 0)] for axis, xyz in enumerate(nearest))


def _lines(names: str) -> list[int]:
    return ["".join(_SIDES).find(name) // 2 for name in names]


def same_plane(first: str, second: str) -> bool:
    return sorted(_lines(first)) == sorted(_lines(second))


@dataclass(frozen=True)
class Orientation:
    """An exchange and reversal of axes. Arrays come back as views, without resampling.

    >>> turn = Orientation.between("LH", "FL")
    >>> turn.apply(np.zeros((3, 5))).shape
    (5, 3)
    """

    order: tuple[int, ...]  # the old axis that each new one is
    flipped: tuple[int, ...] = ()  # the new axes that are reversed

    @classmethod
    def between(cls, names: str, wanted: str) -> Self:
        order = tuple(map(_lines(names).index, _lines(wanted)))
        return cls(order, tuple(new for new, old in enumerate(order) if names[old] != wanted[new]))

    def apply(self, array: np.ndarray) -> np.ndarray:
        return np.flip(array.transpose(self.order), self.flipped)

    def undo(self, array: np.ndarray) -> np.ndarray:
        return np.flip(array, self.flipped).transpose(np.argsort(self.order))

    def permute(self, values: Sequence[T]) -> tuple[T, ...]:
        """A spacing or a shape, in the order of the new axes."""
        return tuple(values[axis] for axis in self.order)

    def apply_index(self, index: Sequence[int], shape: Sequence[int]) -> tuple[int, ...]:
        """Where `array[index]` is in `apply(array)`; `shape` is that of `array`."""
        return tuple(
            shape[old] - 1 - index[old] if new in self.flipped else index[old]
            for new, old in enumerate(self.order)
        )

    def undo_index(self, index: Sequence[int], shape: Sequence[int]) -> tuple[int, ...]:
        """Where `turned[index]` is in `undo(turned)`; `shape` is that of `turned`."""
        flipped = [shape[n] - 1 - at if n in self.flipped else at for n, at in enumerate(index)]
        return tuple(flipped[axis] for axis in np.argsort(self.order))
