"""Training steps as CUDA graphs. Launched one by one, small kernels leave a GPU idle."""

from collections.abc import Callable

import torch
from torch import Tensor


class Replayed:
    """Does what `step` does, by replaying the kernels that it once launched on such shapes.

    So `step` must do the same whatever the values are, and change tensors only in place.
    """

    def __init__(self, step: Callable[..., Tensor]) -> None:
        self._step, self._stream = step, torch.cuda.Stream()
        self._graphs: dict[tuple, tuple[torch.cuda.CUDAGraph, tuple[Tensor, ...], Tensor]] = {}

    def __call__(self, *inputs: Tensor) -> Tensor:
        if (shapes := tuple(tensor.shape for tensor in inputs)) not in self._graphs:
            return self._record(shapes, inputs)
        graph, slots, result = self._graphs[shapes]
        for slot, tensor in zip(slots, inputs, strict=True):
            slot.copy_(tensor)
        graph.replay()
        return result.clone()

    def _record(self, shapes: tuple, inputs: tuple[Tensor, ...]) -> Tensor:
        """Recording computes nothing. The real step before it sets up optimisers and libraries."""
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            result = self._step(*inputs)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=self._stream, capture_error_mode="thread_local"):
            self._graphs[shapes] = graph, inputs, self._step(*inputs)
        return result
