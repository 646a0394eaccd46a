"""The batches of a training run. Each follows from the seed and its step alone."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from torch.utils.data import DataLoader, Dataset

from lunglab.runtime import cores
from lunglab.training.devices import device


class Batch(NamedTuple):
    indices: np.ndarray
    rng: np.random.Generator
    done: float  # the share of the steps that came before


Draw = Callable[[Batch], Any]


@dataclass(frozen=True)
class Batches(Dataset):
    """For each step: a seed for torch, and its `Batch`, or what `draw` makes of that."""

    count: int
    size: int
    epochs: int
    seed: int
    draw: Draw | None

    @property
    def per_epoch(self) -> int:
        return self.count // self.size  # a last short batch would upset batch normalisation

    def __len__(self) -> int:
        return self.per_epoch * self.epochs

    def __getitem__(self, step: int) -> tuple[int, Any]:
        epoch, position = divmod(step, self.per_epoch)
        order = np.random.default_rng([self.seed, epoch]).permutation(self.count)
        rng = np.random.default_rng([self.seed, epoch, position + 1])
        batch = Batch(order[position * self.size :][: self.size], rng, step / len(self))
        return int(rng.integers(2**31)), self.draw(batch) if self.draw else batch

    def at(self, steps: range) -> Iterable[tuple[int, Any]]:
        """Beside a GPU drawing is the slow part, so there the other cores draw ahead."""
        if not self.draw or device().type != "cuda":
            return map(self.__getitem__, steps)
        # Pinning moves the wait for the workers to a thread of its own.
        return DataLoader(
            self, None, sampler=steps, num_workers=cores() - 1, collate_fn=tuple, pin_memory=True
        )
