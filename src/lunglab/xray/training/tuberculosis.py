"""Making the TB score: its frozen network, its training features, and its file."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
import onnx
import pandas as pd
from numpy.random import Generator

from lunglab import training
from lunglab.datasets.dataset import Dataset
from lunglab.images.pooling import pooled
from lunglab.probe import PatchFeatures, Probe
from lunglab.runtime import Session, cores
from lunglab.schedule import Backbone
from lunglab.xray.inference.model import LungModel
from lunglab.xray.inference.tuberculosis import equalised, view
from lunglab.xray.scoring import each_case
from lunglab.xray.training.evaluation import Model


def export_backbone(backbone: Backbone) -> bytes:
    """The frozen network as ONNX with 8-bit weights, which is a quarter of the size."""
    from onnxruntime import quantization

    blank = np.zeros((1, 1, backbone.side, backbone.side), np.float32)
    with TemporaryDirectory() as folder:
        full, small = Path(folder, "full.onnx"), Path(folder, "small.onnx")
        full.write_bytes(training.export(PatchFeatures(backbone), blank))
        quantization.quant_pre_process(full, full, skip_optimization=True, skip_symbolic_shape=True)
        # With the full range, processors without VNNI would overflow, and give other scores.
        quantization.quantize_dynamic(
            full, small, op_types_to_quantize=["MatMul"], per_channel=True, reduce_range=True
        )
        return small.read_bytes()


def film_features(
    datasets: list[Dataset], model: Model | None, network: bytes, disguise: int | None = None
) -> np.ndarray:
    """(film, pooling, channel): the pooled features of each film's lungs.

    Args:
        datasets: The films, in order.
        model: The segmenter and its grader. With None, the whole film is pooled.
        network: What `export_backbone` gave.
        disguise: Seeds a mirroring and a change of scanner, for a second copy of training films.
    """
    lung_model, session = LungModel(*model, cores()) if model else None, Session(network, cores())
    rng, features = None if disguise is None else np.random.default_rng(disguise), []
    for _, dataset, index in each_case(datasets):
        picture = dataset.picture(index)
        lungs = lung_model.segment(picture) if lung_model else None
        grey, region, *_ = view(picture, lungs, session.input_shape[-1])
        if rng:
            grey, region = disguised(grey[:, ::-1], rng), region[:, ::-1]
        features.append(pooled(session(equalised(grey, region)[None, None])[0], region))
    return np.array(features)


def disguised(grey: np.ndarray, rng: Generator) -> np.ndarray:
    """A square film in 0..1, as another scanner's processing might show it."""
    for scale in len(grey) / 300, len(grey) / 30:  # edge enhancement, and evening out large areas
        grey = grey + rng.uniform(-0.6, 0.8) * (grey - cv2.GaussianBlur(grey, (0, 0), scale))
    return grey + rng.uniform(0, 0.015) * rng.standard_normal(grey.shape, np.float32)


def operating_points(cases: pd.DataFrame, threshold: float) -> pd.DataFrame:
    """Each set's `sensitivity` and `specificity`, from its cases' `label` and `score`."""
    right = (cases.score >= threshold) == cases.label
    shares = {"sensitivity": right.where(cases.label), "specificity": right.where(~cases.label)}
    return pd.DataFrame(shares).astype(float).groupby(cases.dataset, sort=False).mean()


def with_probe(network: bytes, probe: Probe) -> bytes:
    """The file that `TbModel` reads: the network, with the classifier in its metadata."""
    model = onnx.load_from_string(network)
    classifier = {"weights": probe.weights.round(8).tolist(), "bias": float(probe.bias)}
    model.metadata_props.add(key="probe", value=json.dumps(classifier))
    return model.SerializeToString()
