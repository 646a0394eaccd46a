"""The batches of a training run. Each follows from the seed and its step alone."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from torch.utils.data import DataLoader, Dataset

from lunglab.runtime import cores
from lunglab.training.devices import device

Arrays = Sequence[np.ndarray]


class Batch(NamedTuple):
    indices: np.ndarray
    rng: np.random.Generator
    done: float  # the share of the steps that came before


class Drawn(NamedTuple):
    """Examples that `draw` makes afresh for each batch. It may run elsewhere, so it must pickle."""

    per_epoch: int
    draw: Callable[[Batch], Arrays]


class Batches(Dataset):
    """For each step: a seed for torch, and the arrays of its examples."""

    def __init__(self, examples: Arrays | Drawn, size: int, epochs: int, seed: int) -> None:
        self._examples, self._epochs, self._seed = examples, epochs, seed
        self._count = examples.per_epoch if isinstance(examples, Drawn) else len(examples[0])
        self._size = min(size, self._count)
        self.per_epoch = self._count // self._size  # a short last batch would upset normalisation

    def __len__(self) -> int:
        return self.per_epoch * self._epochs

    def __getitem__(self, step: int) -> tuple[int, Arrays]:
        epoch, position = divmod(step, self.per_epoch)
        order = np.random.default_rng([self._seed, epoch]).permutation(self._count)
        rng = np.random.default_rng([self._seed, epoch, position + 1])
        torch_seed, indices = int(rng.integers(2**31)), order[position * self._size :][: self._size]
        if isinstance(self._examples, Drawn):
            return torch_seed, self._examples.draw(Batch(indices, rng, step / len(self)))
        return torch_seed, [array[indices] for array in self._examples]

    def at(self, steps: range) -> Iterable[tuple[int, Arrays]]:
        """Beside a GPU drawing is the slow part, so there the other cores draw ahead."""
        if not isinstance(self._examples, Drawn) or device().type != "cuda":
            return map(self.__getitem__, steps)
        # Pinning moves the wait for the workers to a thread of its own.
        return DataLoader(
            self, None, sampler=steps, num_workers=cores() - 1, collate_fn=tuple, pin_memory=True
        )
