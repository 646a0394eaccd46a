"""From torch to the ONNX files that the commands run."""

import io
import warnings

import numpy as np
import torch
from torch import nn

from lunglab.runtime import MODEL_FORMAT


def export(
    network: nn.Module,
    example: np.ndarray,
    *,
    fold: bool = True,
    dynamic_axes: dict | None = None,
    **metadata: str,
) -> bytes:
    """The network as an ONNX model for inputs shaped like `example`.

    Without `fold`, batch normalisation stays apart and the weights keep their names in torch.
    `dynamic_axes` names the axes that may vary, such as `{"input": {0: "batch"}}`.
    """
    import onnx

    buffer = io.BytesIO()
    network = network.cpu().to(memory_format=torch.contiguous_format).eval()  # type: ignore[call-overload]
    with warnings.catch_warnings(action="ignore"):
        # The tracing exporter takes a tenth of the time of its successor, and records no paths.
        torch.onnx.export(
            network,
            (torch.tensor(example),),
            buffer,  # type: ignore[arg-type]
            input_names=["input"],
            opset_version=17,
            do_constant_folding=fold,
            dynamic_axes=dynamic_axes,
            dynamo=False,
        )
    model = onnx.load_from_string(buffer.getvalue())
    onnx.helper.set_model_props(model, {"lunglab_format": str(MODEL_FORMAT), **metadata})
    return model.SerializeToString()
