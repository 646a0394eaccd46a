"""Our segmenter: one small network for the lungs, the heart, and what the picture is."""

import numpy as np
import onnx
import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn import functional

from lunglab import training
from lunglab.images.geometry import resize
from lunglab.xray.inference import outputs
from lunglab.xray.training.options import Compact

_HALF = ".half"


class CompactNetwork(nn.Module):
    """A pretrained encoder, a thin U-Net decoder for the maps, and a head for the attributes.

    It takes (film, 1, side, side) in 0..1, and gives the two outputs that `outputs` lays out.
    """

    def __init__(self, design: Compact, pretrained: bool = False) -> None:
        super().__init__()
        # On a processor, depthwise convolutions are slower in bfloat16.
        self.prefers_float32 = training.device().type == "cpu"
        self.encoder = training.timm_network(
            design.encoder, pretrained, features_only=True, in_chans=1
        )
        *skips, deepest = self.encoder.feature_info.channels()[-4:]
        widths = [4 * design.width, 3 * design.width, 3 * design.width // 2, design.width]
        self.squeeze = training.convolution(deepest, widths[0], size=1)
        self.decoder = nn.ModuleList(
            training.convolution(above + skip, width)
            for above, skip, width in zip(widths, skips[::-1], widths[1:], strict=False)
        )
        self.maps = nn.Sequential(
            training.convolution(design.width, design.width),
            nn.Conv2d(design.width, outputs.MAPS * 4, 1),
            nn.PixelShuffle(2),
        )
        self.attributes = nn.Sequential(
            nn.LayerNorm(deepest),
            nn.Linear(deepest, 128),
            nn.ReLU(),
            nn.Linear(128, outputs.ATTRIBUTES),
        )

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        grids = self.encode(image)
        return self.decode(grids), self.attributes(grids[-1].mean((2, 3))).float()

    def encode(self, image: Tensor) -> list[Tensor]:
        """Four grids of features, from a quarter of the image's size down to a 32nd."""
        return self.encoder((image - 0.5) * 4)[-4:]

    def decode(self, grids: list[Tensor]) -> Tensor:
        *skips, deepest = grids
        features = self.squeeze(deepest)
        for block, skip in zip(self.decoder, skips[::-1], strict=True):
            features = functional.interpolate(features, scale_factor=2)
            features = block(torch.cat([features, skip], 1))
        return self.maps(features).float()

    @torch.no_grad()
    def logits(self, images: np.ndarray, side: int) -> Tensor:
        """One pass at `side` over 8-bit images: (film, structure, row, column), at their size."""
        inputs = training.to_tensor(np.stack([resize(x, (side, side)) for x in images])[:, None])
        maps = self(inputs)[0][:, : outputs.SIDE]
        return functional.interpolate(maps, images.shape[1:], mode="bilinear")


def export_compact(design: Compact, weights: bytes, structures: list[str]) -> bytes:
    """The trained network as ONNX, marked with its design and the structures that it learned."""
    network = training.restore(CompactNetwork(design), weights)
    exported = training.export(
        network,
        np.zeros((1, 1, design.side, design.side), np.float32),
        fold=False,  # so that `import_compact` can train it further
        design=design.model_dump_json(),
        extents=" ".join(name for name in structures if name in outputs.EXTENTS),
        heart="yes" if "heart" in structures else "no",
    )
    return _in_half_precision(onnx.load_from_string(exported)).SerializeToString()


def import_compact(segmenter: bytes) -> tuple[Compact, bytes, list[str]]:
    """The inverse of `export_compact`: the design, the weights and the structures."""
    model = onnx.load_from_string(segmenter)
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    if "design" not in metadata:
        raise ValueError("A model from lunglab 0.1 cannot be tuned. Run its study again first.")
    design = Compact.model_validate_json(metadata["design"])
    weights = CompactNetwork(design).state_dict() | initialisers(model)
    structures = metadata["extents"].split() + ["heart"] * (metadata["heart"] == "yes")
    return design, safetensors.torch.save(weights), structures


def initialisers(model: onnx.ModelProto) -> dict[str, Tensor]:
    """The weights of a network that was exported unfolded, by their names in torch."""
    stored = {each.name: onnx.numpy_helper.to_array(each) for each in model.graph.initializer}
    for node in model.graph.node:  # the exporter stores equal weights once
        if node.op_type in ("Identity", "Cast") and node.input[0] in stored:
            stored[node.output[0]] = stored[node.input[0]]
    return {
        name: torch.tensor(array, dtype=torch.float32)
        for name, array in stored.items()
        if not name.endswith(_HALF)
    }


def _in_half_precision(model: onnx.ModelProto) -> onnx.ModelProto:
    """Half the file, at the same speed: the runtime casts the weights back as it loads them."""
    for tensor in model.graph.initializer:
        if len(tensor.dims) > 1:
            name, values = tensor.name, onnx.numpy_helper.to_array(tensor).astype(np.float16)
            tensor.CopyFrom(onnx.numpy_helper.from_array(values, name + _HALF))
            cast = onnx.helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT)
            model.graph.node.insert(0, cast)
    return model
